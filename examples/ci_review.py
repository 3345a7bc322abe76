"""A reviewer for a CI job. It can read the repository and its diff, and can do nothing else.

    PITH_MODEL=qwen3.5:9b python ci_review.py origin/main

It prints a GitHub annotation for each finding. The exit code is 0 for none, 1 for some, 2 for no review.
"""

import subprocess
import sys
from dataclasses import dataclass

import pith


@dataclass
class Finding:
    file: str
    line: int
    problem: str


@dataclass
class Review:
    findings: list[Finding]


def escape(text: str) -> str:
    """The model's words must not be able to start a workflow command of their own."""
    return "".join(f"%{ord(character):02X}" if character in "%\r\n" else character for character in text)


def main(base: str) -> int:
    role = "You review changes. Report only real bugs, never matters of style."
    with pith.create_agent(tools=["read", "grep", "glob"], instructions=role, max_steps=30) as agent:

        def diff(*options: str) -> str:
            command = ["git", "diff", "--relative", *options, f"{base}...HEAD"]
            return subprocess.check_output(command, text=True, errors="replace")

        def effects() -> pith.Effects:
            """Naming the files that the diff shows makes deny rules apply to it."""
            names = filter(None, diff("--name-only", "--no-renames", "-z").split("\0"))
            return pith.Effects(read_only=True, reads=tuple(map(agent.workspace.resolve, names)))

        @agent.tool(effects=effects)
        def changes() -> str:
            """The diff that is under review."""
            return diff()

        outcome = agent.run("Review the changes.", answer=Review)

    if outcome.value is None:
        print(f"No review: {outcome.reason}", file=sys.stderr)
        return 2
    for finding in outcome.value.findings:
        print(f"::error file={escape(finding.file)},line={finding.line}::{escape(finding.problem)}")
    return 1 if outcome.value.findings else 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1]))
    except (pith.SettingsError, pith.ModelError) as error:
        print(f"No review: {error}", file=sys.stderr)
        sys.exit(2)
