"""A call's phases: unwrap, rewrite, validate, refuse, ask, checkpoint, run, mask, truncate, journal."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from typing import Literal

import msgspec
from msgspec.structs import replace

from pith.core.events import CallFinished, CallStarted
from pith.core.hooks import Allow, Refusal, Seam
from pith.core.journal import JournalError
from pith.core.messages import Call, Result
from pith.core.session import Session
from pith.core.tools import Action, Interrupted, Output, ToolError, running_call

CUT_SHORT = "Not run: your reply was cut off inside this call. Send less at a time, in several calls."
NEVER_STARTED = "Not run: the turn ended before this call started. Nothing was done."
AFTER_DENIAL = "Not run: an earlier call of the same reply was not approved. Send this again only if it still applies."
POSSIBLY_DONE = "Interrupted after it started: it may have done all, part or none of its work. Check first."
REWRITTEN = Refusal("Not run: a hook would change this call.")


async def run_calls(session: Session, calls: Sequence[Call]) -> None:
    """Neighbouring read-only calls run together; any other runs alone, in the order given."""
    running: list[asyncio.Task[None]] = []
    # While the calls run, the flag covers this reply alone. A sub-agent or a redirect may set it in mid-call.
    denied_earlier, session.turn.denied = session.turn.denied, False
    try:
        for call in calls:
            action = await _admit(session, call, running) if session.turn.running else None
            if action and session.turn.running:  # a hook may have ended the turn
                running.append(asyncio.create_task(_run(session, action)))
                await _wait_unless_parallel(action, running)
        await asyncio.gather(*running)
    finally:
        session.turn.denied |= denied_earlier
        for task in running:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


def close_open_calls(session: Session) -> list[Result]:
    """Answer each call that an interrupt or a crash left open. None is ever run again."""
    results = []
    for call in list(session.context.open_calls.values()):
        if call.id in session.context.started:
            results.append(Result(call.id, call.name, POSSIBLY_DONE, "unknown"))
        else:
            results.append(Result(call.id, call.name, NEVER_STARTED, "skipped"))
        session.record("finished", results[-1])
        session.emit(CallFinished(call, results[-1]))
    return results


async def authorize(
    session: Session,
    action: Action,
    gates: Sequence[Seam] = ("ask_consent", "checkpoint"),
    before_each: Callable[[Action], Awaitable[None]] | None = None,
    exact: bool = False,
) -> Action | Refusal:
    """Refuse, ask, checkpoint. Only a call that is yet to start, and so has `before_each`, can be rewritten."""
    verdict = await _review(session, action, may_rewrite=exact or bool(before_each))
    if exact and isinstance(verdict, Action) and verdict.call != action.call:
        return REWRITTEN
    for gate in gates:
        if isinstance(verdict, Action):
            if before_each:
                await before_each(verdict)
            answer = await session.hooks.gate(gate, _copy(verdict))
            verdict = answer if isinstance(answer, Refusal) else verdict
    return verdict


async def _admit(session: Session, call: Call, running: list[asyncio.Task[None]]) -> Action | None:
    """The phases before a call runs. A call that fails one gets its result here."""

    async def take_turn(action: Action) -> None:
        await _wait_unless_parallel(action, running)
        _skip_after_denial(session, action)

    try:
        for seam in ("unwrap_call", "rewrite_call"):
            call = replace(await session.hooks.pipe(seam, call), id=call.id, cut=call.cut)
        await take_turn(action := _validate(session, call))
        verdict = await authorize(session, action, before_each=take_turn)
        if isinstance(verdict, Action):
            return verdict
        session.turn.denied |= verdict.wants_consent
        status: Literal["denied", "refused"] = "denied" if verdict.wants_consent else "refused"
        result = Result(call.id, call.name, verdict.reason, status, details=verdict.details)
    except _Skipped:
        result = Result(call.id, call.name, AFTER_DENIAL, "skipped")
    except ToolError as error:
        result = Result(call.id, call.name, str(error), "error")
    await _finish(session, call, result)
    return None


class _Skipped(Exception):
    pass


def _skip_after_denial(session: Session, action: Action) -> None:
    """Later calls assumed that the denied one ran. One that names nothing to read, such as a sub-agent, may write."""
    effects = action.effects
    if session.turn.denied and not (effects.read_only and (effects.reads or effects.command or effects.network)):
        raise _Skipped


async def _wait_unless_parallel(action: Action, running: list[asyncio.Task[None]]) -> None:
    if not action.effects.read_only or action.effects.alone:
        await asyncio.gather(*running)


def _validate(session: Session, call: Call) -> Action:
    if call.cut:
        raise ToolError(CUT_SHORT)
    if not (tool := session.tools.get(call.name)):
        raise ToolError(f"There is no tool {call.name!r}. The tools are: {', '.join(session.tools)}.")
    if call.unparsed is not None:
        sent = session.filter(call.unparsed)[:200]
        raise ToolError(f"Not run: the arguments must be one complete JSON object. Yours began: {sent}")
    try:
        return Action(call, tool, tool.effects(**tool.validate(call.arguments)))
    except ToolError:
        raise
    except Exception as error:
        raise ToolError(f"Not run: {type(error).__name__}: {error}") from error


def _copy(action: Action) -> Action:
    """Hooks get a copy, so that none can change a call behind another's back."""
    return replace(action, call=deepcopy(action.call))


async def _review(session: Session, action: Action, may_rewrite: bool) -> Action | Refusal:
    """After a rewrite, the earlier hooks judge the call again, so that any refusal wins."""
    hooks, outdated = session.hooks.at["before_tool"], 0
    for position, hook in enumerate(hooks):
        match await session.hooks.call("before_tool", hook, _copy(action)):
            case Refusal() as refusal:
                return refusal
            case Allow():
                action = replace(action, allowed=True)
            case Call() as rewritten if may_rewrite and rewritten != action.call:
                action, outdated = _validate(session, replace(rewritten, id=action.call.id)), position
    for hook in hooks[:outdated]:
        if isinstance(answer := await session.hooks.call("before_tool", hook, _copy(action)), Refusal):
            return answer
    return action


async def _run(session: Session, action: Action) -> None:
    call, tool, changes = action.call, action.tool, not action.effects.read_only
    try:
        session.record("started", call, sync=changes)
    except JournalError as error:
        raise JournalError(f"{error} The {call.name} call was not run.") from None
    session.emit(CallStarted(call))
    running_call.set(call)
    try:
        arguments = tool.validate(call.arguments)
        if inspect.iscoroutinefunction(tool.run):
            output = await tool.run(**arguments)
        else:
            output = await asyncio.to_thread(tool.run, **arguments)
        if not isinstance(output, Output):
            output = Output(output if isinstance(output, str) else msgspec.json.encode(output).decode())
    except Interrupted as partial:
        await _finish(session, call, Result(call.id, call.name, str(partial), "unknown"), sync=changes)
        raise asyncio.CancelledError from None  # asyncio.timeout does not know a subclass
    except JournalError:
        raise
    except Exception as error:
        text = str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
        output = Output(text, failed=True)
    result = Result(call.id, call.name, output.text, "ok", output.images, output.diff, output.details)
    await _finish(session, call, replace(result, status="error") if output.failed else result, sync=changes)


async def _finish(session: Session, call: Call, result: Result, *, sync: bool = False) -> None:
    try:
        result = await session.hooks.pipe("after_tool", result, call)
    finally:  # what happened is saved, even when a slow hook is interrupted
        result = replace(await session.hooks.pipe("truncate", session.filter(result)), call_id=call.id)
        try:
            session.record("finished", result, sync=sync)
        except JournalError as error:
            fate = "ran, but its result was not saved" if call.id in session.context.started else "was not run"
            raise JournalError(f"{error} The {call.name} call {fate}.") from None
        session.emit(CallFinished(call, result))
