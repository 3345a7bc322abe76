"""Finds the lines that failing Python tests run and passing ones do not."""

import math
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from pith.host.files.text import NotText, read_bytes
from pith.plugins.guided.places import Suspicion
from pith.plugins.guided.scratch import Scratch
from pith.plugins.verify.project import Changes

_ENTRY = msgspec.json.Decoder(tuple[list[str], dict[str, list[int]]])


async def suspicion(
    scratch: Scratch, changes: Changes, command: str, failing: Sequence[str], seconds: float
) -> Suspicion:
    """Ochiai's score for each line. Empty if the failing tests could not be traced."""
    folder = Path(tempfile.mkdtemp(dir=scratch.folder))
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), folder)
    log = folder / "lines.jsonl"
    variables = {"PYTHONPATH": str(folder), "PITH_TRACE_LOG": str(log), "PITH_TRACE_ROOT": f"{scratch.root}/"}
    await scratch.test(changes, command, seconds, variables)
    tests: dict[tuple[str, ...], set[tuple[str, int]]] = defaultdict(set)
    with suppress(OSError, NotText, msgspec.DecodeError):  # a timeout may cut the last line
        for row in read_bytes(log, 200_000_000).splitlines():
            names, files = _ENTRY.decode(row)
            tests[tuple(names)].update((file, line) for file, lines in files.items() for line in lines)
    wanted = [set(re.findall(r"\w+", name)) for name in failing]
    failed = [lines for names, lines in tests.items() if any(words.issuperset(names) for words in wanted)]
    in_any = Counter(line for lines in tests.values() for line in lines)
    scores: dict[str, dict[int, float]] = defaultdict(dict)
    for (file, line), count in Counter(line for lines in failed for line in lines).items():
        scores[file][line] = count / math.sqrt(len(failed) * in_any[file, line])
    return scores
