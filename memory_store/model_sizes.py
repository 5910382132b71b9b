"""How many tokens a model takes, by its name."""

import re

# OpenAI's are listed here, since from gpt-5 on the limit on the prompt is lower than the size in the table.
_OLDER_MODELS = {
    4_096: "gpt-3.5-turbo-0301 gpt-3.5-turbo-0613",
    8_192: "gpt-4",
    16_385: "gpt-3.5-turbo gpt-3.5-turbo-16k",
    32_768: "gpt-4-32k",
    128_000: "gpt-4-turbo gpt-4-turbo-preview gpt-4-0125-preview gpt-4-1106-preview gpt-4-vision-preview",
}
_NEWER_MODELS = {
    128_000: "gpt-4o gpt-4o-mini chatgpt-4o-latest o1-mini o1-preview gpt-audio-mini "
    "gpt-4o-audio-preview gpt-4o-mini-audio-preview gpt-4o-search-preview gpt-4o-mini-search-preview "
    "gpt-5-chat-latest gpt-5.1-chat-latest gpt-5.2-chat-latest gpt-5.3-chat-latest",
    200_000: "o1 o1-pro o3 o3-mini o3-pro o3-deep-research o4-mini o4-mini-deep-research codex-mini-latest",
    272_000: "gpt-5 gpt-5-mini gpt-5-nano gpt-5-pro gpt-5-codex gpt-5.1 gpt-5.1-mini gpt-5.1-codex "
    "gpt-5.1-codex-max gpt-5.2 gpt-5.2-pro gpt-5.3-codex gpt-5.4-mini gpt-5.4-nano",
    922_000: "gpt-5.4 gpt-5.4-pro gpt-5.5 gpt-5.5-pro gpt-5.6 gpt-5.6-sol gpt-5.6-terra gpt-5.6-luna "
    "gpt-6-astra gpt-6-sol gpt-6-luna gpt-6.1-sol gpt-6.1-terra gpt-6.2-astra gpt-6.2-sol gpt-6.3-astra",
    1_047_576: "gpt-4.1 gpt-4.1-mini gpt-4.1-nano",
}
_OPENAI = {
    **{name: (size, "cl100k_base") for size, names in _OLDER_MODELS.items() for name in names.split()},
    **{name: (size, "o200k_base") for size, names in _NEWER_MODELS.items() for name in names.split()},
}
_SNAPSHOT = re.compile(r"-(\d{4}-\d\d-\d\d|\d{4}|healthcare)$")
_MINOR_VERSION = re.compile(r"(?<=\d)[.-]\d(?![^-])")


def size_and_encoding(name: str) -> tuple[int | None, str]:
    """The size is None for a model that isn't known."""
    model = name.removeprefix("openai/")
    if known := _OPENAI.get(model) or _OPENAI.get(_SNAPSHOT.sub("", model)):
        return known
    return None if re.match(r"gpt-\d", model) else _listed_size(name.lower()), "o200k_base"


def _listed_size(name: str) -> int | None:
    """From the table that ships in genai-prices: the maker's own figure, or else the least of its hosts'.

    A model that is newer than the table gets the least size of those that share its major version.
    """
    from genai_prices.data_snapshot import get_snapshot  # it takes a quarter of a second

    providers = get_snapshot().providers
    bare = name.rpartition("/")[2]
    makers = [each for each in providers if each.model_match and each.model_match.is_match(bare)]
    own, hosted = ([model for each in group for model in each.models] for group in (makers, providers))
    for models in (
        (model for model in own if model.is_match(bare)),
        (model for model in hosted if model.is_match(name) or _bare(model.id) == bare),
        (model for model in own if _family(_bare(model.id)) == _family(bare)),
        (model for model in hosted if _family(_bare(model.id)) == _family(bare)),
    ):
        if sizes := [model.context_window for model in models if model.context_window]:
            return min(sizes)
    return None


def _bare(name: str) -> str:
    return name.lower().rpartition("/")[2]


def _family(name: str) -> str:
    return _MINOR_VERSION.sub("", name, count=1)
