import asyncio
import re
import shlex
import shutil

from pith import CodingAgent, Effects, Output, Plugin, ToolError
from pith.host import installing
from pith.plugins.terminal import screens
from pith.plugins.terminal.tmux import Tmux, key_name

MOST_OPEN = 4

PLUGIN = Plugin("terminal", "The `terminal` tool, for programs that need a keyboard.", stage="tools", after=["jobs"])


def setup(agent: CodingAgent) -> None:
    terminals: dict[str, Tmux] = {}

    async def close_all() -> None:
        if not agent.settings.keep_running:
            await asyncio.gather(*(tmux.close() for tmux in terminals.values()))

    agent.on("session_end", order="first")(close_all)  # before the shell ends the servers

    def effects(command: str | None, line: str | None, keys: list[str] | None, name: str, **_: object) -> Effects:
        if not shutil.which("tmux"):
            raise ToolError(f"The terminal needs tmux. The user can install it with `{installing.package('tmux')}`.")
        if not command and name not in terminals:
            opened = f"Open now: {', '.join(terminals)}." if terminals else 'Start one: terminal(command="python3").'
            raise ToolError(f"There is no terminal {name!r}. {opened}")
        if re.search(r"[\x00-\x08\x0b-\x1f\x7f]", (command or "") + (line or "")):
            raise ToolError('Not run: send control characters by name, such as keys=["C-c"].')
        if command and (line is not None or keys):
            raise ToolError("Not run: start the program with command alone, see its screen, and then type.")
        # A line may reach a shell, so deny rules must see it. It may also reach any other program, so a first
        # line stands before it, which no rule for shell commands allows.
        steps = [command] if command else []
        if line is not None:
            steps += [shlex.join(["type-into", name]), line]
        if keys:
            steps.insert(0, shlex.join(["press-keys", name, *map(key_name, keys)]))
        return Effects(command="\n".join(steps)) if steps else Effects(read_only=True, alone=True)

    async def open_terminal(name: str, command: str) -> None:
        if name in terminals:
            if (await terminals[name].screen()).exit_code is None:
                raise ToolError(f"Terminal {name!r} is in use. Type into it with line, close it, or give another name.")
            await terminals.pop(name).close()
        if len(terminals) >= MOST_OPEN:
            raise ToolError(f"{MOST_OPEN} terminals are open: {', '.join(terminals)}. Close one first.")
        tmux = Tmux(shutil.which("tmux") or "tmux", agent.workspace)
        await tmux.start(command)
        terminals[name] = tmux

    @agent.tool(effects=effects, listed=None if shutil.which("tmux") else False)
    async def terminal(
        command: str | None = None,
        line: str | None = None,
        keys: list[str] | None = None,
        wait_for: str | None = None,
        timeout: float = 30,
        close: bool = False,
        name: str = "main",
    ) -> Output:
        """Run an interactive program, such as a Python prompt, a debugger or an installer. Gives its screen.

        Args:
            command: starts the program
            line: typed, with Enter after it
            keys: pressed, such as "y", "Down", "Enter" or "C-c"
            wait_for: text or a regular expression to wait for
            name: to keep several open
        """
        if command:
            await open_terminal(name, command)
        tmux, sends = terminals[name], line is not None or bool(keys)
        if sends:
            tmux.last_screen = await tmux.screen()
            if tmux.last_screen.exit_code is not None:
                return Output(screens.show(name, tmux.last_screen, tmux.last_screen, "nothing was typed"), failed=True)
            if line is not None:
                await tmux.type(f"{line}\n")
            if keys:
                await tmux.press([key_name(key) for key in keys])
        before, remark = tmux.last_screen, ""
        try:
            if wait_for:
                screen, found = await screens.wait_for(tmux, wait_for, before if sends else None, line or "", timeout)
                remark = "" if found else "the text did not appear"
            else:
                screen = await (screens.wait_until_quiet(tmux, before) if sends or command else tmux.screen())
        except ToolError:
            if close:
                await terminals.pop(name).close()
                return Output(f"[terminal {name} was closed]")
            raise
        tmux.last_screen = screen
        if close:
            await terminals.pop(name).close()
            return Output(f"{screens.unseen_text(before, screen)}\n[terminal {name} was closed]")
        return Output(screens.show(name, before, screen, remark), details={"running": screen.exit_code is None})
