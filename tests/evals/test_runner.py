import shlex
import threading

import pytest

from pith.agent import loader
from pith.evals import drills
from pith.testing import call
from support import lookalikes
from support.harness import PYTHON, wait_for
from support.server import Raw, Server, chunk, document, failure

HELLO = ["drills", "-k", "create-hello"]
AS_TEXT = '<tool_call>{"name": "write", "arguments": {"path": "hello.txt", "content": "hello"}}</tool_call>'


def first_step(reply):
    return lambda body: "done" if any(m["role"] == "assistant" for m in body["messages"]) else reply


@pytest.mark.parametrize(("agent", "passed"), [("oracle", 60), ("null", 0)])
def test_the_drills_are_solvable(evaluate, agent, passed):
    assert evaluate("drills", "--agent", agent).last == f"{passed}/60 passed"


def test_a_third_of_the_drills_is_kept_for_testing():
    dev, test = ({task.id for task in drills.load(split)} for split in ("dev", "test"))
    assert (len(dev), len(test), dev & test) == (40, 20, set())


def test_a_run_keeps_its_settings_journal_and_report(evaluate, server, tmp_path, monkeypatch):
    monkeypatch.setenv("PITH_API_KEY", "made-up-key-4417")
    server.rest = first_step(AS_TEXT)
    done = evaluate(*HELLO, "--trials", "2", scripted=True)
    assert done.last == "2/2 passed"
    row = done.rows[0]
    assert (row["steps"], row["fired"]["repair"], row["settings"]["network"]) == (2, 1, False)
    [journal] = (tmp_path / "run" / row["journal"]).iterdir()
    assert "hello.txt" in journal.read_text()
    report = (tmp_path / "run/report.html").read_text()
    assert "<svg" in report
    assert "repair" in report
    assert "src=" not in report
    assert not any(b"key-4417" in path.read_bytes() for path in (tmp_path / "run").rglob("*.*"))


def test_ablation_shows_which_mechanism_earns_the_pass(evaluate, server):
    server.rest = first_step(AS_TEXT)
    done = evaluate(*HELLO, "--ablate", scripted=True)
    assert len(done.rows) > 10
    small_only = {f"without-{one.name}" for one in loader.builtin() if list(one.plugin.profiles) == ["small"]}
    assert {"without-named_files"} < small_only <= {row["variant"] for row in done.rows}
    assert {row["variant"] for row in done.rows if row["result"] != "pass"} == {"without-repair", "without-all"}
    assert "-100 (" in next(line for line in done.stdout.split("\n") if line.startswith("without-repair"))
    assert done.last == "1/1 passed"


def test_ablating_a_mechanism_that_is_off_says_how_to_switch_it_on(evaluate, server):
    server.rest = first_step(AS_TEXT)
    cure = "--set features.likely_edits=true"
    assert cure in evaluate(*HELLO, "--ablate", "likely_edits", scripted=True).stderr
    done = evaluate(*HELLO, "--ablate", "likely_edits", *cure.split(), scripted=True, out="on")
    assert cure not in done.stderr
    on = {row["variant"]: row["settings"]["features"]["likely_edits"] for row in done.rows}
    assert on == {"default": True, "without-likely_edits": False}


def test_a_servers_fault_is_counted_apart_and_tried_again(evaluate, server):
    server.steps = [failure(401, "no")]
    server.rest = first_step(AS_TEXT)
    done = evaluate(*HELLO, scripted=True)
    assert (done.returncode, done.last) == (1, "0/0 passed, and 1 not counted for a fault outside the model")
    assert evaluate(*HELLO, scripted=True).last == "1/1 passed"


@pytest.mark.parametrize(
    ("limit", "said"), [(["--max-steps", "2"], "limit of 2 steps"), (["--seconds", "3"], "Out of time")]
)
def test_limits_end_a_task_as_a_failure(evaluate, server, limit, said):
    server.rest = call("bash", command="sleep 60" if "--seconds" in limit else "date")
    [row] = evaluate(*HELLO, *limit, scripted=True).rows
    assert row["result"] == "fail"
    assert said in row["detail"]


def test_the_next_task_starts_only_when_llama_cpp_has_dropped_the_one_that_ran_out_of_time(evaluate, server):
    lookalikes.llama_cpp(server)
    busy, polls_left = [True, True, True, False], []
    other = {"id_task": 1, "is_processing": True}
    server.routes["/slots"] = lambda _: document([other, {"id_task": 2, "is_processing": busy.pop(0)}])
    server.steps = [call("bash", command="sleep 60"), lambda _: polls_left.append(len(busy)) or "done"]
    first, _ = evaluate(*HELLO, "--trials", "2", "-j", "1", "--seconds", "3", "--base-url", server.url).rows
    assert "Out of time" in first["detail"]
    assert polls_left == [0]


def test_a_killed_run_resumes_without_repeating_a_task(cli, server, state):
    stuck, over = threading.Event(), threading.Event()

    def hang():
        stuck.set()
        over.wait(60)
        yield chunk({})

    server.steps = ["no", Raw(hang())]
    words = ["eval", *HELLO, "-k", "create-note", "--model", "scripted", "--base-url", server.url, "--profile", "large"]
    process = cli.spawn(*words)
    wait_for(stuck.is_set, 120)
    process.kill()
    process.wait()
    over.set()
    [results] = state.path.glob("evals/*/results.jsonl")
    with results.open("a") as file:
        file.write('{"variant":"def')
    assert cli(*words).stdout.endswith("0/2 passed\n")
    assert ["hello.txt" in str(request["messages"][1]) for request in server.requests] == [True, False, False]


def test_tasks_are_shared_among_servers(evaluate, server):
    other = Server()
    try:
        evaluate(*HELLO, "-k", "create-note", "--server", server.url, "--server", other.url, scripted=True)
    finally:
        other.close()
    assert len(server.requests) == len(other.requests) == 1


def test_solutions_are_out_of_reach_and_a_check_cannot_be_cut_short(evaluate, server):
    solutions = drills.FOLDER / "one-file.toml"
    server.steps = [
        call("read", path=str(solutions)),
        call("bash", command=f"cat {solutions}; echo 'import os; os._exit(0)' > calc.py; echo tried"),
    ]
    assert evaluate("drills", "-k", "wrong-operator", scripted=True).last == "0/1 passed"
    assert "tried\n" in server.last_message()
    assert "return a + b" not in str(server.requests)


def test_another_agent_and_a_comparison(evaluate, cli, tmp_path):
    program = "import sys; 'hello.txt' in sys.argv[1] and open('hello.txt', 'w').write('hello')"
    both = [*HELLO, "-k", "create-note"]
    assert evaluate(*both, "--agent", f"{PYTHON} -c {shlex.quote(program)} {{task}}", out="a").last == "1/2 passed"
    evaluate(*both, "--agent", "oracle", out="b")
    compared = cli("eval", "compare", str(tmp_path / "a"), str(tmp_path / "b")).stdout
    assert "+50 (" in compared
    assert compared.endswith("Better in B: one-call/create-note\n")
    assert "another agent" in evaluate(*both, "--agent", "null", out="a").stderr
    assert evaluate(*HELLO, "--agent", "nonesuch-agent", out="c").rows[0]["result"] == "fault"


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["polyglot"], "--data"),
        (["gaia", "--data", "."], "metadata.jsonl"),
        (["drills", "-k", "nonesuch"], "one-call/"),
        (["drills", "--agent", "null", "--ablate"], "cannot go with"),
        (["compare", "a", "b"], "no results"),
    ],
)
def test_bad_input_names_the_cure(cli, words, cure):
    done = cli("eval", *words)
    assert done.returncode == 2
    assert cure in done.stderr
