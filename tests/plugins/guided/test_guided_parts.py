"""The plain functions under the guided workflow and the report. The cases are model-written."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith.plugins.guided import candidates
from pith.plugins.guided.places import Place
from pith.plugins.guided.splice import Target
from pith.plugins.verify import commands, intent, results
from pith.plugins.verify.project import functions


def applied(file, source, name, reply, repairing=True, whole=True):
    function = next((one for one in functions(file, source) if one.name == name), None)
    place = Place(file, function.first, function.last, function) if function else Place(file, 1, source.count("\n"))
    return candidates.from_reply(Target(place, source, whole, repairing, "", str), reply)


CLASSES = """\
import os

LIMIT = 3


class A:
    def size(self):
        return 0


class B:
    @property
    def size(self):
        '''The size.'''
        return 1  # roughly
"""


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        ("class B:\n    def size(self):\n        return 2", "return 1", "return 2"),
        ("def size(self):\n  return 2  # fixed\n\nprint(size(1))\ndef test_it():\n  pass", "return 0", "return 2"),
        ("def size(self):\n    # halve\n    return len('a # b') // 2  # so", "return 0", "return len('a # b') // 2"),
        ("LIMIT = 4", "LIMIT = 3", "LIMIT = 4"),
        ("return 0 + 1", "return 0", "return 0 + 1"),
    ],
)
def test_code_goes_in_its_place_and_nothing_else_changes(reply, old, new):
    assert applied("a.py", CLASSES, "size", f"```python\n{reply}\n```") == CLASSES.replace(old, new)


def test_a_helper_and_an_import_come_with_the_function_that_uses_them():
    reply = "import json, re\nimport math\nfrom a import A\n"
    reply += "def half(n):\n    return math.ceil(n / 2)\ndef size(self):\n    return half(3)"
    expected = CLASSES.replace("import os\n", "import os\nimport math\n").replace("return 0", "return half(3)")
    assert (
        applied("a.py", CLASSES, "size", f"```\n{reply}\n```")
        == f"{expected}\n\ndef half(n):\n    return math.ceil(n / 2)\n"
    )


@pytest.mark.parametrize(
    ("file", "source", "reply"),
    [
        ("a.ts", "export function f(n: number): number {\n  return n - 1;\n}\n",
         "function f(n: number): number {\n  return n + 1;\n}"),
        ("a.js", "export const f = (n) => {\n  return n - 1\n}\n",
         "const f = (n) => {\n    return n + 1\n}\nconsole.log(f(1))"),
        ("a.go", "package a\n\nfunc f(n int) int {\n\treturn n - 1\n}\n", "func f(n int) int {\n    return n + 1\n}"),
        ("a.rs", "pub fn f(n: i32) -> i32 {\n    n - 1\n}\n", "pub fn f(n: i32) -> i32 {\n    n + 1\n}"),
        ("A.java", "class A {\n  int f(int n) {\n    return n - 1;\n  }\n}\n", "int f(int n) {\n  return n + 1;\n}"),
    ],
)  # fmt: skip
def test_other_languages(file, source, reply):
    assert applied(file, source, "f", f"Here:\n```\n{reply}\n```", whole=False) == source.replace("n - 1", "n + 1")


@pytest.mark.parametrize(
    "reply",
    [
        "```python\ndef size(self):\n    return 2",
        "```python\ndef size(self):\n    ...\n```",
        "```\nHello there\n```",
        "return 2",
    ],
)
def test_what_is_cut_short_or_is_no_code_is_never_used(reply):
    with pytest.raises(candidates.Discarded):
        applied("a.py", CLASSES, "size", reply)


@pytest.mark.parametrize(
    ("file", "source", "reply", "old", "new"),
    [
        ("a.yaml", "a: 1\nb: 2\nc: 3\nd: 4\ne: 5\n", "a: 9\nb: 2\nc: 3", "a: 1", "a: 9"),
        (
            "a.py",
            "import os\ndef f(x):\n    return x + 1\nf(1)\n",
            "import os\ndef f(x):\n    return x + 2",
            "+ 1",
            "+ 2",
        ),
        ("A.java", "class A {\n  @Keep\n  int f() {\n    return 1;\n  }\n}\n", "int f() {\n  return 2;\n}", "1", "2"),
    ],
)
def test_what_a_reply_leaves_out_is_not_deleted(file, source, reply, old, new):
    assert applied(file, source, "f", f"```\n{reply}\n```", repairing=False) == source.replace(old, new)


def test_a_fence_may_close_on_the_last_line_of_code():
    assert applied(
        "a.js", "const f = () => {\n  return 1\n}\n", "f", "```js\nconst f = () => {\n  return 2\n}```"
    ).count("2")


def test_comments_stay_on_and_between_changed_lines():
    source = "def f(a):\n    b = a - 1  # noqa\n    # Keep this.\n    return b * 2  # type: ignore\n"
    fixed = applied("a.py", source, "f", "```\ndef f(a):\n    b = a + 1\n    return b * 3\n```")
    assert fixed == source.replace("- 1", "+ 1").replace("* 2", "* 3")


ROWS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "ab\n", "  a\n"]), min_size=1, max_size=8).map("".join)


@given(ROWS, ROWS)
def test_the_edit_has_one_reading_and_gives_the_new_text(old, new):
    part, replacement = candidates.as_an_edit(old, new)
    assert old.find(part) == old.rfind(part) >= 0 and old.replace(part, replacement) == new


@pytest.mark.parametrize(
    ("task", "command"),
    [
        ("Fix it. Run `pytest -q tests/test_a.py::test_b`.", "pytest -q tests/test_a.py::test_b"),
        ("The tests fail; run python3 -m pytest -q to see. Fix calc.py.", "python3 -m pytest -q"),
        ("Fix a.py so that python test_a.py passes.", "python test_a.py"),
        ("Make 'npm test' pass", "npm test"),
        ("It's broken, so go test ./... fails.", "go test ./..."),
        ("`python3 main.py` fails with an ImportError.", "python3 main.py"),
        ("Run the tests with: pytest -n 2 -p no:randomly", "pytest -n 2 -p no:randomly"),
        ("Make test pass", ""),
        ("The jest tests fail.", ""),
        ("Fix `latest_value` in pytest.ini", ""),
    ],
)
def test_the_command_in_a_task(task, command):
    assert commands.named_in(task) == command


@pytest.mark.parametrize(
    ("task", "is_edit"),
    [
        ("Can you fix the parser?", True),
        ("mean() crashes on an empty list. Make it return 0.", True),
        ("Rename the function fetch to load.", True),
        ("Get the tests to pass", True),
        ("Fix add() in calc.py. Don't change anything else.", True),
        ("Add a directory parameter to save().", True),
        ('Why is this?\n\nTraceback:\n  File "a.py", line 2\n    raise ValueError("x")\nValueError: x', False),
        ("Review calc.py and give feedback.", False),
        ("Write a Python function that reverses a string.", False),
        ("Why does it fail, and how would you fix it?", False),
        ("Find the bug in a.py, but don't change anything.", False),
        ("Rename draft.md to final.md.", False),
        ("Create a branch for the bug.", False),
        ("Write a summary of a.py.", False),
        ("Run the tests, and fix them if needed.", False),
    ],
)
def test_what_plainly_asks_for_an_edit(task, is_edit):
    assert intent.asks_for_an_edit(task) is is_edit


def test_real_unittest_output(work):
    test = "import unittest\nclass T(unittest.TestCase):\n"
    test += "    def test_a(self):\n        self.assertEqual(1, 2)\n    def test_b(self): pass\n"
    work.put({"test_a.py": test})
    done = subprocess.run([sys.executable, "-m", "unittest"], cwd=work.path, capture_output=True, text=True)
    [(name, report)] = results.read("", done.returncode, done.stderr).failures.items()
    assert name.startswith("test_a (test_a.T")
    assert (results.frames(report, work.path), results.message(report)) == (
        [("test_a.py", 4)],
        "AssertionError: 1 != 2",
    )


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("  ● Cart › adds\n\n    expect(received).toBe(expected)\n\nTests: 1 failed, 2 passed", "Cart › adds"),
        ("  2 passing\n  1 failing\n\n  1) Cart\n       adds:\n     AssertionError: 1 == 2\n", "Cart adds"),
        ("✖ adds (1.2ms)\n  AssertionError\n✔ other (1ms)\nℹ pass 1\n", "adds"),
        ("--- FAIL: TestAdd (0.00s)\n    a_test.go:9: got 1\nFAIL\n", "TestAdd"),
        ("---- tests::adds stdout ----\nthread panicked at src/lib.rs:9:5:\n", "tests::adds"),
        ("ok 1 x\n# adds\nnot ok 2 equal\n  ---\n    at: T (/p/a.js:12:3)\n  ...\n", "adds: equal (a.js:12)"),
        ("Segmentation fault", results.WHOLE_COMMAND),
    ],
)
def test_other_runners(output, name):
    assert list(results.read("", 1, output).failures) == [name]


@pytest.mark.parametrize(
    ("task", "is_required"),
    [
        ("Make take() raise an error if there are too few items.", True),
        ("Make total() return 0 if any number is negative.", True),
        ("Fix calc.py if there is a bug in it.", False),
        ("Fix the typos in calc.py, if any.", False),
        ("Fix calc.py if any tests fail.", False),
    ],
)
def test_a_condition_on_the_code_is_not_one_on_the_change(task, is_required):
    assert intent.asks_for_an_edit(task) == is_required
