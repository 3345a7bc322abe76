"""Reads a test runner's output: which tests failed, where, and with what message."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from pith import Result

WHOLE_COMMAND = ""  # the name of a failure that no test's name could be found for
LONGEST_LINE = 200
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PYTEST_SUMMARY = re.compile(r"(?m)^(?:FAILED|ERROR|SUBFAILED\S*) (\S+\.\w+(?:::[^\s\[]+(?:\[.*?\](?= - |$))?)?)(.*)")
_PYTEST_HEADING = re.compile(
    r"(?m)^_+ (?:ERROR (?:collecting|at \w+ of) )?(?:\[doctest\] )?(\S*[^\s_].*?) _+$|^=+ .* =+$"
)
# Where the report of one failure starts. The first pattern that is found is the runner's.
_HEADINGS = (
    re.compile(r"(?m)^(?:FAIL|ERROR): (\w+ \([\w.]+\))"),  # unittest
    re.compile(r"(?m)^\s*not ok \d+ (?:- )?(?!.*# (?:TODO|SKIP))(.+)"),  # TAP, as from node --test
    re.compile(r"(?m)^\s*✖ (?!failing tests:)(.+?) \([\d.]+m?s\)$"),  # node --test
    re.compile(r"(?m)^\s*● (?!Console$)(.+)"),  # jest
    re.compile(r"(?m)^ FAIL  (.+)"),  # vitest
    re.compile(r"(?m)^  \d+\) (.+(?:\n {6,}.+)*?):$"),  # mocha
    re.compile(r"(?m)^\s*--- FAIL: (\S+)"),  # go
    re.compile(r"(?m)^---- (\S+) stdout ----"),  # cargo
)
_NEXT_RESULT = re.compile(r"(?m)^\s*(?:ok \d+ |# |1\.\.\d+$|Ran \d+ tests?|Test Suites:|✔ |ℹ )")
_PASSED = re.compile(r"(?m)(\d+) pass(?:ed|ing)\b|^[#ℹ] pass +(\d+)|^Ran (\d+) tests?[^\n]*\n+OK")
_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)|(?:file://|(?<![\w./-]))([\w./@+-]{1,300}\.[A-Za-z]{1,4}):(\d+)')
_NO_RUNNER = re.compile(
    r"(?m)No module named (?:pytest|unittest)$|: (?:command )?not found$|[Mm]issing script: |\] Error 127$"
)
_ERROR = re.compile(r"(?i)^[\w.]*(?:error|exception)\b|\berror(?:\[\w+\])?:|panic|assert|expected|fail")
_NOISE = re.compile(
    r"^(?:at:? |File \"|Traceback|[-=_^~.| ]*$|duration_ms|location:|failureType|type:|code:|name:|stack:|operator:"
    r"|generatedMessage|error: \|-|expected: true"
    r"|actual: false|The expression evaluated|Use -v|Full diff|Node\.js v|\+ +where .* = <|\d+ \||[{}]$)"
    r"|\bnode:\w+[/:]|\.[cm]?js:\d+:\d+\)?$"
)


class TestRun(NamedTuple):
    command: str
    code: int | None  # None after a timeout
    output: str
    failures: dict[str, str]  # by test: its part of the output
    passed: int | None  # None if the runner does not say
    seconds: float = 0.0

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def ran_through(self) -> bool:
        """False after a hang, a crash or a failure to load the tests, when most of them have not run."""
        named = (name for name in self.failures if name != WHOLE_COMMAND and not re.search(r"^\S+\.\w{1,3}$", name))
        return self.code is not None and (self.ok or bool(self.passed) or any(named))

    @property
    def hides_tests(self) -> bool:
        """Might tests fail that this run did not come to?"""
        return not self.ran_through or "stopping after" in self.output[-2000:]

    @property
    def has_no_runner(self) -> bool:
        """The command could not start, or found nothing to run. That is no failure of the code."""
        nothing = self.code == 5 and re.search(r"(?i)no tests ran", self.output)
        return WHOLE_COMMAND in self.failures and bool(nothing or _NO_RUNNER.search(self.output[-2000:]))


def read(command: str, code: int | None, output: str, seconds: float = 0.0) -> TestRun:
    """Failures in the output count even after exit code 0, which `pytest | tail` gives in any case."""
    output = _COLOUR.sub("", output).replace("\r\n", "\n")
    failures = _from_pytest(output) or _from_headings(output)
    piped = re.search(r"[|;]", command)
    if code == 0 and not piped:
        failures = {}
    elif code is None or (not failures and (code or re.search(r"\b[1-9]\d* fail(?:ed|ing)\b|(?m:^FAILED )", output))):
        failures = failures | {WHOLE_COMMAND: output[-6000:]}
    counts = ["".join(groups) for groups in _PASSED.findall(output[-20_000:])]
    return TestRun(command, code, output, failures, sum(map(int, counts)) if counts else None, seconds)


def of_call(command: str, result: Result, output: str, seconds: float = 0.0) -> TestRun:
    """A run by the bash tool. `output` is all that it printed, which the result may have shortened."""
    code = None if result.details.get("running") else result.details.get("exit_code", int(result.status != "ok"))
    return read(command, code, output or result.text, seconds)


def frames(report: str, root: Path) -> list[tuple[str, int]]:
    """The project's files and lines that a failure names, innermost first."""
    found = []
    report = re.sub(r"(?m)^\s*location: .*", "", report)  # where a test starts, not where it failed
    for prefix in (f"file://{quote(str(root))}/", f"{root}/"):  # first, since it may hold a space
        report = report.replace(prefix, "")
    for match in _FRAME.finditer(report):
        path = root / (match[1] or match[3])
        inside = path.is_relative_to(root) and ".." not in path.parts
        if inside and not {"node_modules", "site-packages"} & set(path.parts):
            found.append((str(path.relative_to(root)), int(match[2] or match[4])))
    outermost_first = any(name.endswith(".py") for name, _ in found)
    return list(dict.fromkeys(reversed(found) if outermost_first else found))


def message(report: str, most: int = 8) -> str:
    """What went wrong, without the stack and the runner's own words."""
    rows = report.split("\n")
    if marked := [row[1:] for row in rows if row.startswith("E ")]:
        rows = marked
    elif calls := [at for at, row in enumerate(rows) if row.startswith('  File "')]:
        rows = [row for row in rows[calls[-1] + 1 :] if row.strip()]
        rows = rows[next((at for at, row in enumerate(rows) if not row.startswith(" ")), 0) :]
    kept = [row.strip()[:LONGEST_LINE] for row in rows if not _NOISE.search(row.strip())]
    first = 0 if marked or calls else next((at for at, row in enumerate(kept) if _ERROR.search(row)), -most)
    return "\n".join(list(dict.fromkeys(kept[first:]))[:most])


def _from_pytest(output: str) -> dict[str, str]:
    summary = _PYTEST_SUMMARY.findall(output)
    marks = list(_PYTEST_HEADING.finditer(output)) if summary else []
    reports = {one[1]: output[one.end() : after.start()] for one, after in pairwise(marks) if one[1]}
    found = {}
    for name, remark in summary:
        heading = name.partition("::")[2].replace("::", ".") or name
        found[name] = reports.get(heading) or remark.removeprefix(" - ")
    return found


def _from_headings(output: str) -> dict[str, str]:
    for pattern in _HEADINGS:
        marks = list(pattern.finditer(output))
        found = {}
        for mark, end in zip(marks, [*(after.start() for after in marks[1:]), len(output)], strict=False):
            report = _NEXT_RESULT.split(output[mark.end() : end], 1)[0]
            if "subtestsFailed" not in report:  # a group, whose members are listed too
                found[_name(output, mark, report)] = report
        if found:
            return found
    return {}


def _name(output: str, mark: re.Match[str], report: str) -> str:
    """tape reports assertions, not tests: many have one name, and only their test and their line tell them apart."""
    name = " ".join(mark[1].split())
    if not (line := re.search(r"(?m)^ +at: .*?([\w.-]+:\d+):\d+\)?$", report)):
        return name
    test = output[output.rfind("\n# ", 0, mark.end()) + 3 :].partition("\n")[0]
    return f"{test}: {name} ({line[1]})"
