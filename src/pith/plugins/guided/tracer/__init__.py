"""Finds the lines that failing tests run and passing ones do not, in Python and in JavaScript."""

import json
import math
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from pith.host.files.text import NotText, read_bytes
from pith.plugins.guided.places import Place, Suspicion
from pith.plugins.guided.scratch import Scratch
from pith.plugins.verify.project import Changes

SUFFIXES = (".py", ".js", ".cjs", ".mjs")
_ENTRY = msgspec.json.Decoder(tuple[list[str], dict[str, list[int]]])
Lines = set[tuple[str, int]]


class Coverage:
    """The lines that each test runs, by the words of its name."""

    def __init__(self, tests: Mapping[tuple[str, ...], Lines]) -> None:
        self._tests = tests

    def suspicion(self, failing: Sequence[str]) -> Suspicion:
        """Ochiai's score for each line. Empty if the failing tests could not be traced."""
        failed = self._of(failing)
        in_any = Counter(line for lines in self._tests.values() for line in lines)
        scores: dict[str, dict[int, float]] = defaultdict(dict)
        for (file, line), count in Counter(line for lines in failed for line in lines).items():
            scores[file][line] = count / math.sqrt(len(failed) * in_any[file, line])
        return scores

    def runs(self, test: str, places: Sequence[Place]) -> bool:
        wanted = {(place.file, line) for place in places for line in range(place.first, place.last + 1)}
        return any(lines & wanted for lines in self._of([test]))

    def _of(self, tests: Sequence[str]) -> list[Lines]:
        wanted = [set(re.findall(r"\w+", name)) for name in tests]
        return [lines for names, lines in self._tests.items() if any(words.issuperset(names) for words in wanted)]


async def trace(
    scratch: Scratch, changes: Changes, command: str, seconds: float, inherited: Mapping[str, str]
) -> Coverage:
    folder = Path(tempfile.mkdtemp(dir=scratch.folder))
    for name in ("sitecustomize.py", "trace.cjs"):
        shutil.copy(Path(__file__).with_name(name), folder)
    log, preload = folder / "lines.jsonl", json.dumps(str(folder / "trace.cjs"), ensure_ascii=False)
    variables = {
        "PYTHONPATH": str(folder),
        "NODE_OPTIONS": f"{inherited.get('NODE_OPTIONS', '')} --require {preload}",
        "PITH_TRACE_LOG": str(log),
        "PITH_TRACE_ROOT": f"{scratch.root}/",
    }
    await scratch.test(changes, command, seconds, variables)
    tests: dict[tuple[str, ...], Lines] = defaultdict(set)
    with suppress(OSError, NotText, msgspec.DecodeError):  # a timeout may cut the last line
        for row in read_bytes(log, 200_000_000).splitlines():
            names, files = _ENTRY.decode(row)
            tests[tuple(names)].update((file, line) for file, lines in files.items() for line in lines)
    return Coverage(tests)
