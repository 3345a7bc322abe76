"""A pytest plug-in, loaded by the project's own Python: runs the failing tests under each edit, in a forked child."""

from __future__ import annotations

import gc
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

TRACING_COST = 5  # times as long
_passed: list[str] = []
_failed_at: dict[str, int] = {}  # the line of each test


def pytest_runtest_makereport(item: Any, call: Any) -> None:
    if call.when == "call" and call.excinfo:
        own = (entry.lineno for entry in call.excinfo.traceback if entry.name.startswith("test"))
        _failed_at[item.nodeid] = next(own, 0)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" and report.passed:
        _passed.append(report.nodeid)


def pytest_runtestloop(session: Any) -> bool:
    with open(os.environ["PITH_SCREEN_PLAN"], encoding="utf-8") as file:
        plan = json.load(file)
    items = [item for item in session.items if item.nodeid.partition("::")[2] in plan["tests"]]
    began = time.monotonic()
    before = _run(items, {}, plan["seconds"])
    if not items or not before or before[0]:  # with no edit, they must fail here too
        return True
    limit = 0.2 + 3 * (time.monotonic() - began)
    live = [one for one in gc.get_objects() if type(one) is FunctionType]
    live = [one for one in live if one.__code__.co_filename in plan["sources"]]
    compiled = {path: _compile(source) for path, source in plan["sources"].items()}
    with open(plan["log"], "w", buffering=1) as log:
        for path, start, end, text in plan["edits"]:
            data = plan["sources"][path].encode()
            old, new = compiled[path], _compile((data[:start] + text.encode() + data[end:]).decode())
            changed = {was: new[at] for at, was in enumerate(old) if len(new) == len(old) and was != new[at]}
            own = (one for one in live if one.__code__.co_filename == path and one.__code__ in changed)
            swaps = {one: changed[one.__code__] for one in own}
            score = None
            if swaps and all(one.__code__.co_freevars == code.co_freevars for one, code in swaps.items()):
                passed, lines = _run(items, swaps, limit) or (0, {})
                score = passed or 0.5 * any(line > before[1].get(name, line) for name, line in lines.items())
                at = data.count(b"\n", 0, start)
                may_raise = re.search(rb"\braise\b", data.split(b"\n")[at])
                if passed and not may_raise and not _run(items, swaps, TRACING_COST * limit, at + 1):
                    score = 0
            print(json.dumps(score), file=log)
            if score == len(items) or time.monotonic() > began + plan["seconds"]:
                break
    return True


def _run(
    items: list[Any], swaps: dict[FunctionType, CodeType], seconds: float, edited_line: int = 0
) -> tuple[int, dict[str, int]] | None:
    """How many tests pass, and where the others fail. None after a hang or a crash.

    An edited line that crashes each time counts too: where the error is caught, the edit only skips that line.
    """
    with tempfile.TemporaryFile("w+") as result:
        if child := os.fork():
            os.waitpid(child, 0)
            result.seek(0)
            return json.loads(result.read() or "null")  # type: ignore[no-any-return]
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            for function, code in swaps.items():
                function.__code__ = code
            events = _watch(set(swaps.values()), edited_line) if edited_line else Counter()
            for at, item in enumerate(items, 1):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=items[at] if at < len(items) else None)
            if not 0 < events["line"] <= events["exception"]:
                print(json.dumps([len(_passed), _failed_at]), file=result, flush=True)
        finally:
            os._exit(0)


def _watch(codes: set[CodeType], line: int) -> Counter[str]:
    """Counts, from now on, how often the line runs, and how often it raises an error that means invalid code."""
    events: Counter[str] = Counter()

    def count(frame: FrameType, event: str, argument: Any) -> Any:
        is_ordinary = event == "exception" and not issubclass(argument[0], (TypeError, AttributeError, NameError))
        events[event] += frame.f_lineno == line and not is_ordinary
        return count

    sys.settrace(lambda frame, *_: count if frame.f_code in codes else None)
    return events


def _compile(source: str) -> list[CodeType]:
    try:
        return list(_nested(compile(source, "", "exec", dont_inherit=True)))
    except SyntaxError:
        return []


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)
