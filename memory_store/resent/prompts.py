"""Contexts for requests whose messages are not the ones that the session's window ends with."""

import asyncio

from msgspec.structs import replace

from memory_store.context.layout import View
from memory_store.context.result import Context
from memory_store.context.system_message import NO_NOTES, Instructions
from memory_store.context.thinking import Basis
from memory_store.context.window import Line, Window
from memory_store.formats import USER, Message, Rewrite, cost_of, kind_of, rewritten, sendable
from memory_store.messages.gist import gist_of
from memory_store.resent.compare import Comparison
from memory_store.resent.given import Given
from memory_store.session.read import fill


async def ending_with_request(
    context: Context, found: Comparison, instructions: Instructions | None, redact: Rewrite | None
) -> Context:
    """For a request that doesn't end where the session does, such as one for an earlier reply again.

    The app's own messages take the window's place. One that was not found in the session may have been
    erased from it, and is left out.
    """
    layout, plan = context._layout, found.plan
    view, header = layout.view, layout.view.header

    def window() -> Window:
        lines = list(layout.stored)
        for index in sorted({*plan.held, *plan.new, *plan.edits.values(), len(found.messages) - 1}):
            seq = lines[-1].seq + 1 if lines else 1
            lines.append(_line(seq, found.messages[index], redact, view.encoding))
        return Window.of(lines, 0)

    if plan.is_behind and header.through:  # notes may be about later rounds, which this request must not see
        header = replace(header, memory=NO_NOTES)
    view = replace(view, header=header, window=await asyncio.to_thread(window))
    return await _laid_out(context, view, instructions)


async def with_large_media(context: Context, given: Given, instructions: Instructions | None) -> Context:
    """A photo that is too large to store is shown to the model in its own round, if the budget allows."""
    view = context._layout.view

    def window() -> Window | None:
        lines, originals = view.window.lines(), given.large_media()
        for original, stand_in in originals:
            (gist,) = given.gists([stand_in])
            for index in range(max(view.window.kinds.rfind(USER), 0), len(lines)):
                if gist.is_like(gist_of(lines[index].message)):
                    lines[index] = _line(lines[index].seq, original, given.redact, view.encoding)
        return Window.of(lines, view.window.cut) if originals else None

    if shown := await asyncio.to_thread(window):
        other = await _laid_out(context, replace(view, window=shown), instructions)
        if other._layout.window.shortened <= context._layout.window.shortened:
            return other
    return context


def _line(seq: int, message: Message, redact: Rewrite | None, encoding: str) -> Line:
    message = sendable(rewritten(message, redact) if redact else message)
    return Line(seq, cost_of(message, encoding), kind_of(message), message)


async def _laid_out(context: Context, view: View, instructions: Instructions | None) -> Context:
    view, target = replace(view, basis=Basis()), replace(context._layout.target, log=None)
    return Context(await fill(view, context.budget, instructions, target), context.degraded)
