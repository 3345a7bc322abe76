"""Decides which calls count as the same one for the loop stop, and which calls are waits."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from enum import Enum
from typing import NamedTuple

from pith import Call, CodingAgent, Result
from pith.host.model_sizes import is_known_small

_LIVE = re.compile(r"^\[(?:job \d+|terminal \S+) is running", re.MULTILINE)
_SLEEP = re.compile(r"""\b(?:u?sleep|Start-Sleep|setTimeout)(?:\(|[ \t]+["']?[\d.$-])""")
_SPILL_FILE = re.compile(r"spill/[\w./-]+")
_TEST_SUMMARY = re.compile(r"\b\d+ (?:passed|failed|passing|failing)\b|^Ran \d+ tests?\b", re.MULTILINE)
_DURATION = r"(?:\d++m ?)?\d++(?:\.\d++)? ?(?:[mµn]?s|secs?|seconds)\b"
# What differs between two runs of one failure: how long it took, when it ran, and where in memory or in /tmp.
_RUN_DETAILS = re.compile(
    rf"(?i:\b(?<!retry )(?<!again )(?:in|after|took|time|elapsed|duration|real|user|sys))[ \t:=]++{_DURATION}"
    rf"|[(\t]{_DURATION}|\bduration_ms:? [\d.]++"
    r"|(?:^\[?|\d[T ]|\bat {1,3})\d\d:\d\d:\d\d[.,\d]*+|\bat 0x[0-9a-f]++|/tmp/[\w./-]++",
    re.MULTILINE,
)
_CHANGE_COURSE = "It will not change by itself. Read that result, then take a different step."


class Kind(Enum):
    """How the calls are alike, and what the model should do instead."""

    IDENTICAL = "with the same arguments and result", _CHANGE_COURSE
    SAME_OUTCOME = "with the same outcome, apart from timings and temporary names", _CHANGE_COURSE
    OVERLAPPING_READ = "for lines that were already shown", "Use those lines: make the change, or answer."
    FAILING_EDIT = "and failed each time", "Copy one whole line exactly from the file, or replace the file with write."


class Observed(NamedTuple):
    signature: int
    kind: Kind
    call: Call
    result: Result


def is_live(call: Call, result: Result) -> bool:
    return call.name in ("job", "terminal") and bool(_LIVE.search(result.text))


def waits(call: Call, result: Result) -> bool:
    """Time has passed, so the next call may find something new."""
    if is_live(call, result):
        return True
    return result.status in ("ok", "error") and bool(_SLEEP.search(str(call.arguments.get("command", ""))))


class Signatures:
    """Holds until the workspace changes."""

    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self._first_read: dict[int, int] = {}  # for each line that was shown, the signature of the read

    def observe(self, call: Call, result: Result) -> Observed:
        arguments = json.dumps({k: v for k, v in call.arguments.items() if k != "timeout"}, sort_keys=True)
        text = stable = _SPILL_FILE.sub("", result.text)
        # The numbers of a command that succeeds may be what it was run for, so they always count.
        if result.status != "ok" or ("command" in call.arguments and _TEST_SUMMARY.search(text)):
            stable = _RUN_DETAILS.sub("", text)
        signature = hash((call.name, arguments, stable))
        if is_known_small(self._agent.model.info) and isinstance(name := call.arguments.get("path"), str):
            path = os.path.normpath(self._agent.workspace.shell.cwd / name)
            if call.name == "edit" and result.status in ("error", "refused"):
                return Observed(hash((call.name, path)), Kind.FAILING_EDIT, call, result)
            if call.name == "read" and result.status == "ok" and not result.images:
                return Observed(self._overlapped(path, text, signature), Kind.OVERLAPPING_READ, call, result)
        return Observed(signature, Kind.IDENTICAL if stable == text else Kind.SAME_OUTCOME, call, result)

    def _overlapped(self, path: str, text: str, signature: int) -> int:
        """A read of which half or more was shown before takes the signature of the read that showed it."""
        rows = [hash((path, row)) for row in text.split("\n")]
        earlier = Counter(self._first_read[row] for row in rows if row in self._first_read)
        if 2 * earlier.total() >= len(rows):
            signature = earlier.most_common(1)[0][0]
        for row in rows:
            self._first_read.setdefault(row, signature)
        return signature
