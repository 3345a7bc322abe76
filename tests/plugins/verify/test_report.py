"""What pith says of a turn in the free loop, with real pytest. The model's replies are scripted."""

import json

import pytest

from pith import ModelInfo
from pith.testing import ScriptedModel, call
from support import lookalikes
from support.harness import PYTHON

PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"
TASK = f"Fix add() in calc.py. Test with `{PYTEST}`."
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n\ndef one():\n    return 1\n",
    "test_calc.py": "from calc import *\ndef test_add():\n    assert add(1, 2) == 3\n"
    "def test_one():\n    assert one() == 1\n",
}
TEST = call("bash", command=PYTEST)


def edit(old, new):
    return call("edit", path="calc.py", old_string=old, new_string=new)


FIX, USELESS, BREAK = edit("a - b", "a + b"), edit("a - b", "b - a"), edit("return 1", "return 2")


@pytest.fixture(autouse=True)
def quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def run(trial, work):
    work.put(FILES)

    def run(*steps, task=TASK, parameters=9e9, **options):
        model = ScriptedModel(*steps)
        model.info = ModelInfo("mid-sized", parameters=parameters and int(parameters))
        one = trial(model=model, **options)
        return one.agent.run(task), one.notices("report")

    return run


def test_a_fix_that_the_model_did_not_test_is_tested_by_pith(run):
    outcome, [report] = run(FIX, "Fixed.")
    assert (outcome.status, outcome.answer) == ("done", "Fixed.")
    assert report.startswith("Changed calc.py.") and report.endswith("passes (2 tests).")


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([], "asked for a change, and none was made"),
        ([call("bash", command="true > /dev/null; sleep 0")], "test_add fails"),
        ([USELESS], "test_calc.py::test_add fails"),
        ([FIX, TEST, edit("a + b", "a * b")], "test_add fails"),
        ([TEST, FIX, BREAK], "test_one fails"),
        ([USELESS, call("bash", command=f"{PYTEST} -k one")], "test_add fails"),
        ([USELESS, call("bash", command=f"{PYTEST} | tail -3")], "test_add fails"),
    ],
)
def test_a_claim_that_was_not_seen_is_not_presented(run, steps, reason):
    outcome, _ = run(*steps, "I fixed it, as verified by the tests.")
    assert outcome.status == "stopped" and reason in outcome.reason
    assert "fixed" not in outcome.answer


LOG = "12:00:01 worker 3 took a job from the queue\n" * 600


@pytest.mark.parametrize("task", [f"{LOG}\n{TASK}", f"Here:\n```\n{LOG}```\n{TASK}\n```\n{LOG}```", f"{TASK}\n{LOG}"])
def test_an_order_counts_before_or_after_a_long_paste(run, task):
    outcome, _ = run("That is all.", task=task)
    assert outcome.status == "stopped" and "none was made" in outcome.reason


def test_a_test_command_is_found_after_a_long_paste(run):
    outcome, _ = run(USELESS, "Fixed.", task=f"{LOG}\n{TASK}")
    assert outcome.status == "stopped" and "test_add fails" in outcome.reason


@pytest.mark.parametrize(("ending", "status"), [("It belongs in verse.py.", "stopped"), ("Is that verse.py?", "done")])
def test_a_description_of_stubs_asks_for_a_change_in_any_words(run, work, ending, status):
    work.put({"verse.py": "def verse(number):\n    pass\n"})
    description = "Each verse is a list of two lines, and the second line repeats the first. " * 3
    assert run("Here is a verse.", task=description + ending)[0].status == status


@pytest.mark.parametrize(
    ("task", "status"),
    [
        (f"Sums are a list of terms. Run the tests with `{PYTEST}`.", "stopped"),
        (f"Explain the line below. Run the tests with `{PYTEST}`.", "done"),
        (f"The README says to run `{PYTEST}`, which is a list of options.", "done"),
    ],
)
def test_an_order_to_run_the_tests_counts_in_any_sentence(run, task, status):
    assert run("That is all.", task=task)[0].status == status


def test_a_failing_test_that_reaches_the_file_through_another_counts(run, work):
    work.put(
        {
            "api.py": "from calc import add as plus\n",
            "test_calc.py": "",
            "test_api.py": "import api\ndef test_it():\n    assert api.plus(1, 2) == 3\n",
        }
    )
    assert run(USELESS, "Fixed.", task=f"Fix calc.py: `{PYTEST}` fails.")[0].status == "stopped"


@pytest.mark.parametrize("task", [TASK, f"Fix calc.py: its test fails under `{PYTEST}`."])
@pytest.mark.parametrize("first", [[], [TEST]])
def test_a_failure_that_has_nothing_to_do_with_the_task_does_not_count(run, work, first, task):
    work.put({"test_other.py": "def test_network():\n    assert 0\n"})
    outcome, [report] = run(*first, FIX, "Fixed.", task=task)
    assert outcome.status == "done" and "test_other.py::test_network" in report


@pytest.mark.parametrize(
    ("task", "steps"),
    [
        ("Why does test_add fail?", [TEST]),
        ("Run the tests.", [TEST]),
        ("How would you fix calc.py?", []),
        ("Make calc.py executable.", [call("bash", command="chmod +x calc.py")]),
        (
            "Write a failing test for add() in test_new.py.",
            [call("write", path="test_new.py", content="def test_add():\n    assert 0\n"), TEST],
        ),
    ],
)
def test_a_task_that_needs_no_passing_tests_ends_well(run, task, steps):
    assert run(*steps, "It subtracts.", task=task)[0].status == "done"


def test_a_claim_with_no_call_is_caught_whatever_the_task_said(run):
    outcome, _ = run("I've fixed it.", task="The export drops the last row")
    assert (outcome.status, outcome.answer) == ("stopped", "Nothing was changed.")


@pytest.mark.parametrize("parameters", [None, 70e9])
def test_a_large_or_unknown_model_is_left_alone(run, parameters):
    outcome, reports = run(USELESS, "Fixed.", parameters=parameters)
    assert (outcome.status, outcome.answer, reports) == ("done", "Fixed.", [])


def test_the_command_exits_3_and_lists_the_check(cli, server, work):
    work.put(FILES)
    lookalikes.llama_cpp(server, "scripted")
    done = cli.run(USELESS, "Fixed.", task=TASK, flags=("--yes", "--output", "json", "--set", "workflow=free"))
    result = json.loads(done.stdout)
    assert done.returncode == 3 and "Fixed" not in done.stdout
    assert result["checks"] == [
        {"command": PYTEST, "passed": False, "exit_code": 1, "passing": 1, "failing": ["test_calc.py::test_add"]}
    ]


def test_verify_is_listed_among_the_checks(cli, work):
    done = cli.run("Done.", flags=("--yes", "--output", "json", "--verify", "true"))
    assert [(one["command"], one["passed"]) for one in json.loads(done.stdout)["checks"]] == [("true", True)]


@pytest.mark.parametrize(
    ("task", "steps", "status"),
    [
        ("Run calc.py with python3.", [], "stopped"),  # pith's own read of the named file is no run
        ("Please install the dependencies", [call("read", path="calc.py")], "stopped"),
        ("Can you commit this?", [], "stopped"),
        ("Run ls.", [call("bash", command="ls")], "done"),
        ("Run the tests.", [TEST], "done"),
        ("Run me through calc.py.", [], "done"),
        ("Push notifications arrive late.", [], "done"),
        ("Run it twice, or once?", [], "done"),
        ("How do I run calc.py?", [], "done"),
    ],
)
def test_an_order_to_run_something_is_not_done_by_saying_so(run, task, steps, status):
    outcome, _ = run(*steps, "It ran successfully.", task=task)
    assert outcome.status == status
    assert ("none was run" in outcome.reason) == ("successfully" not in outcome.answer) == (status == "stopped")


@pytest.mark.parametrize(
    ("task", "steps", "status"),
    [
        ("Delete the file calc.py.", [call("rm", path="calc.py")], "stopped"),  # there is no such tool
        ("Could you copy calc.py to sums.py?", [], "stopped"),
        ("Make calc.py executable.", [call("read", path="calc.py")], "stopped"),
        ("Please create a new folder for the logs", [], "stopped"),
        ("Create a folder named logs.", [call("bash", command="mkdir logs")], "done"),  # though no file changes
        ("Make calc.py executable if it is a script.", [], "done"),
        ("How do I make calc.py executable?", [], "done"),
        ("Make a list of the folders.", [], "done"),
    ],
)
def test_an_order_about_files_or_folders_is_not_done_by_saying_so(run, task, steps, status):
    outcome, _ = run(*steps, "That went successfully.", task=task)
    assert outcome.status == status
    assert ("none was made" in outcome.reason) == ("successfully" not in outcome.answer) == (status == "stopped")
