"""Running commands. Each gets a new bash and process group; its directory and exports carry over."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import IO, Any, Literal, Protocol

from pith.host.shell import exports
from pith.host.shell.process import Process
from pith.host.shell.watchdog import Watchdog, only_zombies_in, remove_folder

# The state travels through open files, not arguments or the environment: it stays out of `ps`, and
# nothing that a command exported reaches a program that wraps the next one. On one line, so that
# bash's own messages count the command's lines from 1. The watchdog's pipe is held until the mark is set.
_DRIVER = (
    "IFS= read -r -d '' __exports <&{script}; IFS= read -r -d '' __command <&{script}; exec {script}<&-; "
    'eval "$__exports" 2>/dev/null; exec {watchdog}>&-; '
    "__save() {{ printf '%s\\0' \"$PWD\"; export -p; printf '\\0'; }}; "
    "trap '{{ __save >&{state}; }} 2>/dev/null' EXIT; "
    'eval "$__command"; {{ __status=$?; set +ex; __save >&{state}; }} 2>/dev/null; exit $__status'
)
_NOT_INTERACTIVE = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
_EDITORS = ("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR")
_PLAIN_OUTPUT = {"TERM": "dumb", "NO_COLOR": "1", "PYTHONUNBUFFERED": "1"}
# Under these, git runs no hook, monitor, signature check or transport that a repository names.
_SAFE_GIT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_CONFIG_PARAMETERS": "'core.fsmonitor=' 'core.hooksPath=/dev/null' 'log.showSignature=false' "
    "'safe.bareRepository=explicit'",
}

# "except_temp" leaves the session's temporary folder writable, without which a test runner cannot start.
ReadOnly = bool | Literal["except_temp"]
Limit = Literal["offline", "except_temp"] | None


class Sandbox(Protocol):
    back_end: str

    def start(
        self, program: list[str], *, read_only: ReadOnly, cwd: Path, offline: bool = False, **options: Any
    ) -> subprocess.Popen[bytes]: ...
    def locate(self, path: Path) -> Path: ...
    def can_enter(self, folder: Path) -> bool: ...


class Shell:
    """Plug-ins read its attributes. They change how commands run by `set_variables`, `confine`, `exempt`, `limit`."""

    def __init__(self, root: Path, temp: Path) -> None:
        self.root = self.cwd = root
        # Nobody could close an editor. Programs' own variables, such as HGEDITOR, beat EDITOR.
        editors = dict.fromkeys([*_EDITORS, *(name for name in os.environ if name.endswith("EDITOR"))], "true")
        self.environment = dict(os.environ) | editors | _NOT_INTERACTIVE | _PLAIN_OUTPUT  # before commands change it
        self.exported: dict[str, str | None] = {}  # what commands have changed; None is unset
        self.sandbox: Sandbox | None = None
        self.exempted: str | None = None
        self.limit: Callable[[], Limit] = lambda: None  # what the sandbox also takes from a command that starts now
        self._exempted_with_exports = False
        self._wrappers: Callable[[], Path] | None = None
        self.keep_running = False  # the setting of that name
        self._temp = temp  # removed at the end, even if pith is killed
        # Found now: a command could put another bash on the PATH.
        self._bash = shutil.which("bash") or "/bin/bash"
        self._live: dict[Process, bool] = {}  # each with whether it has the watchdog's mark
        self._watchdog: Watchdog | None = None

    def set_variables(self, changes: Mapping[str, str | None]) -> None:
        """Change the environment that every command starts from. None removes a variable."""
        self.environment = exports.changed(self.environment, changes)

    def confine(self, sandbox: Sandbox, wrappers: Callable[[], Path] | None = None) -> None:
        """`wrappers` gives a folder that comes first on the PATH of confined commands that may write."""
        self.sandbox, self._wrappers = sandbox, wrappers

    def exempt(self, command: str | None, *, with_exports: bool = True) -> None:
        """Let the next run of this command go outside the sandbox. None withdraws that."""
        self.exempted, self._exempted_with_exports = command, with_exports

    @property
    def variables(self) -> dict[str, str]:
        """The environment of the next command."""
        return exports.changed(self.environment, self.exported)

    def inherit(self, parent: Shell) -> None:
        """A sub-agent's task has paths from its parent's directory, and may need an activated venv."""
        self.exported = dict(parent.exported)
        if (
            parent.cwd.is_relative_to(parent.root)
            and (same := self.root / parent.cwd.relative_to(parent.root)).is_dir()
        ):
            self.cwd = same

    async def run(
        self,
        command: str,
        on_output: Callable[[str], None],
        timeout: float,
        *,
        read_only: ReadOnly = False,
        confined: bool = True,
        wait: Callable[[Process], Awaitable[int]] = Process.wait,
    ) -> int | None:
        """The exit code, or None after a timeout. A timeout or a cancel ends the whole process group.

        An error that `wait` raises leaves the command running.
        """
        before = self._variables_for(command, confined)
        process = await self.start(command, on_output, read_only=read_only, confined=confined)
        try:
            code = await asyncio.wait_for(wait(process), timeout)
        except TimeoutError:
            await process.stop()
            return None
        except asyncio.CancelledError:
            await process.stop()
            raise
        finally:
            process.on_output = lambda text: None  # a background child may go on printing
            self._drop_ended()
        if process.state:
            after = dict(exports.parse(process.state[1]))
            if confined and self._wrappers and not process.read_only and "PATH" in after:
                after["PATH"] = after["PATH"].replace(f"{self._wrappers()}:", "")
            changes = exports.changes(before, after)
            if process.read_only:
                changes = {name: value for name, value in changes.items() if name == "OLDPWD"}
            if confined:
                cwd = Path(os.path.realpath(os.fsdecode(process.state[0])))
                self.cwd = self.sandbox.locate(cwd) if self.sandbox else cwd
                self.exported |= changes
            else:
                changes.pop("OLDPWD", None)  # the user's cd must not affect the model, even through `cd -`
                self.set_variables(changes)
                self.exported = {name: value for name, value in self.exported.items() if name not in changes}
        if not self.cwd.is_dir():
            self.cwd = self.root
        return code

    async def run_aside(
        self, command: str, on_output: Callable[[str], None], timeout: float, *, read_only: ReadOnly = False
    ) -> int | None:
        """Like `run`, but nothing carries over, and nothing is left running."""
        process = await self.start(command, on_output, read_only=read_only)
        try:
            return await asyncio.wait_for(process.wait(), timeout)
        except TimeoutError:
            return None
        finally:
            await process.stop()

    async def start(
        self,
        command: str,
        on_output: Callable[[str], None],
        *,
        read_only: ReadOnly = False,
        confined: bool = True,
        stdio: int | None = None,
    ) -> Process:
        """Begin a command without waiting for it. What it changes in its shell does not carry over.

        `confined=False` is for what the user typed: it has no sandbox, and none of the model's exports.
        `stdio` is a socket for its input and output, which leaves only its error output for `on_output`.
        """
        sandbox, variables = self.sandbox if confined else None, self._variables_for(command, confined)
        if confined and command == self.exempted:
            sandbox, read_only, self.exempted = None, False, None
        limit = self.limit() if sandbox else None
        if limit == "except_temp":
            read_only = read_only or limit
        if not self.cwd.is_dir() or (sandbox and not sandbox.can_enter(self.cwd)):
            self.cwd = self.root
        watchdog = self._watchdog = self._watchdog or Watchdog(None if self.keep_running else self._temp)
        # An editor that the user opened may stay open.
        mark = watchdog.mark_command if confined and not self.keep_running else ""
        if read_only:
            variables = variables | _SAFE_GIT
        elif sandbox and self._wrappers and "PATH" in variables:
            variables = variables | {"PATH": f"{self._wrappers()}:{variables['PATH']}"}
        opening = os.fsencode(f"{mark}\nPWD={shlex.quote(str(self.cwd))}; SHLVL=1")
        reader, writer = os.pipe()
        state = _unnamed_file()  # the process closes it
        try:
            with _unnamed_file() as script:
                script.write(exports.script(variables) + opening + b"\0" + os.fsencode(command) + b"\0")
                script.seek(0)
                passed = {"script": script.fileno(), "state": state.fileno(), "watchdog": watchdog.pipe}
                bash = [self._bash, "--norc", "-c", _DRIVER.format(**passed), "bash"]
                options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": writer, "stderr": writer}
                options |= {} if stdio is None else {"stdin": stdio, "stdout": stdio}
                options |= {"pass_fds": tuple(passed.values()), "cwd": self.cwd, "env": {}, "start_new_session": True}
                if sandbox:
                    child = sandbox.start(bash, read_only=read_only, offline=bool(limit), **options)
                else:
                    child = subprocess.Popen(bash, **options)
        except BaseException:
            os.close(reader)
            state.close()
            raise
        finally:
            os.close(writer)
        process = Process(child, reader, state, on_output)
        process.read_only = bool(read_only)
        self._live[process] = bool(mark)
        self._drop_ended()
        return process

    def busy(self) -> bool:
        """Is anything still running in the background?"""
        return any(process.alive() and not only_zombies_in(process.pid) for process in self._live)

    async def close(self) -> None:
        """End whatever was left running in the background, and remove the temporary folder."""
        if self.keep_running:
            for process in self._live:
                process.detach()
        else:
            await asyncio.gather(*(process.stop() for process in self._live))
        self._live.clear()
        if watchdog := self._watchdog:
            self._watchdog = None
            watchdog.finish()
        if not self.keep_running:
            remove_folder(self._temp)

    def _variables_for(self, command: str, confined: bool) -> dict[str, str]:
        if confined and command == self.exempted and not self._exempted_with_exports:
            # Nor may a program that the model put in an activated .venv/bin stand in for the one that was allowed.
            folders = filter(os.path.isabs, os.get_exec_path(self.environment))
            path = (folder for folder in folders if not Path(folder).resolve().is_relative_to(self.root))
            return self.environment | {"PATH": os.pathsep.join(path)}
        return self.variables if confined else self.environment

    def _drop_ended(self) -> None:
        self._live = {process: marked for process, marked in self._live.items() if process.alive()}
        if self._watchdog and not self.keep_running:
            self._watchdog.watch(process.pid for process, marked in self._live.items() if not marked)


def _unnamed_file() -> IO[bytes]:
    """In memory where the system can, since commands and exports may hold secrets."""
    return open(os.memfd_create("pith"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()
