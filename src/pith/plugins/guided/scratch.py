"""A throwaway copy of the project, in which candidates are tested. The workspace never holds one that loses."""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Mapping
from itertools import count, islice
from pathlib import Path

from pith import CodingAgent
from pith.host import checks
from pith.host.files import text
from pith.plugins.guided.expected_output import ExpectedOutput
from pith.plugins.verify import results
from pith.plugins.verify.project import Changes, Project, import_root
from pith.plugins.verify.results import TestRun

MOST_BYTES = 500_000_000
LARGEST_COPIED = 50_000_000  # a larger file or ignored folder is data or a dependency, and is linked
MOST_IGNORED = 3000  # files, likewise
# Large, and made again by the tests if they need them
_BUILT = {
    ".git",
    "__pycache__",
    "target",
    "build",
    ".gradle",
    ".pytest_cache",
    ".hypothesis",
    "coverage",
    ".nyc_output",
}
_SHARED_ENVIRONMENT = {"UV_NO_SYNC": "1"}  # or uv would install the copy into the user's virtual environment


class CannotCopy(Exception):
    """The message says why."""


class Scratch:
    def __init__(self, agent: CodingAgent, project: Project, expected: ExpectedOutput | None = None) -> None:
        self._agent, self._project, self._expected = agent, project, expected
        # The sandbox lets commands write here, and the folder is removed even if pith is killed.
        self.folder = Path(tempfile.mkdtemp(dir=agent.workspace.boundary.make_temp()))
        self.root = self.folder / "copy" / project.root.name
        self._written: set[str] = set()
        self._stamps = count(1_000_000_000)

    def fill(self) -> None:
        project = self._project
        listed = {*project.names, *(str(parent) for name in project.names for parent in Path(name).parents)}
        pending, size = ["."], 0
        try:
            while pending:
                (self.root / (folder := pending.pop())).mkdir(parents=True)
                for entry in os.scandir(project.root / folder):
                    name = os.path.normpath(os.path.join(folder, entry.name))
                    if entry.name in _BUILT and name not in listed:
                        continue
                    if entry.is_symlink():
                        os.symlink(self._moved(os.readlink(entry)), self.root / name)
                    elif self._is_linked(Path(entry), name in listed):
                        os.symlink(entry, self.root / name)
                    elif entry.is_dir():
                        pending.append(name)
                    elif (size := size + entry.stat().st_size) > MOST_BYTES:
                        raise CannotCopy(f"it holds over {MOST_BYTES // 1_000_000} MB")
                    elif entry.is_file():
                        shutil.copy2(entry, self.root / name)
        except OSError as error:
            raise CannotCopy(str(error)) from None

    def _is_linked(self, path: Path, is_listed: bool) -> bool:
        """Little is, since a test writes through a link. What is hidden is, so that the sandbox's rules hold."""
        workspace = self._project.workspace
        if workspace.hidden(path) or workspace.boundary.hides(path):
            return True
        if not path.is_dir():
            return path.stat().st_size > LARGEST_COPIED
        if is_listed:
            return False
        if path.name == "node_modules" or (path / "pyvenv.cfg").exists():
            return True
        inside = list(islice(path.rglob("*"), MOST_IGNORED + 1))
        return len(inside) > MOST_IGNORED or sum(one.lstat().st_size for one in inside) > LARGEST_COPIED

    def _moved(self, words: str) -> str:
        return re.sub(rf"{re.escape(str(self._project.root))}(?![\w.-])", lambda _: str(self.root), words)

    async def test(
        self,
        changes: Changes,
        command: str,
        seconds: float,
        variables: Mapping[str, str] = {},
        *,
        confined: bool = False,
    ) -> TestRun:
        """`confined` leaves the tests no network, and nothing to write to but the temporary folder."""
        project, changes = self._project, self._project.overlay | changes
        for name in self._written | changes.keys():
            self._put(name, changes.get(name, project.original(name)))
        self._written = set(changes)
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in self._variables(variables).items())
        moved = self._moved(command)
        began = time.monotonic()
        script = f"cd {shlex.quote(str(self.root))} || exit; export {settings}; {moved}"
        done = await checks.run(
            project.workspace, self._agent.filter, script, seconds, read_only="except_temp" if confined else False
        )
        output = done.output.replace(str(self.root), str(project.root))
        run = results.read(command, done.code, output, time.monotonic() - began)
        return self._expected.judged(run) if self._expected else run

    async def remove(self) -> None:
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)

    def _put(self, name: str, content: str | None) -> None:
        path = self.root / name
        # A test may have put a link in a folder's place, and pith writes here with all of the user's rights.
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise CannotCopy(f"{os.path.dirname(name)} is a link")
        try:
            path.unlink(missing_ok=True)
            if content is not None:
                original = self._project.root / name
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(text.decode(original.read_bytes() if original.exists() else b"").encode(content))
                if original.exists():
                    shutil.copymode(original, path)
                if path.suffix == ".py":  # compiled files go by size and whole seconds, which two candidates may share
                    os.utime(path, (stamp := next(self._stamps), stamp))
        except (OSError, UnicodeError, text.NotText) as error:
            raise CannotCopy(str(error)) from None

    def _variables(self, extra: Mapping[str, str]) -> dict[str, str]:
        """A package installed for development points at the workspace, so its copy must be found first."""
        project, inherited = self._project, self._agent.workspace.shell.variables
        tops = {import_root(project.root, name) for name in project.sources if name.endswith(".py")}
        paths = [
            extra.get("PYTHONPATH", ""),
            self._moved(inherited.get("PYTHONPATH", "")),
        ]
        paths += [str(self.root / top) for top in sorted(filter(None, tops))]
        return {**extra, "PYTHONPATH": ":".join(filter(None, paths)), **_SHARED_ENVIRONMENT}
