import asyncio
import re
from pathlib import Path

from msgspec.structs import replace

from pith import Call, CodingAgent, Effects, Interrupted, Output, Plugin, Result, ToolError
from pith.events import CallOutput
from pith.host.shell.output import Capture
from pith.plugins.permissions.approval import is_read_only
from pith.plugins.permissions.policy import stated_reason
from pith.plugins.shell.jobs import Jobs, SentToBackground, foreground_wait

PLUGIN = Plugin("bash", "The `bash` tool.", stage="tools", uses=["consent"], after=["files"])
_CHANGES_SHELL_STATE = re.compile(r"\b(cd|pushd|popd|export|unset)\b")


def setup(agent: CodingAgent) -> None:
    shell = agent.workspace.shell
    agent.on("session_end")(shell.close)

    def restore_cwd(otherwise: Path) -> None:
        places = [agent.workspace.root / place for place in agent.records("bash.cwd", str)[-1:]]
        shell.cwd = next(filter(Path.is_dir, places), otherwise)

    agent.on("session_start")(lambda: restore_cwd(shell.cwd))
    agent.on("branch")(lambda: restore_cwd(agent.workspace.root))

    @agent.on("rewrite_call")
    def add_directory(call: Call) -> Call:
        return replace(call, directory=agent.workspace.directory)

    @agent.on("after_tool")
    def mention_directory(result: Result, call: Call) -> Result | None:
        """A result names its file from the root, and the model must not take that for the path to send."""
        if not call.directory or "path" not in call.arguments:
            return None
        return replace(result, text=f"{result.text}\n[You are in {call.directory}/, and paths in calls start there.]")

    def effects(command: str, unsandboxed: str | None = None, **_: object) -> Effects:
        if not command.strip() or "\0" in command:
            raise ToolError("Not run: the command is empty, or holds a NUL character.")
        read_only = not (shell.sandbox and stated_reason(unsandboxed)) and is_read_only(agent, command)
        return Effects(read_only, command=command, alone=bool(_CHANGES_SHELL_STATE.search(command)))

    @agent.tool(effects=effects)
    async def bash(
        command: str,
        timeout: float | None = None,
        background: bool = False,
        network: bool = False,  # this and the next are requests, which the approval plug-in reads
        unsandboxed: str | None = None,
    ) -> Output:
        """Run a shell command, with no input. The directory and exported variables carry over.

        Args:
            timeout: seconds
            background: for servers and other programs that keep running
            unsandboxed: the reason, only if it cannot run in the sandbox
        """
        read_only = is_read_only(agent, command)
        if background and "jobs" in agent.plugins:
            return await agent.state(Jobs).start(command, read_only)
        if background:
            raise ToolError("Not run: background jobs are switched off. End the command with `> log 2>&1 &` instead.")
        call_id, began_in = agent.running_call.id if agent.running_call else "", shell.cwd
        seconds = timeout if timeout and timeout > 0 else agent.settings.command_timeout
        capture = Capture(
            agent.filter,
            agent.workspace.folders.spill,
            agent.output_limit - 300,
            lambda text: agent.emit(CallOutput(call_id, text)),
        )
        try:
            code = await shell.run(command, capture.add, seconds, read_only=read_only, wait=foreground_wait(agent))
        except SentToBackground as sent:
            return agent.state(Jobs).adopt(command, sent.process, capture)
        except asyncio.CancelledError:
            raise Interrupted(f"{capture.finish()}\n[Interrupted by the user; it did not finish.]".lstrip()) from None
        ending = f"exit code {code}"
        if code is None:
            ending = f"Stopped after {seconds:g} s. If it needs longer, give a larger timeout."
        if shell.cwd != began_in:
            agent.record("bash.cwd", agent.workspace.relative(shell.cwd))
            ending += f"; the directory is now {shell.cwd}, and relative paths in all tools start there"
        output = capture.finish()
        details = {"exit_code": code, "output_chars": len(output)}  # the code is None after a timeout
        return Output(f"{output or '(no output)'}\n[{ending}]", failed=code != 0, details=details)
