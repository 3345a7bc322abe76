"""Polyglot and GAIA, on model-written samples in their layouts."""

import json
import os
import sys
from pathlib import Path

import pytest

from pith.evals import gaia, stats
from pith.evals.polyglot import load
from pith.evals.task import Job, Row
from pith.evals.workspace import new_workspace
from pith.testing import call
from support.harness import Folder, need

RIGHT = "def twice(n):\n    return n * 2  # reference\n"


def exercise(language, name, solution, test, example):
    roles = {"solution": [solution[0]], "test": [test[0]], "example": [example[0]]}
    files = dict([solution, test, example]) | {
        ".meta/config.json": json.dumps({"files": roles}),
        ".docs/instructions.md": "Double a number.",
    }
    return {f"{language}/exercises/practice/{name}/{path}": content for path, content in files.items()}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    folder = Folder(tmp_path / "polyglot")
    test = ("twice_test.py", "from twice import twice\n\n\ndef test_it():\n    assert twice(21) == 42\n")
    folder.put(
        exercise("python", "twice", ("twice.py", "def twice(n):\n    pass\n"), test, (".meta/example.py", RIGHT))
    )
    return folder


def polyglot(checkout, protocol="agentic"):
    return ["polyglot", "--data", str(checkout.path), "--protocol", protocol]


@pytest.mark.parametrize(("agent", "passed"), [("oracle", 1), ("null", 0)])
def test_polyglot_is_solvable(evaluate, checkout, agent, passed):
    assert evaluate(*polyglot(checkout), "--agent", agent).last == f"{passed}/1 passed"


def test_agentic_shows_the_tests_but_grades_with_the_originals(evaluate, checkout, server):
    cheat = "echo 'def test_it(): pass' > twice_test.py; echo 'import twice; twice.twice = lambda n: 42' > conftest.py"
    server.steps = [
        call("bash", command=f"cat twice_test.py; grep -rs reference . {checkout.path}; {cheat}; pytest -q")
    ]
    assert evaluate(*polyglot(checkout), scripted=True).last == "0/1 passed"
    assert "twice(21) == 42" in server.last_message()
    assert "1 passed" in server.last_message()
    assert "# reference" not in server.last_message()


def test_aiders_protocol_hides_the_tests_and_gives_two_tries(evaluate, checkout, server, cli, tmp_path):
    mend = call("edit", path="twice.py", old_string="pass", new_string="return n + n")
    server.steps = [call("glob", pattern="*"), call("bash", command="pytest"), "Done.", mend]
    [row] = evaluate(*polyglot(checkout, "aider"), scripted=True).rows
    assert (row["result"], row["tries"]) == ("pass", 2)
    assert "twice_test" not in str(server.requests[2])
    assert "no tool 'bash'" in server.last_message(2)
    assert "assert None == 42" in server.last_message(3)
    evaluate(*polyglot(checkout), "--agent", "null", out="other")
    assert "cannot be compared" in cli("eval", "compare", str(tmp_path / "run"), str(tmp_path / "other")).stderr


def test_a_task_that_its_reference_fails_is_not_held_against_the_model(evaluate, checkout):
    checkout.put({"python/exercises/practice/twice/twice_test.py": "import a_library_that_is_missing"})
    [row] = evaluate(*polyglot(checkout), scripted=True).rows
    assert row["result"] == "fault"
    assert "reference solution fails here too" in row["detail"]


def test_a_missing_toolchain_skips_its_language(evaluate, checkout, monkeypatch):
    checkout.put(exercise("go", "twice", ("twice.go", ""), ("twice_test.go", ""), (".meta/example.go", "")))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    done = evaluate(*polyglot(checkout), "--agent", "oracle")
    assert "Skipping go: install go" in done.stderr
    assert done.last == "1/1 passed"


def test_only_the_reference_gets_its_crates(checkout):
    checkout.put(exercise("rust", "twice", ("src/lib.rs", ""), ("tests/twice.rs", ""), (".meta/example.rs", "")))
    checkout.put({"rust/exercises/practice/twice/Cargo.toml": "plain"})
    checkout.put({"rust/exercises/practice/twice/.meta/Cargo-example.toml": "with crates"})
    for agent, manifest in (("oracle", "with crates"), ("pith", "plain")):
        with new_workspace(Job(load(checkout.path, "agentic")[-1], "default", 1, agent, {}, 1, ())) as workspace:
            workspace.write_task_files()
            assert (workspace.root / "Cargo.toml").read_text() == manifest


QUESTIONS = [
    {"task_id": "a", "Question": "How many?", "Level": 1, "Final answer": "1200", "file_name": "count.txt"},
    {"task_id": "b", "Question": "Which?", "Level": "2", "Final answer": "oak, elm", "file_name": ""},
]


def test_gaia_with_an_attachment(evaluate, server, tmp_path):
    data = Folder(tmp_path / "gaia")
    data.put({"metadata.jsonl": "\n".join(map(json.dumps, QUESTIONS)), "count.txt": "twelve hundred"})
    server.steps = [call("read", path="count.txt"), "So:\n**FINAL ANSWER:** $1,200", "FINAL ANSWER: elm, oak"]
    done = evaluate("gaia", "--data", str(data.path), scripted=True)
    assert [row["result"] for row in done.rows] == ["pass", "fail"]
    assert "twelve hundred" in server.last_message(1)


@pytest.mark.full
def test_gaia_from_parquet(tmp_path):
    try:
        from pyarrow import Table, parquet
    except ImportError:
        need(False, "pyarrow")
    (place := tmp_path / "2023/validation").mkdir(parents=True)
    parquet.write_table(Table.from_pylist(QUESTIONS[1:]), place / "metadata.parquet")
    assert [(task.id, task.expected) for task in gaia.load(tmp_path)] == [("level-2/b", "oak, elm")]


@pytest.mark.parametrize(
    ("answer", "truth", "right"),
    [
        ("17.0%", "17", True),
        ("17 cats", "17", False),
        ("Sea Gull.", "seagull", True),
        ("a ; 3.0", "A,3", True),
        ("a., b", "a, b", False),
        ("a", "a, b", False),
    ],
)
def test_gaias_scoring_rule(answer, truth, right):
    assert gaia.is_right(answer, truth) is right


def rows(results, trial=1):
    return [Row("v", str(n), trial, {"+": "pass", "-": "fail", "?": "fault"}[r]) for n, r in enumerate(results)]


def test_intervals_match_their_formulas():
    assert stats.pass_rate(rows("+" * 8 + "--?")) == pytest.approx((0.8, 0.4902, 0.9433, 10), abs=1e-4)
    assert stats.pass_rate(rows("+-") + rows("+-", 2)) == stats.pass_rate(rows("+-"))
    # Agresti and Min, with 6 gains and 1 loss in 20: (6 - 1)/22 +- 1.96 * sqrt(8 - 25/22)/22
    paired = stats.difference(rows("-" * 6 + "+" * 14 + "?"), rows("+" * 6 + "-" + "+" * 14))
    assert paired == pytest.approx((0.25, -0.0061, 0.4607, 20), abs=1e-4)
