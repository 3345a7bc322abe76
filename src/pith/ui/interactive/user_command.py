"""`!command`: a shell command that the user typed. It needs no approval, and runs outside the sandbox."""

import asyncio
import math
import re

from pith import Call, CodingAgent, Result
from pith.core.messages import new_id
from pith.events import CallFinished, CallOutput, CallStarted, Notice
from pith.host.shell.output import Capture
from pith.host.shell.process import Process
from pith.plugins.shell.jobs import Jobs, SentToBackground, foreground_wait

NAME = "!"


async def run_user_command(agent: CodingAgent, command: str, shown_as: str = "") -> Result:
    """Run it, show it like a call, and tell the model with its next request."""
    call = Call(new_id(), NAME, {"command": shown_as or command})
    capture = Capture(
        agent.filter,
        agent.workspace.folders.spill,
        agent.output_limit,
        lambda text: agent.emit(CallOutput(call.id, text)),
    )
    wait = Process.wait if shown_as else foreground_wait(agent)  # pith's own commands need the outcome
    agent.emit(CallStarted(call))
    try:
        code = await agent.workspace.shell.run(command, capture.add, math.inf, confined=False, wait=wait)
    except SentToBackground as sent:
        output = agent.state(Jobs).adopt(command, sent.process, capture)
        result = Result(call.id, NAME, output.text, details=output.details)
        agent.emit(CallFinished(call, result))
        agent.note(f"The user ran this command:\n$ {command}\n{output.text}")
        return result
    except asyncio.CancelledError:
        agent.emit(CallFinished(call, Result(call.id, NAME, f"{capture.finish()}\n[interrupted]", "unknown")))
        raise
    printed = capture.finish()
    text, details = f"{printed or '(no output)'}\n[exit code {code}]", {"exit_code": code, "output_chars": len(printed)}
    result = Result(call.id, NAME, text, "ok" if code == 0 else "error", details=details)
    agent.emit(CallFinished(call, result))
    if re.search(r"(?:^|[;&|\n])\s*(?:cd|pushd)(?:\s|$)", command):
        place = f"{directory}/" if (directory := agent.workspace.directory) else "the workspace's root"
        unmoved = f"A cd lasts for that one command. The directory is still {place}."
        agent.emit(Notice("shell", unmoved))
        text += f"\n{unmoved}"
    agent.note(f"The user ran this command:\n$ {shown_as or command}\n{text}")
    return result
