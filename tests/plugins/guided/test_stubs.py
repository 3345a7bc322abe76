"""Code that is yet to be written, through the real loop with real pytest. Replies are scripted."""

import pytest

from pith.plugins.verify.stubs import is_unwritten
from support.harness import PYTHON

TASK = (
    "A tally keeps a list of marks, so that a plan can be checked against it later on. A new tally is empty.\n\n"
    "`mark()` adds one, and `total()` says how many there are. Two tallies with as_many marks are equal.\n\n"
    "The code goes in tally.py."
)
STUBS = "class Tally:\n    def mark(self):\n        pass\n\n    def total(self):\n        pass\n"
TESTS = """\
from tally import Tally

def test_empty():
    assert Tally().total() == 0

def test_mark_gives_nothing():
    assert Tally().mark() is None

def test_one():
    tally = Tally()
    tally.mark()
    assert tally.total() == 1

def test_equal():
    assert Tally() == Tally()
"""
WHOLE = """\
class Tally:
    marks = 0

    def mark(self):
        self.marks += 1

    def total(self):
        return self.marks

    def __eq__(self, other):
        return self.marks == other.marks
"""
POOR = "class Tally:\n    def mark(self):\n        pass\n\n    def total(self):\n        return 0\n"


@pytest.fixture
def run(guided, work):
    def run(*texts, task=TASK, **options):
        work.put({"tally.py": STUBS, "test_tally.py": TESTS})
        one = guided(*(f"```python\n{text}```" for text in texts), **options)
        return one.agent.run(task), (work / "tally.py").read_text(), one.model.requests

    return run


@pytest.mark.parametrize(
    ("file", "source", "expected"),
    [
        ("a.py", "", True),
        ("a.py", "# To do\nclass A:\n    pass\n", True),
        ("a.py", STUBS, True),
        ("a.py", 'def f(a: int) -> int:\n    """Doubles."""\n    raise NotImplementedError("later")\n', True),
        ("a.js", "export const f = () => {\n  throw new Error('TODO');\n};\n", True),
        ("a.rs", 'pub fn f(n: u8) -> u8 {\n    todo!("use {n}")\n}\n', True),
        ("a.py", POOR, False),
        ("a.py", "def f():\n    try:\n        g()\n    except OSError:\n        pass\n", False),
        ("a.js", "function f(a) {\n  if (a) {\n    throw new Error('no');\n  }\n}\n", False),
        ("a.py", "LIMIT = 3\n", False),
        ("a.py", STUBS.replace("Tally", "Tally(Protocol)"), False),
        ("a/__init__.py", "", False),
        ("test_a.py", "", False),
        ("a.txt", "", False),
    ],
)
def test_which_files_are_unwritten(file, source, expected):
    assert is_unwritten(file, source) == expected


def test_the_whole_file_is_written_from_a_description_and_some_whole_tests(run):
    outcome, text, [request] = run(WHOLE)
    assert (outcome.status, text) == ("done", WHOLE) and "passes (4 tests)" in outcome.answer
    assert "tally.mark()\n    assert tally.total() == 1" in request.messages[0].text
    assert "Write the whole of tally.py" in request.messages[0].text


@pytest.mark.parametrize(
    ("window", "rows", "is_guided"), [(16_384, 300, True), (8192, 300, False), (128_000, 600, False)]
)
def test_a_long_task_is_guided_if_the_window_has_room(guided, work, window, rows, is_guided):
    work.put({"tally.py": STUBS, "test_tally.py": TESTS})
    one = guided(f"```python\n{WHOLE}```", "Done.", "Done.", context_window=window)
    one.model.info.window = window
    outcome = one.agent.run("```\n" + "a mark at the door, and one at the gate\n" * rows + f"```\n{TASK}")
    assert bool(one.model.requests[0].tools) != is_guided
    assert outcome.status == ("done" if is_guided else "stopped")


@pytest.mark.parametrize(("body", "status"), [("return self.marks", "done"), ("return 7", "stopped")])
def test_one_stub_among_finished_code_must_pass_the_tests_that_the_task_gives(guided, work, body, status):
    work.put({"tally.py": WHOLE.replace("return self.marks\n", "pass\n"), "test_tally.py": TESTS})
    task = (
        "A score is a list of strokes, kept in a RunningScore. " * 4
        + f"Add one a stroke. See to tally.py. Use `{PYTHON} -m pytest`."
    )
    one = guided(
        *[f"```python\ndef total(self):\n    {body}\n```"] * 9, guided_tries=1, features={"small_edits": False}
    )
    assert one.agent.run(task).status == status and not one.model.requests[0].tools


def test_a_poor_draft_is_written_again_and_not_mended(run):
    outcome, text, requests = run(POOR, WHOLE)
    assert (outcome.status, text) == ("done", WHOLE) and "return 0" not in str(requests[1].messages)


def test_a_good_draft_is_mended_even_if_it_fails_a_test_that_the_stubs_passed(run):
    chained = WHOLE.replace("+= 1\n", "+= 1\n        return self\n")
    outcome, text, requests = run(chained, WHOLE, features={"small_edits": False})
    assert (outcome.status, text) == ("done", WHOLE) and "return self\n" in requests[1].messages[0].text


def test_the_best_draft_is_kept_and_reported_as_failing(run):
    outcome, text, _ = run(*[POOR] * 4, guided_tries=1, features={"small_edits": False})
    assert (outcome.status, text) == ("stopped", POOR) and "test_equal" in outcome.answer


def test_a_question_about_stubs_changes_nothing(run):
    outcome, text, [request] = run(WHOLE, task=f"{TASK} Which methods are missing?")
    assert (outcome.changed, text) == ((), STUBS) and request.tools


def test_a_short_task_that_names_one_stub_means_only_that_one(run):
    _, _, requests = run(POOR, POOR, task="Implement total() in tally.py.", guided_tries=1)
    assert "the whole function `total`" in requests[0].messages[0].text


def test_a_method_that_the_draft_lacks_can_be_added(run):
    outcome, text, requests = run(WHOLE.partition("\n    def __eq__")[0], WHOLE, features={"small_edits": False})
    assert (outcome.status, text) == ("done", WHOLE) and "the function that has" in requests[1].messages[0].text


def test_without_tests_the_stubs_keep_their_docstrings_and_comments(guided, work):
    def documented(text):
        return "# Counts marks.\n\n" + text.replace("total(self):\n", 'total(self):\n        """How many."""\n')

    work.put({"tally.py": documented(STUBS)})
    outcome = guided(f"```python\n{WHOLE}```").agent.run(TASK)
    assert "Not checked" in outcome.answer and (work / "tally.py").read_text() == documented(WHOLE)


def test_a_small_change_to_stubs_does_not_have_to_pass_their_tests(run):
    outcome, text, _ = run(f'"""Tallies."""\n\n\n{STUBS}', task="Add a docstring at the top of tally.py.")
    assert outcome.status == "done" and text.endswith(STUBS)


def test_javascript_stubs_keep_their_comments_and_exports(guided, work):
    stubs = "function one() {\n}\n\n/**\n * Twice one.\n */\nfunction two() {\n}\n\nmodule.exports = { one, two };\n"
    work.put({"numbers.js": stubs})
    guided("```js\nfunction one() {\n  return 1;\n}\n\nfunction two() {\n  return 2;\n}\n```").agent.run(
        "Implement numbers.js."
    )
    written = stubs.replace("one() {", "one() {\n  return 1;").replace("two() {", "two() {\n  return 2;")
    assert (work / "numbers.js").read_text() == written
