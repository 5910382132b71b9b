"""Arguments and options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Namespace = Annotated[
    str | None, Option(metavar="NAME", help='The tenant. By default MEMORY_NAMESPACE, or "default".')
]
SessionId = Annotated[str, Argument(metavar="SESSION", help="The session's id.")]
AnySession = Annotated[str | None, Argument(metavar="SESSION", help="The session's id.")]


def id_option(text: str) -> Any:
    return Option(metavar="ID", help=text)
