"""A scratch workspace with state of its own, in which an agent works or its work is graded."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import diff_bytes, unified_diff
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from pith.agent import loader
from pith.agent.coding_agent import CodingAgent
from pith.agent.create import create_agent
from pith.core.model import Model
from pith.evals.task import Job, Journals
from pith.host.files.patterns import Patterns
from pith.host.folders import Folders, private_folder
from pith.host.shell.escapes import plain
from pith.testing import ScriptedModel

LARGEST_GRADED_FILE = 8 << 20
KEPT_OUTPUT = 200_000
CACHES = frozenset((".git", "__pycache__", ".pytest_cache", ".aider.tags.cache.v4", "node_modules"))
NO_NEWLINE = b"\n\\ No newline at end of file\n"


class Bench:
    def __init__(self, job: Job, folder: Path) -> None:
        self.job, self.home = job, folder / "home"
        self.their_home = folder / "their-home"  # for another agent
        self.root = folder / job.task.id.rpartition("/")[2]  # CMake names its project after the folder
        self.root.mkdir()

    def put(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)

    def lay_out(self) -> None:
        task = self.job.task
        self.put(task.files | task.solution_needs if self.job.agent == "oracle" else task.files)

    def copy_work_to(self, other: Bench) -> None:
        """Plain files only: a link could lead to a solution."""
        graded = Patterns(list(self.job.task.graded))
        for name in filter(graded.verdict, self.job.task.files):
            (other.root / name).unlink()
        for folder, _, names in os.walk(self.root):
            for path in (Path(folder, name) for name in names):
                relative = path.relative_to(self.root)
                if graded.verdict(str(relative)) and not path.is_symlink() and path.is_file():
                    if path.stat().st_size <= LARGEST_GRADED_FILE:
                        (other.root / relative).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copy(path, other.root / relative)
            if not names and graded.verdict(f"{Path(folder).relative_to(self.root)}/"):
                (other.root / Path(folder).relative_to(self.root)).mkdir(parents=True, exist_ok=True)

    def snapshot(self) -> Journals:
        """The workspace as it is now, and its difference from the task's files."""
        paths = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        files = {
            str(path.relative_to(self.root)): path.read_bytes()
            for path in paths
            if CACHES.isdisjoint(path.relative_to(self.root).parts)
            if not path.is_symlink() and path.is_file() and path.stat().st_size <= LARGEST_GRADED_FILE
        }
        before, diff = self.job.task.files, list[bytes]()
        for name in sorted(before.keys() | files.keys()):
            if before.get(name) != files.get(name):
                old, new = (version.get(name, b"").splitlines(keepends=True) for version in (before, files))
                diff += diff_bytes(unified_diff, old, new, os.fsencode(f"a/{name}"), os.fsencode(f"b/{name}"))
        patch = b"".join(line if line.endswith(b"\n") else line + NO_NEWLINE for line in diff)
        return {"changes.diff": patch} | {f"workspace/{name}": content for name, content in files.items()}

    def log(self, text: str) -> None:
        with (private_folder(self.home) / "output.log").open("a", errors="replace") as file:
            file.write(text)

    def agent(self, model: Model, **options: Any) -> CodingAgent:
        own = Folders.find()
        hidden = [*self.job.hidden, *map(str, (own.config, own.state, _cache() / "work"))]
        hidden += options.pop("hidden_dirs", [])
        if "sandbox" in self.job.settings:  # the one setting that also binds grading and the oracle
            options["sandbox"] = self.job.settings["sandbox"]
        options.update(mode="yes", hidden_dirs=hidden)
        return create_agent(model, root=self.root, home=self.home, **options)

    async def run(self, command: str, seconds: float, **settings: Any) -> tuple[int | None, str]:
        """Run a command in the sandbox. Gives its exit code, None after a timeout, and the end of its output."""
        output = ""

        def keep(text: str) -> None:
            nonlocal output
            output = (output + text)[-KEPT_OUTPUT:]

        features = {one.name: one.name in ("bash", "sandbox") for one in loader.builtin()}
        async with self.agent(ScriptedModel(), features=features, **settings) as agent:
            agent.workspace.shell.environment["PITH_EVAL_TOOLS"] = str(tools_folder())
            await agent.start()
            code = await agent.workspace.shell.run(command, keep, seconds)
        if agent.journal.path:  # it would be mistaken for the contestant's
            agent.journal.path.unlink(missing_ok=True)
        return code, plain(output)


@contextmanager
def new_bench(job: Job) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(dir=private_folder(_cache() / "work"), ignore_cleanup_errors=True) as folder:
        yield Bench(job, Path(folder))


def tools_folder() -> Path:
    """What a toolchain installs once for all tasks. Only a task's `prepare` may write here."""
    return private_folder(_cache() / "tools")


def _cache() -> Path:
    return user_cache_path("pith-eval").resolve()  # not pith's own folders, which commands cannot read
