"""What a review gives, and its form as text."""

from typing import Literal, get_args

from msgspec import Struct

from pith.events import Status
from pith.host.words import count, some

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Finding(Struct):
    file: str
    line: int
    severity: Severity
    title: str
    detail: str = ""


class Skipped(Struct):
    file: str
    reason: str


class Review(Struct):
    subject: str  # such as "the uncommitted changes"
    status: Status = "done"
    reason: str = ""  # why, unless the status is "done"
    findings: list[Finding] = []  # the most severe first
    reviewed: list[str] = []  # files
    skipped: list[Skipped] = []

    def as_text(self) -> str:
        rows = []
        for number, one in enumerate(self.findings, 1):
            rows.append(f"{number}. {one.file}:{one.line} [{one.severity}] {' '.join(one.title.split())}")
            rows += [*(f"   {line}" for line in one.detail.strip().splitlines()), ""]
        found = count(len(self.findings), "finding") if self.findings else "no findings"
        if self.reviewed:
            rows.append(f"Reviewed {count(len(self.reviewed), 'file')} in {self.subject}: {found}.")
        elif self.status == "done":
            rows.append(f"There is nothing to review in {self.subject}.")
        if self.skipped:
            rows.append(f"Not reviewed: {some([f'{one.file} ({one.reason})' for one in self.skipped], 10)}.")
        if self.status != "done":
            rows.append(f"The review did not finish. {self.reason}")
        return "\n".join(rows)
