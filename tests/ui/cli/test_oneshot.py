import json
import signal
import subprocess

import pytest

from pith import Reply
from pith.testing import call
from support.harness import wait_for
from support.server import failure, prompt_bytes


def test_stdout_is_the_answer_alone(cli):
    done = cli.run(Reply("Looking.", "Hm.", call("bash", command="echo \x1b[2J").calls), "All well.")
    assert (done.returncode, done.stdout) == (0, "All well.\n")
    assert "Looking.\n> bash echo \\x1b[2J\n" in done.stderr


def test_changes_are_refused_without_yes_and_the_run_goes_on(cli, work):
    done = cli.run(call("write", path="a", content="x"), call("bash", command="touch b"), "Could not.", flags=[])
    assert (done.returncode, done.stdout, work.files()) == (4, "Could not.\n", {})
    assert "--yes" in done.stderr


@pytest.mark.parametrize(
    ("steps", "code", "wanted"),
    [
        ([call("write", path="d/a", content="x")], 0, {"status": "done", "answer": "done", "changed": ["d/a"]}),
        ([call("glob", pattern=str(n)) for n in range(5)], 3, {"status": "stopped", "steps": 3}),
        ([failure(401, "no")], 1, {"status": "error", "steps": 0}),
    ],
)
def test_json_output_and_exit_codes(cli, steps, code, wanted):
    done = cli.run(*steps, flags=["--yes", "--output", "json", "--max-steps", "3"])
    result = json.loads(done.stdout)
    assert done.returncode == code
    assert wanted.items() <= result.items()
    assert " ".join(result) == "status answer reason session steps usage cost changed checks refused"
    assert result["usage"]["output"] == 10 * result["steps"]


def test_stream_json_has_a_version_and_ends_with_the_outcome(cli):
    done = cli.run(call("bash", command="echo hi"), flags=["--yes", "--output", "stream-json"])
    first, *rest, last = map(json.loads, done.stdout.splitlines())
    assert first == {"type": "stream", "version": 1}
    assert {"call_started", "call_output", "call_finished", "text_delta"} <= {event["type"] for event in rest}
    assert last["outcome"]["answer"] == "done"


def test_piped_input_joins_the_task(cli, server):
    cli.finish(cli.start(task="Explain.", stdin=subprocess.PIPE), "Trace é\n")
    assert server.last_message().startswith("Explain.\n\nTrace é")


@pytest.mark.parametrize("words", [["-p"], ["-p", "x", "--max-steps", "0"], ["-p", "x", "--set", "y"], ["--nonesuch"]])
def test_bad_usage_exits_2(cli, words):
    done = cli(*words)
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_interrupts_and_the_session_goes_on(cli, server, work, number):
    slow = call("bash", command="echo so-far; touch began; sleep 60")
    process = cli.start(slow, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    wait_for((work / "began").exists)
    process.send_signal(number)
    assert cli.finish(process).returncode == 130
    cli.run(flags=["--continue"])
    assert server.requests[-1]["messages"][3]["content"].startswith("so-far\n[Interrupted")


def test_the_small_profiles_first_request_is_small(cli, server):
    cli.run(flags=["--profile", "small"])
    assert prompt_bytes(server.requests[0]) <= 3600


def test_the_window_bounds_a_result(cli, server, work):
    work.put({"big.txt": "a line of text\n" * 5000})
    cli.run(call("read", path="big.txt"), flags=["--context-window", "4096"])
    assert prompt_bytes(server.requests[-1]) // 4 < 2048
    assert "offset=" in server.last_message()
