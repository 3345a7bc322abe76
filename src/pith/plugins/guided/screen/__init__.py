"""Tries many small edits in one pytest process. Starting pytest takes far longer than a test does."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from pith.host.files.text import NotText, read_bytes
from pith.plugins.guided.mutations import Mutation
from pith.plugins.guided.scratch import Scratch
from pith.plugins.verify.project import Project

MOST_TESTS = 4
START_AND_END = 10  # seconds that pytest may take beyond the edits
_PASSED = msgspec.json.Decoder(float | None)


async def passes(
    scratch: Scratch,
    project: Project,
    edits: Sequence[tuple[str, Mutation]],
    tests: Sequence[str],
    command: str,
    options: str,
    seconds: float,
) -> list[float | None]:
    """For the first edits, how many of the tests pass, or 0.5 if one only fails later than it did.

    None is for an edit that needs a fresh process, as a constant does.
    It ends after `seconds`, or at an edit that passes them all. It is empty if the tests cannot be run this way.
    """
    folder = Path(tempfile.mkdtemp(dir=scratch.folder))
    shutil.copy(Path(__file__).with_name("pith_screen.py"), folder)
    plan = {
        "tests": [name.partition("::")[2] for name in tests],
        "sources": {str(scratch.root / file): project.text(file) for file, _ in edits},
        "edits": [(str(scratch.root / file), one.start, one.end, one.text) for file, one in edits],
        "seconds": seconds,
        "log": str(log := folder / "passed.jsonl"),
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    variables = {
        "PYTHONPATH": str(folder),
        "PYTEST_ADDOPTS": f"{options} -p pith_screen --tb=no",
        "PITH_SCREEN_PLAN": str(folder / "plan.json"),
    }
    await scratch.test(project.changes, command, seconds + START_AND_END, variables, confined=True)
    with suppress(OSError, NotText, msgspec.DecodeError):
        return _PASSED.decode_lines(read_bytes(log, 1_000_000))[: len(edits)]
    return []
