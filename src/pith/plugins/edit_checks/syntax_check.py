"""After each change, tells the model of the syntax errors that it brought in. Older ones are left alone."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from pith import Call, CodingAgent, Plugin, Result
from pith.events import Notice
from pith.plugins.edit_checks.touched import Touched

MOST_SHOWN = 3


PLUGIN = Plugin(
    "syntax_check",
    "Tells the model of syntax errors that its change introduced.",
    stage="assist",
    after=["overwrite_guard"],
    tags=["fit"],
)


def setup(agent: CodingAgent) -> None:
    touched = Touched(agent)

    @agent.on("after_tool")
    def check(result: Result, call: Call) -> Result:
        for path, old, new in touched.by(call):
            # A command may also have moved a link there, so what it changed is never quoted.
            if found := new_faults(path, old, new, quote="command" not in call.arguments):
                name = agent.workspace.relative(path)
                agent.emit(Notice("syntax_check", f"The change left a syntax error in {name}."))
                report = "\n".join([f"The change was made, but left a syntax error in {name}. Fix it next.", *found])
                result = replace(result, text=f"{result.text}\n\n{report}")
        return result


def new_faults(path: Path, old: str, new: str, quote: bool = True) -> list[str]:
    from pith.plugins.edit_checks import syntax

    if not syntax.is_checked(path) or not (faults := syntax.faults(path, new)):
        return []

    def identity(fault: syntax.Fault, lines: list[str]) -> tuple[str, str]:
        """Not its number, which moves with every line that is added above."""
        return re.sub(r"\d+", "", fault.message), "".join(lines[fault.line - 1 : fault.line]).strip()

    old_lines, new_lines = old.split("\n"), new.split("\n")
    known = Counter(identity(fault, old_lines) for fault in syntax.faults(path, old))
    found = []
    for fault in faults:
        key = identity(fault, new_lines)
        known[key] -= 1
        if known[key] < 0:
            found.append(f"line {fault.line}: {fault.message}" + (f"\n    {key[1][:160]}" if quote and key[1] else ""))
    # A macro can hide a bracket, and a model would chase the error for ever.
    doubt = ["If the compiler accepts it, ignore this."] if found and not syntax.is_exact(path) else []
    return found[:MOST_SHOWN] + doubt
