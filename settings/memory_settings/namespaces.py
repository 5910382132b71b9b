"""`MEMORY_NAMESPACES`: a namespace's own settings of the summarizer and the gateway."""

import json
import re
from typing import Any

from pydantic import BaseModel, ConfigDict, SecretStr, ValidationError

from memory_settings.relaying import Relaying
from memory_settings.summarizing import Summarizing
from memory_store.checks import MAX_ID_LENGTH

_SHAPE = 'expected an object of settings for each namespace, such as {"shop": {"llm_model": null}}'
_OF_THE_ENDPOINT: dict[str, dict[str, Any]] = {
    "llm_base_url": {"llm_api_key": None, "llm_options": {}},
    "upstream_url": {"upstream_api_key": None},
}
"""The general ones may hold credentials, so a namespace with its own base URL starts without them."""


class _Given(Summarizing, Relaying):
    model_config = ConfigDict(populate_by_name=True, hide_input_in_errors=True)


def read_namespaces(text: SecretStr | None, part: type[BaseModel] = Summarizing) -> dict[str, dict[str, Any]]:
    """What each namespace changes of one part's settings. No error quotes a value, or a possible key."""
    try:
        found = (
            {} if text is None else json.loads(text.get_secret_value(), object_pairs_hook=_without_repeats)
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON, at character {error.pos + 1}: {error.msg}") from None
    if not isinstance(found, dict) or not all(isinstance(given, dict) for given in found.values()):
        raise ValueError(_SHAPE)
    return {
        namespace: {
            name: value for name, value in _changes(namespace, given).items() if name in part.model_fields
        }
        for namespace, given in found.items()
    }


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a namespace, or one of its settings, is given twice")
    return found


def _changes(namespace: str, given: dict[str, Any]) -> dict[str, Any]:
    if not 0 < len(namespace) <= MAX_ID_LENGTH:
        raise ValueError(f"a namespace has 1 to {MAX_ID_LENGTH} characters")
    for name in given:
        if name not in _Given.model_fields:
            shown = f" {name!r}" if re.fullmatch(r"[a-z_]{1,20}|[A-Z_]{1,20}", name) else ""
            known = ", ".join([*Summarizing.model_fields, *Relaying.model_fields])
            raise ValueError(f"the namespace {namespace!r} has an unknown setting{shown}; it takes {known}")
    try:
        checked = _Given(**given)
    except ValidationError as error:
        causes = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise ValueError(f"in the namespace {namespace!r}, {causes}") from None
    changes = {name: getattr(checked, name) for name in given}
    for url in _OF_THE_ENDPOINT.keys() & given:
        changes = _OF_THE_ENDPOINT[url] | changes
    return changes
