"""Each run is narrowed to one task with `-k`, since a whole suite takes minutes."""

import json

from manual.pages import fill, runs

from pith.testing import call

ONE_DRILL = "-k create-note"


def narrowed(line, more=ONE_DRILL):
    return f"{line.partition('#')[0]} {more}"


def solve(body):
    return "Done." if body["messages"][-1]["role"] == "tool" else call("write", path="note.txt", content="ready")


def trials(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()[1:]]


@runs(line="eval SUITE --split test")
def test_the_command_behind_the_measured_figures(reader, server, work, line):
    server.rest = solve
    reader.sh(narrowed(fill(line.strip(), SUITE="drills", N=1, URL=server.url), f"{ONE_DRILL} --out run"))
    assert [trial["result"] for trial in trials(work / "run")] == ["pass"]


@runs(line="eval drills --split test")
def test_the_command_behind_the_free_loops_figures(reader, server, work, line):
    server.rest = solve
    reader.sh(narrowed(line.strip(), f"{ONE_DRILL} --out run"))
    assert [(t["variant"], t["result"]) for t in trials(work / "run")] == [("default", "pass"), ("without-all", "pass")]
    assert {(request["max_tokens"], request["temperature"]) for request in server.requests} == {(200, 0)}


@runs(line="eval SUITE --split dev")
def test_the_command_behind_the_ablation(reader, server, work, line):
    server.rest = lambda body: (
        "Done." if body["messages"][-1]["role"] == "tool" else call("bash", command="echo hello > hello.txt")
    )
    reader.sh(narrowed(fill(line.strip(), SUITE="drills", NAMES="lint", URL=server.url), "-k create-hello --out run"))
    assert [(t["variant"], t["result"]) for t in trials(work / "run")] == [
        ("default", "pass"),
        ("without-lint", "pass"),
    ]


@runs(block="eval humanevalfix")
def test_pith_is_compared_with_a_baseline(reader, server, work, block):
    problem = {
        "task_id": "Python/0",
        "prompt": "def twice(n):\n",
        "buggy_solution": "    return n * 3\n",
        "canonical_solution": "    return n * 2\n",
        "test": "def check(twice):\n    assert twice(21) == 42\n\ncheck(twice)",
    }
    work.put({"copy/python/data/humanevalpack.jsonl": json.dumps(problem)})
    *both, compare = block.splitlines()
    with_pith, with_retry = (narrowed(line, "--data copy") for line in both)
    reader.sh(with_pith, call("edit", path="twice.py", old_string="3", new_string="2"))
    reader.sh(with_retry, "```python\ndef twice(n):\n    return n + n\n```")
    assert [trials(work / run)[0]["result"] for run in ("with-pith", "with-retry")] == ["pass", "pass"]
    assert "with-retry" in reader.sh(compare).stdout
