"""Model-written bugs in real packages. No task names the file or the test command.

A bug's name is KIND/PACKAGE-NUMBER. Each of its `edits` is a file, a line, a few characters on that line, and what
replaces them. Its `withheld` tests are a file and a range of lines, which only the grader has.
"""

import tomllib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec

from pith.core.messages import Call, Value, new_id
from pith.evals.planted import packages
from pith.evals.planted.packages import Package
from pith.evals.task import OFFLINE, Task, shared_node_modules
from pith.host.files.patterns import Patterns

FOLDER = Path(__file__).parent
CHECK_SECONDS = 60
TESTS_FAIL = "Some of the tests fail. Please find the bug and fix it. The tests are right."


class Bug(Value, forbid_unknown_fields=True):
    edits: tuple[tuple[str, int, str, str], ...]
    symptom: str = ""
    withheld: tuple[tuple[str, int, int], ...] = ()


def bugs(split: str) -> dict[str, Bug]:
    parts = ("dev", "test") if split == "all" else (split,)
    text = "\n".join((FOLDER / f"{part}.toml").read_text(encoding="utf-8") for part in parts)
    return msgspec.convert(tomllib.loads(text), dict[str, Bug])


def package_of(name: str) -> str:
    return name.partition("/")[2].rpartition("-")[0]


def load(data: Path | None, split: str, wanted: Callable[[str], bool] = lambda _: True) -> list[Task]:
    """Only the packages of `wanted` tasks are downloaded."""
    catalog = packages.catalog()
    files = cache(lambda name: packages.files(catalog[name], data))
    chosen = ((name, bug, package_of(name)) for name, bug in bugs(split).items() if wanted(name))
    return [make_task(name, bug, catalog[package], files(package)) for name, bug, package in chosen]


def make_task(name: str, bug: Bug, package: Package, original: dict[str, bytes]) -> Task:
    files, solution = dict(original), list[Call]()
    for path, line, old, new in bug.edits:
        lines = files[path].decode().splitlines(keepends=True)
        if lines[line - 1].count(old) != 1:
            raise ValueError(f"{name}: {old!r} must occur once in line {line} of {path}.")
        right, lines[line - 1] = lines[line - 1], lines[line - 1].replace(old, new)
        files[path] = "".join(lines).encode()
        solution.insert(0, _restore(path, lines, line - 1, right))
    for path, first, last in sorted(bug.withheld, reverse=True):
        kept = files[path].splitlines(keepends=True)
        files[path] = b"".join(kept[: first - 1] + kept[last:])

    source, command = Patterns(list(package.source)), "npm test" if package.npm else "pytest -q"
    return Task(
        id=name,
        prompt=f"{bug.symptom} Please fix it." if bug.symptom else TESTS_FAIL,
        files=files,
        tests={path: content for path, content in original.items() if not source.verdict(path)},
        graded=package.source,
        prepare=shared_node_modules(f"{package.name}-{package.version}") if package.npm else "",
        check=command,
        success_pattern=r"^# ok$" if package.npm else r"\b\d+ passed",
        solution=tuple(solution),
        programs=("node", "npm") if package.npm else ("pytest",),
        settings=OFFLINE,
        check_seconds=CHECK_SECONDS,
        test_command=command,
    )


def _restore(path: str, lines: list[str], index: int, right: str) -> Call:
    """The edit that puts one line back, with enough lines before it to match only there."""
    text, start = "".join(lines), index
    while text.count("".join(lines[start : index + 1])) > 1:
        start -= 1
    before = "".join(lines[start:index])
    return Call(new_id(), "edit", {"path": path, "old_string": before + lines[index], "new_string": before + right})
