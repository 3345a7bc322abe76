"""The guided workflow through the real loop, with real pytest and node. The model's replies are scripted."""

import asyncio
import json
import shutil
import signal

import pytest

from pith import Answer, ModelInfo, Refusal, events
from pith.testing import ScriptedModel, call
from support import lookalikes
from support.harness import PYTHON, need, wait_for
from support.server import failure

PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"
TASK = f"Fix total in calc.py. The tests fail: `{PYTEST}`"
CALC = '''\
def total(numbers):
    """Adds numbers.

    All of them.
    """
    result = 0  # so far
    for number in numbers[1:]:
        result += number

    return result


def double(number):
    return 2 * number
'''
TESTS = """\
from calc import double, total

def test_total():
    assert total([1, 2, 3]) == 6

def test_double():
    assert double(2) == 4
"""
FIXED = CALC.replace("numbers[1:]", "numbers")


def code(text, language="python"):
    return f"The loop is wrong.\n```{language}\n{text}\n```\nThat is all that was needed."


def total(loop):
    return code(
        f"def total(numbers):\n    result = 0\n    for number in {loop}:\n        result += number\n    return result"
    )


WHOLE_REPLIES = {"small_edits": False, "reproduction": False}  # test_cheap_tries.py has those
RIGHT, WRONG = total("numbers"), total("numbers[2:]")


@pytest.fixture(autouse=True)
def quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def small(trial, work):
    work.put({"calc.py": CALC, "test_calc.py": TESTS})

    def make(*steps, parameters=3e9, **options):
        model = ScriptedModel(*steps)
        model.info = ModelInfo("small", local=True, parameters=int(parameters))
        one = trial(model=model, **{"features": WHOLE_REPLIES} | options)
        one.model = model
        return one

    return make


def calls(one):
    return [event.call.name for event in one.seen(events.CallStarted)]


def answers(asked, *given):
    def answer(question):
        asked.append(question)
        return given[len(asked) - 1] if len(asked) <= len(given) else Answer("yes")

    return {"yes": False, "on_question": answer}


def test_a_losing_candidate_is_followed_by_one_that_wins_and_two_questions_are_asked(small, work):
    asked, seen = [], []
    one = small(WRONG, lambda _: seen.append((work / "calc.py").read_text()) or RIGHT, **answers(asked))
    outcome = one.agent.run(TASK)
    assert (outcome.status, outcome.changed, outcome.steps) == ("done", ("calc.py",), 2)
    assert (work / "calc.py").read_text() == FIXED  # with its docstring, comment and blank line
    assert seen == [CALC]
    assert [question.call.name for question in asked] == ["bash", "edit"]
    assert "+    for number in numbers:" in asked[1].detail
    assert calls(one) == ["bash", "read", "read", "edit", "bash"]
    assert "Changed calc.py." in outcome.answer and "passes (2 tests)" in outcome.answer
    first, second = one.model.requests
    assert first.tools == () and first.think == "off"
    assert "assert total([1, 2, 3]) == 6" in first.messages[0].text and "assert 5 == 6" in first.messages[0].text
    start = first.messages[0].text.partition("    result = 0")[0]
    assert second.messages[0].text.startswith(start)  # which is in the server's cache
    assert "result +=" not in second.messages[0].text  # asked afresh, from the docstring
    assert second.sampling["temperature"] > first.sampling["temperature"]
    assert "That is all" not in str(one.agent.records("guided.exchange", dict))  # each reply was stopped at its fence

    asyncio.run(one.agent.run_command("/undo"))
    assert (work / "calc.py").read_text() == CALC


def test_without_a_winner_nothing_changes_and_the_turn_says_so(small, work):
    breaks = code("def total(numbers):\n    return sum(numbers)\n\ndef double(number):\n    return 0")
    cheats = code("def total(numbers):\n    if numbers == [1, 2, 3]:\n        return 6")
    exits = code("def total(numbers):\n    import os\n    os._exit(0)")
    broken = code("def total(numbers):\n    return sum(numbers")
    one = small("I fixed it.", WRONG, WRONG, total("numbers[1:]"), breaks, cheats, exits, broken, guided_tries=8)
    outcome = one.agent.run(TASK)
    assert (outcome.status, outcome.changed) == ("stopped", ())
    assert outcome.answer.startswith("Nothing was changed. No fix was found in 8 tries at total in calc.py.")
    assert (work / "calc.py").read_text() == CALC
    reasons = ["no code", "still fail", "tried before", "same code", "breaks 1 test", "test's input", "still fail"]
    for notice, reason in zip(one.notices("guided")[1:], reasons, strict=False):
        assert reason in notice


def test_long_test_output_is_read_whole_and_kept_short(small, work):
    work.put({"test_calc.py": TESTS.replace("    assert total", "    print('x\\n' * 5000)\n    assert total")})
    one = small(RIGHT)
    assert one.agent.run(TASK).status == "done" and len(one.results[0].text) < 1600


def test_a_candidate_that_crashes_is_shown_its_error(small):
    one = small(total("numbres"), RIGHT)
    assert one.agent.run(TASK).status == "done"
    assert "NameError: name 'numbres'" in one.news()


def test_a_test_that_fails_for_another_reason_does_not_count(small, work):
    work.put({"test_other.py": "def test_network():\n    assert 0\n"})
    outcome = small(RIGHT).agent.run(TASK)
    assert outcome.status == "done"
    assert "test_other.py::test_network. Those failures are not" in outcome.answer


def test_tests_that_could_not_be_loaded_may_hide_one_that_is_not_the_tasks(small, work):
    work.put(
        {"calc.py": FIXED.replace("2 * number", "2 * (number"), "test_other.py": "def test_net():\n    assert 0\n"}
    )
    outcome = small(code(FIXED)).agent.run(f"Fix calc.py. The tests fail: `{PYTEST}`")
    assert (outcome.status, (work / "calc.py").read_text()) == ("done", FIXED)


def test_new_code_is_not_mistaken_for_a_fix_of_what_else_fails(small, work):
    outcome = small(code("def cube(n):\n    return n**3")).agent.run(f"Add cube(n) to calc.py. Use `{PYTEST}`.")
    assert outcome.status == "done" and "Not checked" in outcome.answer
    assert (work / "calc.py").read_text().startswith(f"{CALC}\n\ndef cube")


def test_a_name_is_changed_in_every_file_that_uses_it(small, work):
    work.put({"calc.py": FIXED})
    one = small(code(FIXED.replace("double", "twice")), code(TESTS.replace("double", "twice")))
    assert one.agent.run(f"Rename double to twice. Use `{PYTEST}`.").changed == ("calc.py", "test_calc.py")
    assert (work / "calc.py").read_text() == FIXED.replace("double", "twice")


def test_a_test_that_fails_only_in_the_copy_does_not_count(small, work):
    work.commit({"test_git.py": "import os\ndef test_git():\n    assert os.path.isdir('.git')\n"})
    assert small(RIGHT).agent.run(TASK).status == "done"


def test_two_places_are_found_without_being_named_in_a_package_that_is_imported_from_the_workspace(small, work):
    filler = "".join(f"def unused_{n}(x):\n    return x + {n}\n\n\n" for n in range(90))
    work.put({
        "src/shop/__init__.py": "from shop.a import first\nfrom shop.b import second\nTABLE = [first, second]\n",
        "src/shop/a.py": f"{filler}def first(x):\n    return x - 1\n",
        "src/shop/b.py": f"def second(x):\n    return x - 2\n\n\n{filler}",
        "test_calc.py": "from shop import TABLE\ndef test_x():\n    assert TABLE[0](1) == 2\n"
        "def test_y():\n    assert TABLE[1](1) == 3\n",
    })  # fmt: skip

    def fix(request):
        text = request.messages[0].text
        assert "unused" not in text
        return code("def first(x):\n    return x + 1" if "def first" in text else "def second(x):\n    return x + 2")

    one = small(fix, fix)
    one.agent.workspace.shell.environment["PYTHONPATH"] = str(work / "src")
    outcome = one.agent.run(f"The tests fail. Fix that. `{PYTEST}`")
    assert (outcome.status, outcome.changed) == ("done", ("src/shop/a.py", "src/shop/b.py"))


def test_an_endless_loop_is_a_failure_to_fix(small, work):
    work.put({"calc.py": CALC.replace("for number in numbers[1:]", "while number := 1")})
    one = small(RIGHT, command_timeout=4)
    assert one.agent.run(TASK).status == "done"
    assert "loops forever. Look at `while number := 1:`" in one.news(0)


def test_tests_that_pass_already_are_reported_without_asking_the_model(small, work):
    work.put({"calc.py": FIXED})
    outcome = small().agent.run(TASK)
    assert (outcome.status, outcome.reason) == ("stopped", "The tests pass already.")


def test_javascript_with_windows_line_endings(trial, work):
    need(shutil.which("node"), "node")
    source = "export class Cart {\r\n\ttotal(a, b) {\r\n\t\treturn a - b\r\n\t}\r\n}\r\n"
    test = "import t from 'node:test'\nimport a from 'node:assert'\nimport {Cart} from './cart.mjs'\n"
    test += "t('adds', () => {\n  a.equal(new Cart().total(1, 2), 3)\n})\n"
    work.put({"cart.mjs": source, "cart.test.mjs": test})
    one = trial(code("total(a, b) {\n  return a + b\n}", "js"), workflow="guided", features=WHOLE_REPLIES)
    assert one.agent.run("Fix the failing test").status == "done"
    assert (work / "cart.mjs").read_bytes() == source.replace("a - b", "a + b").encode()
    assert "a.equal(new Cart().total(1, 2), 3)" in one.news(0)


def test_another_language_gets_its_short_file_whole(trial, work):
    work.put({"limit.pl": "my $limit = 1;\nprint $limit;\n", "check.sh": "grep -q 'limit = 2' limit.pl\n"})
    one = trial(code("my $limit = 2;\nprint $limit;", "perl"), workflow="guided")
    assert one.agent.run("Fix limit.pl so that `sh check.sh` passes.").status == "done"
    assert (work / "limit.pl").read_text() == "my $limit = 2;\nprint $limit;\n"


def test_a_new_function_and_a_new_file_are_reported_as_not_checked(small, work):
    work.put({"calc.py": FIXED})
    one = small(code("def cube(n):\n    return n**3\n\nprint(cube(2))"), code("print('hi')"))
    outcome = one.agent.run(f"Add a function cube(n) to calc.py. Test with `{PYTEST}`.")
    assert (work / "calc.py").read_text() == f"{FIXED}\n\ndef cube(n):\n    return n**3\n"
    assert outcome.status == "done" and "Not checked: no test shows" in outcome.answer
    (work / "test_calc.py").unlink()
    assert one.agent.run("Create hi.py, which prints hi.").answer == "Changed hi.py. Not checked: no tests were run."
    assert (work / "hi.py").read_text() == "print('hi')\n"


def test_questions_and_commands_go_to_the_free_loop(small, work):
    one = small("It adds.", "C", call("bash", command="touch done"), "Done.")
    assert one.agent.run("What does total() in calc.py do?").answer == "It adds."
    assert one.agent.run("Bitte eine leere Datei anlegen").status == "done"
    assert [bool(request.tools) for request in one.model.requests] == [True, False, True, True]
    assert (work / "done").exists()


@pytest.mark.parametrize(
    ("parameters", "options"), [(0, {}), (9e9, {}), (3e9, {"workflow": "free"}), (3e9, {"mode": "plan"})]
)
def test_who_is_not_guided(small, parameters, options):
    one = small("Hello.", parameters=parameters, max_steps=1, **options)
    one.agent.run(TASK)
    assert one.model.requests[0].tools


def test_a_larger_local_model_is_guided_once_it_stalls(small, work):
    one = small("I fixed it.", RIGHT, parameters=9e9)
    outcome = one.agent.run(TASK)
    assert outcome.status == "done" and outcome.answer.startswith("Changed calc.py.")
    assert (work / "calc.py").read_text() == FIXED


def test_a_no_ends_the_turn_and_a_no_with_a_reason_is_heard(small, work):
    asked = []
    one = small(
        RIGHT,
        RIGHT,
        code("def total(numbers):\n    return sum(numbers)"),
        **answers(asked, Answer("yes"), Answer("no"), Answer("yes"), Answer("no", "use sum")),
    )
    outcome = one.agent.run(TASK)
    assert (outcome.status, (work / "calc.py").read_text()) == ("refused", CALC)
    assert one.agent.run(TASK).status == "done"
    assert "use sum" in one.news() and "sum(numbers)" in (work / "calc.py").read_text()
    assert [question.call.name for question in asked] == ["bash", "edit", "bash", "edit", "edit"]


def test_with_nobody_to_approve_the_tests_nothing_runs(small):
    one = small(yes=False)
    assert (one.agent.run(TASK).status, calls(one)) == ("refused", [])


def test_guards_hold_for_what_is_read_and_what_is_written(small, work):
    one = small(RIGHT, deny=["Edit(calc.py)"])
    outcome = one.agent.run(TASK)
    assert outcome.status == "stopped" and "forbids" in outcome.answer
    one = small()
    one.agent.on("before_tool")(lambda action: Refusal("no") if action.effects.reads else None)
    assert one.agent.run(TASK).status == "stopped"
    assert (one.model.requests, (work / "calc.py").read_text()) == ([], CALC)


def test_a_secret_is_not_shown_and_stays_in_the_file(small, work):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    source = CALC.replace("    result = 0", f'    token = "{secret}"\n    result = 0')
    work.put({"calc.py": source})

    def fix(request):
        shown = request.messages[0].text
        assert secret not in shown
        return code(shown[shown.rindex("def total(numbers)") : shown.rindex("def double")].replace("[1:]", ""))

    assert small(fix).agent.run(TASK).status == "done"
    assert (work / "calc.py").read_text() == source.replace("[1:]", "")


def test_what_the_user_says_meanwhile_starts_the_tries_again(small):
    def interrupted(_):
        one.agent.note("Use sum.", by_user=True)
        return RIGHT

    one = small(interrupted, code("def total(numbers):\n    return sum(numbers)"))
    assert one.agent.run(TASK).status == "done"
    assert "Use sum." in one.news()


def test_the_next_message_goes_on_with_a_task_that_failed(small, work):
    one = small(WRONG, "A", RIGHT, guided_tries=1)
    assert one.agent.run(TASK).status == "stopped"
    assert one.agent.run("It skips the first number.").status == "done"
    assert (work / "calc.py").read_text() == FIXED


def test_a_candidate_does_not_write_to_ignored_files_of_the_workspace(small, work):
    work.put({".gitignore": "data/\n", "data/db": "kept"})
    one = small(code("def total(numbers):\n    open('data/db', 'w').close()"), guided_tries=1)
    assert (one.agent.run(TASK).status, (work / "data/db").read_text()) == ("stopped", "kept")


def test_a_test_file_that_may_not_be_read_is_not_quoted(small):
    one = small(RIGHT)
    one.agent.on("before_tool")(lambda action: Refusal("no") if "test_calc" in str(action.effects.reads) else None)
    assert one.agent.run(TASK).status == "done"
    assert "def test_total" not in one.news(0)


def test_what_a_stalled_model_broke_has_to_be_fixed_too(small):
    breaks = call("edit", path="calc.py", old_string="2 * number", new_string="3 * number")
    one = small(breaks, "Fixed.", RIGHT, "no idea", parameters=9e9, guided_tries=1)
    outcome = one.agent.run(TASK)
    assert outcome.status == "stopped" and outcome.answer.startswith("Changed calc.py.")


def test_a_test_is_changed_only_when_the_task_says_that_it_is_wrong(small, work):
    work.put({"calc.py": FIXED, "test_calc.py": TESTS.replace("== 6", "== 7")})
    one = small(code("def test_total():\n    assert total([1, 2, 3]) == 6"))
    assert one.agent.run(f"Fix test_calc.py: the code is right. `{PYTEST}`").changed == ("test_calc.py",)


def test_an_addition_is_not_done_until_it_is_there(small, work):
    one = small(RIGHT, code("def cube(n):\n    return n**3"))
    assert one.agent.run(f"Add cube(n) to calc.py and make sure the tests pass: `{PYTEST}`").steps == 2
    assert "def cube" in (work / "calc.py").read_text()


def test_markdown_with_fences_is_left_to_the_free_loop(small, work):
    work.put({"README.md": "A smal tool.\n```sh\nrun\n```\n"})
    one = small(call("edit", path="README.md", old_string="smal", new_string="small"), "Done.")
    assert one.agent.run("Fix the typo in README.md.").status == "done" and one.model.requests[0].tools


def test_a_command_that_changes_folder_is_approved_once_and_declining_it_skips_the_tests(small, work):
    asked = []
    task = f"Fix total in calc.py: `cd '{work.path}' && {PYTEST} -x` fails."
    assert small(RIGHT, **answers(asked)).agent.run(task).status == "done" and len(asked) == 2
    work.put({"calc.py": CALC})
    outcome = small(RIGHT, **answers([], Answer("no", "just fix it"))).agent.run(task)
    assert outcome.answer == "Changed calc.py. Not checked: no tests were run."


def start(cli, server, work, *replies):
    work.put({"calc.py": CALC, "test_calc.py": TESTS})
    lookalikes.llama_cpp(server, "scripted", parameters=3e9)
    return cli.start(*replies, task=TASK, flags=("--yes", "--set", "features.small_edits=false", "--output", "json"))


@pytest.mark.parametrize(
    "replies", [["(numbers):\n    return sum(numbers)\n```"], [failure(400, message="no prefill"), RIGHT]]
)
def test_llama_cpp_goes_on_from_the_start_of_the_function_if_it_can(cli, server, work, replies):
    assert cli.finish(start(cli, server, work, *replies)).returncode == 0
    assert server.requests[0]["messages"][-1] == {"role": "assistant", "content": "```python\ndef total"}


def test_the_command_reports_its_checks(cli, server, work):
    done = cli.finish(start(cli, server, work, RIGHT))
    assert done.returncode == 0, done.stderr
    checks = [(one["passed"], one["failing"], one["passing"]) for one in json.loads(done.stdout)["checks"]]
    assert checks == [(False, ["test_calc.py::test_total"], 1), (True, [], 2)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_or_a_kill_leaves_no_candidate(cli, server, work, number):
    waits = code(
        f"def total(numbers):\n    import time\n    open({str(work / 'running')!r}, 'w').close()\n    time.sleep(60)"
    )
    process = start(cli, server, work, waits)
    wait_for((work / "running").exists)
    process.send_signal(number)
    cli.finish(process)
    assert (work / "calc.py").read_text() == CALC
