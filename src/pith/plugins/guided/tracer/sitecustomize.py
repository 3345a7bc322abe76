"""Loaded by the project's own Python, not by pith: notes which of the project's lines each test runs."""

from __future__ import annotations

import json
import os
import sys
from types import CodeType, FrameType
from typing import Any

MOST_EVENTS = 2000  # for one function in one test, so that a hot loop does not make the run crawl


def install(root: str, log: str) -> None:
    events: dict[CodeType, int] = {}
    ran: dict[str, set[int]] = {}
    test: list[FrameType] = []

    def on_call(frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if not code.co_filename.startswith(root):
            return None
        if not test and code.co_name.startswith("test"):
            test.append(frame)
            frame.f_trace_lines = False
            return on_test
        return on_line if test and events.get(code, 0) < MOST_EVENTS else None

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        events[code] = events.get(code, 0) + 1
        frame.f_trace_lines = events[code] < MOST_EVENTS
        if event == "line":
            ran.setdefault(code.co_filename, set()).add(frame.f_lineno)
        return on_line

    def on_test(frame: FrameType, event: str, _: object) -> Any:
        if event == "return":
            owner = frame.f_locals.get("self")
            lines = {file[len(root) :]: list(numbers) for file, numbers in ran.items()}
            names = [type(owner).__name__, frame.f_code.co_name] if owner else [frame.f_code.co_name]
            with open(log, "a") as file:
                file.write(json.dumps([[os.path.basename(frame.f_code.co_filename)[:-3], *names], lines]) + "\n")
            for state in (events, ran, test):
                state.clear()
        return on_test

    sys.settrace(on_call)


if "PITH_TRACE_LOG" in os.environ:
    install(os.environ["PITH_TRACE_ROOT"], os.environ["PITH_TRACE_LOG"])
