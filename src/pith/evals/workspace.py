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

from pith.agent import loader
from pith.agent.coding_agent import CodingAgent
from pith.agent.create import create_agent
from pith.core.model import Model
from pith.evals.task import Artifacts, Job, cache_folder
from pith.host.control_codes import plain
from pith.host.files.patterns import Patterns
from pith.host.folders import Folders, private_folder
from pith.testing import ScriptedModel

LARGEST_GRADED_FILE = 8 << 20
KEPT_OUTPUT = 200_000
CACHES = frozenset((".git", "__pycache__", ".pytest_cache", ".aider.tags.cache.v4", "node_modules"))
NO_NEWLINE = b"\n\\ No newline at end of file\n"


class TaskWorkspace:
    def __init__(self, job: Job, folder: Path) -> None:
        self.job, self.home = job, folder / "home"
        self.other_agent_home = folder / "their-home"
        self.root = folder / job.task.id.rpartition("/")[2]  # CMake names its project after the folder
        self.root.mkdir()

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)

    def write_task_files(self) -> None:
        task = self.job.task
        self.write(task.files | task.solution_needs if self.job.agent == "oracle" else task.files)

    def copy_work_to(self, other: TaskWorkspace) -> None:
        graded = Patterns(list(self.job.task.graded))
        for name in filter(graded.verdict, self.job.task.files):
            (other.root / name).unlink()
        for folder, _, names in os.walk(self.root):
            relative = Path(folder).relative_to(self.root)
            if not names and graded.verdict(f"{relative}/"):
                (other.root / relative).mkdir(parents=True, exist_ok=True)
        for name in filter(graded.verdict, self._regular_files()):
            (other.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.root / name, other.root / name)

    def _regular_files(self) -> Iterator[str]:
        """No links, since one could lead to a solution."""
        for folder, _, names in os.walk(self.root):
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink() and path.is_file() and path.stat().st_size <= LARGEST_GRADED_FILE:
                    yield str(path.relative_to(self.root))

    def snapshot(self) -> Artifacts:
        """The workspace as it is now, and its difference from the task's files."""
        kept = (name for name in self._regular_files() if CACHES.isdisjoint(Path(name).parts))
        files = {name: (self.root / name).read_bytes() for name in kept}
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
        hidden = [*self.job.hidden, *map(str, (own.config, own.state, cache_folder("work")))]
        hidden += options.pop("hidden_dirs", [])
        hidden.append(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")  # its instructions would enter the prompt
        if "sandbox" in self.job.settings:  # the one setting that also applies to grading and the oracle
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
            agent.workspace.shell.environment["PITH_EVAL_TOOLS"] = str(cache_folder("tools"))
            await agent.start()
            code = await agent.workspace.shell.run(command, keep, seconds)
        if agent.journal.path:  # it would be mistaken for the solver's
            agent.journal.path.unlink(missing_ok=True)
        return code, plain(output)


@contextmanager
def new_workspace(job: Job) -> Iterator[TaskWorkspace]:
    with tempfile.TemporaryDirectory(dir=cache_folder("work"), ignore_cleanup_errors=True) as folder:
        yield TaskWorkspace(job, Path(folder))
