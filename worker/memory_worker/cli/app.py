"""The `memory-store` command: its arguments and its help. Each command imports its code when it runs."""

import asyncio
import io
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option, Typer
from typer.core import TyperGroup

from memory_worker.cli import show_commands
from memory_worker.cli.errors import reported
from memory_worker.cli.options import AnySession, Json, Namespace, id_option
from memory_worker.cli.status import status


def _port(text: str, lowest: int = 1) -> Any:
    return Option(min=lowest, max=65_535, metavar="PORT", help=text)


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may have no Chinese
            sys.stdout.reconfigure(errors="backslashreplace")
        with reported():
            return super().invoke(ctx)


app = Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"memory-store {version('memory-store')}")
        raise Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Conversation memory for LLM backends.

    Commands use MEMORY_REDIS_URL and MEMORY_MONGO_URL, or else a running `memory-store dev`.
    """


@app.command()
def demo(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="Anything that `import` reads. By default, a sample.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(min=100, metavar="N", help="The budget. By default, one that FILE outgrows.")
    ] = None,
    llm: Annotated[
        bool | None, Option(help="Summarize with MEMORY_LLM_MODEL. By default, if it is set.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Replay a conversation on temporary servers.

    Shows the window filling, the summary taking over, and what the final context still holds.
    """
    from memory_worker.cli.demo.command import run

    run(file, max_tokens, llm, as_json)


@app.command()
def dev(
    redis_port: Annotated[int | None, _port("By default, the first free one from 6379.")] = None,
    mongo_port: Annotated[int | None, _port("By default, the first free one from 27017.")] = None,
    port: Annotated[int | None, _port("Of HTTP. By default, the first free one from 8300.", 0)] = None,
) -> None:
    """Run Redis, MongoDB, a worker and the HTTP API on this machine.

    The data is kept between runs, in MEMORY_DATA_DIR or your data folder.
    """
    from memory_worker.cli import long_running

    long_running.dev(redis_port, mongo_port, port)


@app.command()
def worker() -> None:
    """Archive, summarize and index. Run as many as you like."""
    from memory_worker.cli import long_running

    asyncio.run(long_running.work())


@app.command()
def serve(
    host: Annotated[str | None, Option(help="By default MEMORY_HTTP_HOST, or 127.0.0.1.")] = None,
    port: Annotated[int | None, _port("By default MEMORY_HTTP_PORT, or 8300.", 0)] = None,
) -> None:
    """Serve the HTTP API, MCP and the inspector."""
    from memory_worker.cli import long_running

    asyncio.run(long_running.serve(host, port))


@app.command()
def mcp(
    user: Annotated[str, id_option("Whose memory the host gets.")],
    agent: Annotated[
        str | None, id_option("Also read what only this agent knows, and keep new notes to it.")
    ] = None,
    namespace: Namespace = None,
) -> None:
    """Serve a user's memory to an MCP host, on stdin and stdout."""
    from memory_worker.cli import mcp_stdio

    asyncio.run(mcp_stdio.run(user, agent, namespace))


app.command()(status)


@app.command("import")
def import_file(
    file: Annotated[
        Path, Argument(metavar="FILE", help="JSON, JSON Lines, CSV or an export's zip. - is stdin.")
    ],
    session: Annotated[
        str | None, id_option("Name the sessions ID, ID-2, ... By default, the file's own ids, or its name.")
    ] = None,
    user: Annotated[str | None, id_option("The sessions' owner.")] = None,
    policy: Annotated[
        str | None, Option(metavar="JSON", help="""The sessions' policy, such as '{"max_tokens": 4000}'.""")
    ] = None,
    field: Annotated[
        list[str] | None,
        Option(
            metavar="OURS=THEIRS",
            help="The file's name for session_id, user_id, role, content, at, question or answer.",
        ),
    ] = None,
    role: Annotated[
        list[str] | None, Option(metavar="THEIRS=OURS", help="What a role means, such as buyer=user.")
    ] = None,
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="How dates are written, such as '%d/%m/%Y %H:%M'.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="The file's encoding, such as gb18030. By default UTF-8.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the sessions, owners and dates, and store nothing.")
    ] = False,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Store a file's conversations.

    The whole file is checked first. Importing it again stores only what is new.
    """
    from memory_worker.cli import importing
    from memory_worker.transfer.readers import Reading

    reading = Reading.from_flags(field or [], role or [], date_format, encoding)
    importing.run(file, session, user, policy, namespace, as_json, reading, dry_run)


@app.command()
def export(
    session_ids: Annotated[
        list[str] | None, Argument(metavar="SESSION", help="By default, the whole namespace.")
    ] = None,
    user: Annotated[str | None, id_option("Everything that is held about this user.")] = None,
    namespace: Namespace = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON array, not JSON Lines.")] = False,
) -> None:
    """Print sessions in a form that `import` reads."""
    if session_ids and user is not None:
        raise BadParameter("give sessions or --user, not both")
    from memory_worker.cli import exporting

    asyncio.run(exporting.run(session_ids or [], user, namespace, as_json))


for command in show_commands.ALL:
    app.command()(command)


@app.command("namespace")
def configure_namespace(
    max_age: Annotated[
        str | None, Option(metavar="AGE", help="Erase messages and notes at this age, such as 90d.")
    ] = None,
    max_bytes: Annotated[
        str | None, Option(metavar="SIZE", help="The most that it holds in Redis, such as 500MB.")
    ] = None,
    profile_keys: Annotated[
        str | None, Option(metavar="JSON", help="A description of each key that the LLM is to fill.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Don't ask before a shorter --max-age.")] = False,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Show a namespace's settings, or change them. The value `none` lifts one."""
    from memory_worker.cli import configuring

    given = {"max_age": max_age, "max_bytes": max_bytes, "profile_keys": profile_keys}
    configuring.run(given, yes, namespace, as_json)


@app.command()
def delete(
    session_id: AnySession = None,
    user: Annotated[str | None, id_option("Erase this user's notes and all of their sessions.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Erase the whole namespace, usage and settings too.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Don't ask.")] = False,
    namespace: Namespace = None,
    as_json: Json = False,
) -> None:
    """Erase a session, everything about a user, or a whole namespace."""
    if [session_id is not None, user is not None, everything].count(True) != 1:
        raise BadParameter("give either a session, --user or --all")
    from memory_worker.cli import deleting

    deleting.run(session_id, user, yes, namespace, as_json)
