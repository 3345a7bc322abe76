"""The report at the end of a guided task, in pith's words and from what it saw."""

from collections.abc import Sequence
from typing import NamedTuple

from pith.host.words import one_line, some
from pith.plugins.guided.checker import Verdict
from pith.plugins.guided.expected_output import ExpectedOutput
from pith.plugins.guided.search import Search
from pith.plugins.verify import summary
from pith.plugins.verify.own_calls import CallRun
from pith.plugins.verify.results import TestRun
from pith.plugins.verify.summary import Checked


class Report(NamedTuple):
    text: str  # all but which files changed
    failure: str = ""  # why the task is not done, in a line


def failed(why: str, *more: str) -> Report:
    return Report(_joined(why, *more), why)


def passing_already(run: TestRun) -> Report:
    return failed("The tests pass already.", Checked.of(run).describe())


def not_found(search: Search, failing: TestRun | None, remark: str) -> Report:
    state = Checked.of(failing).describe() if failing else ""
    if not search.tries:
        return failed("No place to change was found.", state, remark, "Name the file or the function.")
    tries = "1 try" if search.tries == 1 else f"{search.tries} tries"
    why = f"No {'fix' if failing else 'usable change'} was found in {tries} at {some(list(search.labels), 4)}."
    broke = f"Some candidates broke {summary.names(list(search.broken))}." if search.broken else ""
    advice = "Say what is wrong or where, or try a larger model."
    if failing and failing.code is None:
        advice = "If the tests are only slow, name a command that runs fewer, or raise command_timeout."
    return failed(why, state, broke, remark, advice)


def applied(
    verdict: Verdict | None,
    targets: Sequence[str],
    reproduced: bool,
    search: Search,
    remark: str,
    expected: ExpectedOutput | None,
) -> Report:
    if not verdict:
        return Report(_joined("Not checked: no tests were run.", remark))
    state = Checked.of(verdict.run).describe()
    if not verdict.wins:
        return Report(state, f"The change {'leaves tests failing' if verdict.failing else 'breaks tests'}.")
    unrelated = "Those failures are not the task's, nor the change's doing." if verdict.run.failures else ""
    proof = "Not checked: no test shows that the change does what was asked."
    if targets and expected:
        proof = f"It prints `{expected.text}`, which it did not before."
    elif targets:
        proof = f"Before the change, {summary.names([name for name in targets if name]) or 'it'} failed."
    elif search.guessed:
        proof += f" The edit at {search.guessed} is the likeliest small one, by the model, that breaks no test."
    elif search.documented:
        proof = f"An example in the docstring of {search.documented} failed before and holds now."
    elif reproduced:
        proof = "A test that the model wrote from your words failed before and passes now. It was not added."
        if search.unmet:
            proof += " Another of its tests still fails, and may be wrong."
    edits = search.small_edits
    source = f"pith found the edit at {some(edits, 3)} by trial, without the model." if edits else ""
    return Report(_joined(state, unrelated, proof, source))


def may_still_be_there(run: TestRun) -> Report:
    """A report in words alone cannot show that the tests which go on failing are about something else."""
    remark = "Those tests failed before too, and may show the bug. If they do, ask for them to be fixed."
    return Report(_joined(Checked.of(run).describe(), remark), "Tests of the changed code still fail.")


def refused(call: CallRun) -> Report:
    arguments = call.call.arguments
    what = f"The change to {arguments['path']}" if "path" in arguments else f"`{arguments.get('command')}`"
    why = f"{what} was not approved."
    if call.result.status != "denied":
        why = f"{what} did not go through: {one_line(call.result.text, 200)}"
    return failed(why)


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
