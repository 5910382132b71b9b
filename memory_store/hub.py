"""Models' files and tokenizers, from the Hugging Face Hub or a folder."""

from importlib.util import find_spec
from pathlib import Path

from memory_store.errors import InvalidInput

PREFIX = "hf:"


class HubTokenizer:
    """The tokenizer of an encoding that starts with `PREFIX`. Its methods are named as tiktoken's are."""

    def __init__(self, encoding: str) -> None:
        if not all(map(find_spec, ("tokenizers", "huggingface_hub"))):
            raise InvalidInput(f"the encoding {encoding!r} needs memory-store's `hf` extra")
        from tokenizers import Tokenizer

        try:
            if not (path := model_file(encoding.removeprefix(PREFIX), "tokenizer.json")):
                raise FileNotFoundError("found no folder or hub model of that name with a tokenizer.json")
            tokenizer = Tokenizer.from_file(str(path))
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # the tokenizers package raises a bare Exception
            raise InvalidInput(f"the encoding {encoding!r} could not be loaded: {cause_of(error)}") from None

    def encode_ordinary(self, text: str) -> list[int]:
        valid = text.encode(errors="replace").decode()  # it refuses half of a surrogate pair
        return self._tokenizer.encode(valid, add_special_tokens=False, encode_special_tokens=True).ids

    def decode(self, tokens: list[int], errors: str) -> str:
        """Only about the text that was encoded, since a tokenizer may normalize it."""
        return self._tokenizer.decode(tokens, skip_special_tokens=False)


def cause_of(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def model_file(model: str, name: str) -> Path | None:
    """A file of a model that is a folder or a name on the Hub, or None if it has no such file."""
    folder = Path(model).expanduser()
    if folder.is_dir() or folder.is_absolute():
        return folder / name if (folder / name).is_file() else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        return Path(hf_hub_download(model, name))
    except LocalEntryNotFoundError as error:
        # A mirror may answer for a missing file without the hub's own error code.
        refused = getattr(getattr(error.__cause__, "response", None), "status_code", None) in (403, 404)
        if not refused and try_to_load_from_cache(model, name) is None:  # else it is known to be missing
            raise ConnectionError(
                f"the Hugging Face Hub can't be reached, and {name} is not cached"
            ) from None
        return None
    except EntryNotFoundError:
        return None
