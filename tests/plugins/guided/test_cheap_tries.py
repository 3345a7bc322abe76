"""Small edits, rewritten lines and a reproduction, through the real loop with real pytest. Replies are scripted."""

import pytest

from pith.host import checks
from pith.plugins.guided import mutations
from support.harness import PYTHON

TASK = f"The tests fail. Fix the code: `{PYTHON} -m pytest -q -p no:cacheprovider`"
AGES = "def is_adult(age):\n    return age > 18\n"
TESTS = "from ages import is_adult\n\ndef test_is_adult():\n    assert is_adult({})\n"


def test_a_small_edit_needs_no_model_and_the_report_says_so(guided, work, sandboxed):
    work.put({"ages.py": AGES, "test_ages.py": TESTS.format(18)})
    one = guided()
    outcome = one.agent.run(TASK)
    assert (outcome.status, one.model.requests) == ("done", [])
    assert (work / "ages.py").read_text() == AGES.replace(">", ">=")
    assert "ages.py:2 by trial, without the model" in outcome.answer


def test_a_small_edit_that_turns_a_safety_check_around_can_harm_nothing(guided, work, sandboxed):
    source = "import os\n\ndef clean(path, dry_run):\n    if not dry_run:\n        os.remove(path)\n    return 'x'\n"
    test = f"from tidy import clean\n\ndef test_clean():\n    assert clean({str(work / 'kept')!r}, True) == 'y'\n"
    work.put({"tidy.py": source, "test_tidy.py": test, "kept": "work"})
    assert guided("no idea", "no idea", guided_tries=1).agent.run(TASK).status == "stopped"
    assert (work / "kept").read_text() == "work"


def test_edits_share_one_test_process_which_outlives_those_that_hang(guided, work, sandboxed, monkeypatch):
    runs, run = [], checks.run
    monkeypatch.setattr(checks, "run", lambda *words, **more: runs.append(words) or run(*words, **more))
    source = (
        "def total(n):\n    i = found = 0\n    while i < n:\n        i += 1\n        found += n\n    return found\n"
    )
    work.put(
        {"sums.py": source, "test_sums.py": "from sums import total\n\ndef test_it():\n    assert total(6) == 21\n"}
    )
    assert guided().agent.run(TASK).status == "done"
    assert (work / "sums.py").read_text() == source.replace("+= n", "+= i") and len(runs) == 2


def test_an_edit_that_passes_only_because_its_error_is_caught_is_passed_over(guided, work, sandboxed):
    source = (
        "def last_row(cells, n):\n    try:\n        return cells[-(len(cells) % n - 1):]\n"
        "    except TypeError:\n        return list(cells)[len(list(cells)) // n * n:]\n"
    )
    test = "from rows import last_row\n\ndef test_it():\n    assert last_row([1, 2, 3, 4, 5], 3) == [4, 5]\n"
    work.put({"rows.py": source, "test_rows.py": test})
    assert guided().agent.run(TASK).status == "done"
    assert (work / "rows.py").read_text() == source.replace(" - 1", "")


def test_an_edited_line_may_raise_for_some_inputs(guided, work, sandboxed):
    source = "def is_long(x):\n    try:\n        return len(x) > 2\n    except TypeError:\n        return False\n"
    test = "from sizes import is_long\n\ndef test_it():\n    assert is_long('ab') > is_long(5) == is_long('a')\n"
    work.put({"sizes.py": source, "test_sizes.py": test})
    assert guided().agent.run(TASK).status == "done"
    assert (work / "sizes.py").read_text() == source.replace(">", ">=")


def test_a_constant_is_tried_in_a_process_of_its_own(guided, work, sandboxed):
    source = "def is_adult(age, least=19):\n    return age in range(least, 200)\n"
    work.put({"ages.py": source, "test_ages.py": TESTS.format("18) > is_adult(17")})
    assert guided().agent.run(TASK).status == "done"
    assert (work / "ages.py").read_text() == source.replace("19", "18")


def test_two_small_edits_that_one_test_needs_are_found_together(guided, work, sandboxed):
    source = "def works(age):\n    return age > 18 and age < 67\n"
    tests = "from ages import works\n\ndef test_both():\n"
    tests += "    assert works(18) > works(17)\n    assert works(67) > works(68)\n"
    work.put({"ages.py": source, "test_ages.py": tests})
    assert guided().agent.run(TASK).status == "done"
    assert (work / "ages.py").read_text() == source.replace(">", ">=").replace("<", "<=")


def test_an_example_in_the_docstring_reproduces_a_bug(guided, work, sandboxed):
    examples = ">>> object()\n    <object>\n    >>> age = 18\n    >>> is_adult(age)\n    True"
    source = AGES.replace("    return", f'    """\n    {examples}\n    """\n    return')
    work.put({"src/people/__init__.py": source, "test_ages.py": "def test_nothing_related():\n    assert 1\n"})
    outcome = guided().agent.run("is_adult() says no to some adults. Fix it.")
    assert outcome.changed == ("src/people/__init__.py",) and "An example in the docstring" in outcome.answer
    assert (work / "src/people/__init__.py").read_text() == source.replace("> 18", ">= 18")


def test_the_model_is_told_the_suspect_and_its_test_gets_the_import(guided, work):
    tests = "def test_someone_is_adult():\n    assert 1\n"
    work.put({"ages.py": AGES, "test_ages.py": tests})
    test = "```python\ndef test_bug():\n    assert is_adult(18)\n```"
    one = guided(*[test] * 4, f"```python\n{AGES.replace('>', '>=')}```", features={"small_edits": False})
    assert "A test that the model wrote" in one.agent.run("An adult of age 18 is refused. Fix it.").answer
    assert "It must use `is_adult`" in one.model.requests[0].messages[0].text


def test_without_a_sandbox_there_are_no_small_edits(guided, work):
    work.put({"ages.py": AGES, "test_ages.py": TESTS.format(18)})
    assert guided("no idea", guided_tries=1, sandbox="off").agent.run(TASK).changed == ()


@pytest.mark.parametrize(
    ("file", "wrong", "right"),
    [
        ("a.py", "def f(a, b):\n    return g(b, a)\n", "g(a, b)"),
        ("a.py", "def f(n):\n    return list(range(n))\n", "range(n + 1)"),
        ("a.py", "def f(a):\n    return a is not None\n", "a is None"),
        ("a.py", "def f(a, b):\n    c = a\n    return 'é', a + b\n", "'é', c + b"),
        ("a.js", "function f(a) {\n  return a === 1 ? 'x' : 'y';\n}\n", "? 'y' : 'x'"),
        ("a.js", "function f(a) {\n  if (a.b) { return 1; }\n}\n", "if (!(a.b))"),
        ("a.py", "def f(a, n):\n    return a[n:]\n", "a[:n]"),
        ("a.py", "def f(a):\n    return 1 if a else 0\n", "return -1 if"),
        ("a.py", "def f(a, b):\n    return [b, a]\n", "[a, b]"),
        ("a.py", "def f(a, b):\n    a += 1\n", "b += 1"),
        ("a.py", "def f(box):\n    return box.width * box.width + box.height\n", "box.width * box.height"),
        ("a.js", "function f(a) {\n  return a.join('').startsWith('x');\n}\n", "join(' ')"),
        ("a.js", "function f(a) {\n  return a.startsWith('x');\n}\n", "endsWith"),
        ("a.py", "@cache\ndef f(a: int) -> bool:\n    return a < 1\n", "a <= 1"),
        ("a.py", "def f(a, i):\n    return i == len(a)\n", "i == len(a) - 1"),
        ("a.js", "function f(a, i) {\n  return i === a.length;\n}\n", "i === a.length - 1"),
        ("a.go", "package a\nfunc f(a int) bool {\n\treturn a > 0 && a < 9\n}\n", "a > 0 || a < 9"),
        ("a.rs", "fn f(a: u8) -> u8 {\n    a.min(3) - 1\n}\n", "a.max(3) - 1"),
    ],
)
def test_the_small_edits_hold_the_usual_fixes(file, wrong, right):
    assert any(right in one.applied_to(wrong) for one in mutations.of(file, wrong, 1, 9))


def test_a_line_is_written_again_without_being_shown(guided, work):
    source = "def greet(name):\n    name = name.strip()\n    return 'Bye ' + name  # politely\n"
    test = "from hello import greet\n\ndef test_greet():\n    assert greet(' a') == 'Hi a'\n"
    work.put({"hello.py": source, "test_hello.py": test})
    replies = f"```python\n{source}```", " name.strip()\n", " 'Hi ' + name\nprint(1)\n"
    one = guided(*replies, server="llama.cpp", features={"small_edits": False})
    assert one.agent.run(TASK.replace("the code", "greet")).status == "done"
    assert (work / "hello.py").read_text() == source.replace("Bye", "Hi")
    last = one.model.requests[-1].messages
    assert "return 'Bye" not in str(last) and last[-1].text.endswith("name = name.strip()\n    return")


def test_a_bug_that_no_test_shows_is_reproduced_first_and_the_test_is_not_added(guided, work):
    work.put({"ages.py": AGES, "test_ages.py": TESTS.format(30)})
    tests = [
        f"```python\ndef test_bug():\n    assert {check}\n```"
        for check in ("is_adult(40)", "adult(18)", "is_adult(18) == 'no fix gives this'", "is_adult(18)")
    ]
    fixes = [f"```python\n{AGES.replace('> 18', new)}```" for new in ("> 19", ">= 18")]
    one = guided(*tests, *fixes, features={"small_edits": False})
    outcome = one.agent.run("is_adult() says no to someone who is 18. Fix it.")
    assert (outcome.status, outcome.changed, one.model.steps) == ("done", ("ages.py",), [])
    assert (work / "ages.py").read_text() == AGES.replace(">", ">=")
    assert (work / "test_ages.py").read_text() == TESTS.format(30)
    assert "A test that the model wrote" in outcome.answer and "Another of its tests still fails" in outcome.answer


def test_a_failing_test_whose_name_shares_a_short_word_with_the_task_counts(guided, work):
    work.put({"ages.py": AGES, "test_ages.py": TESTS.format(18).replace("test_is_adult", "test_age")})
    one = guided("no idea", guided_tries=1, features={"small_edits": False})
    assert one.agent.run("The age limit is off by one. Fix it.").status == "stopped"
    assert "This test fails" in one.model.requests[0].messages[0].text


def test_a_failing_test_that_runs_the_suspect_counts_whatever_its_name(guided, work, sandboxed):
    tests = "import ages\n\ndef test_one():\n    assert getattr(ages, 'is_' + 'adu' + 'lt')(18)\n"
    work.put({"ages.py": AGES, "test_x.py": tests + "\ndef test_two():\n    assert 0\n"})
    outcome = guided().agent.run("Some adults are refused. Fix it.")
    assert outcome.status == "done" and "Before the change, test_x.py::test_one failed." in outcome.answer
    assert (work / "ages.py").read_text() == AGES.replace(">", ">=")


def test_the_model_is_not_asked_for_a_test_without_an_example(guided, work):
    work.put({"ages.py": AGES, "test_ages.py": TESTS.format(30)})
    one = guided(f"```python\n{AGES.replace('>', '>=')}```")
    assert "Not checked" in one.agent.run("is_adult() refuses some adults. Fix it.").answer
    assert len(one.model.requests) == 1


def test_two_tests_that_crash_by_themselves_end_the_reproduction(guided, work):
    work.put({"ages.py": AGES, "test_ages.py": TESTS.format(30)})
    tests = [f"```python\ndef test_bug():\n    assert {name}(18)\n```" for name in ("adult", "grown")]
    one = guided(*tests, f"```python\n{AGES.replace('>', '>=')}```")
    assert one.agent.run("is_adult(18) is false. Fix it.").changed == ("ages.py",)


def test_a_failing_block_is_shown_with_its_body(guided, work):
    tests = "import pytest\nfrom ages import is_adult\n\ndef test_it():\n    with pytest.raises(ValueError):\n"
    work.put({"ages.py": AGES, "test_ages.py": tests + "        is_adult(-1)\n    assert 'later'\n"})
    one = guided("no idea", guided_tries=1, features={"small_edits": False})
    one.agent.run(TASK)
    assert "is_adult(-1)\n```" in one.model.requests[0].messages[0].text
