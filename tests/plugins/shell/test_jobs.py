import asyncio
import fcntl
import signal

import pytest

from pith import CommandError, events
from pith.plugins.shell import jobs
from pith.plugins.shell.jobs import job as job_module
from pith.plugins.verify.summary import Checked
from pith.testing import call
from support.harness import PYTHON, Folder, wait_for
from support.sites import User

# Holds a lock for as long as it lives, which shows its life from outside any sandbox.
HOLDER = (
    f"{PYTHON} -c \"import fcntl, time; f = open('lock', 'w'); fcntl.flock(f, fcntl.LOCK_EX); "
    "print('holding'); time.sleep(600)\""
)


def held(work):
    with open(work / "lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def start(command):
    return call("bash", command=command, background=True)


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(jobs, "STARTUP_SECONDS", 0)


def test_a_job_is_started_awaited_read_and_stopped(trial, work):
    t = trial()
    t.run(start(HOLDER), call("job", id=1, action="wait", pattern="HOLD.NG"), call("job", id=1))
    assert held(work)
    t.run(call("job", id=1, action="stop"))
    assert not held(work)
    assert [result.text for result in t.results[1:]] == [
        "holding\n[job 1 is running; the pattern appeared]",
        "(no new output)\n[job 1 is running]",
        "(no new output)\n[job 1 was stopped]",
    ]
    assert not t.notices("jobs")


def test_the_model_is_told_once_when_a_job_ends(trial):
    t = trial()

    @t.agent.tool(read_only=True)
    async def idle() -> str:
        """Wait."""
        while not t.notices("jobs"):
            await asyncio.sleep(0.01)
        return "idled"

    t.run(start("sleep 0.1; echo last words; exit 3"), call("idle"), call("job"))
    assert "Background job 1 ended with exit code 3" in t.news(2)
    assert t.results[-1].text == "last words\n[job 1 ended with exit code 3]"
    assert "Background job" not in t.news(3)


def test_an_end_that_was_waited_for_is_not_told_again(trial):
    t = trial()
    t.run(start("sleep 0.1"), call("job", action="wait"))
    assert "[job 1 ended with exit code 0]" in t.news()
    assert "Background job" not in t.news()


def test_a_command_that_fails_at_once_says_so_at_once(trial, monkeypatch):
    monkeypatch.setattr(jobs, "STARTUP_SECONDS", 30)
    t = trial()
    t.run(start("no-such-program"))
    assert t.results[0].status == "error"
    assert "command not found\n[job 1 ended with exit code 127]" in t.results[0].text


def test_a_job_lives_while_its_own_background_child_does(trial, work):
    t = trial()
    t.run(start(f"{HOLDER} &"), call("job", pattern="holding"), call("job", action="wait", timeout=0.3))
    assert "[job 1 is running" in t.results[-1].text
    t.run(call("job", action="stop"))
    wait_for(lambda: not held(work))


def test_a_wait_that_fails_says_why(trial):
    t = trial()
    waits = [call("job", pattern="ready ("), call("job", pattern="ready", timeout=0.1)]
    t.run(start("echo 'ready (ok)'; sleep 600"), *waits, call("job", id=7))
    assert "the pattern appeared" in t.results[1].text
    assert "did not appear in 0.1 s, but it is in output that you read earlier" in t.results[2].text
    assert t.results[3].text.startswith("There is no job 7.\njob 1 is running: echo")


def test_a_pattern_that_would_take_for_ever_is_given_up(trial):
    t = trial()
    t.run(start(f"echo {'a' * 80}b; sleep 600"), call("job", pattern="^(a|aa)+$"))
    assert "takes too long" in t.results[1].text


def test_a_flood_is_bounded_and_its_end_is_kept(trial, monkeypatch):
    monkeypatch.setattr(job_module, "MOST_UNREAD", 100_000)
    t = trial(output_limit=2000)
    t.run(start("seq 1 300000"), call("job", action="wait"))
    text = t.results[1].text
    assert len(text) <= 2000
    assert "characters of older output were dropped" in text
    assert "\n300000\n[job 1 ended" in text


def test_a_secret_is_masked_though_a_read_falls_inside_it(trial):
    agent = trial().agent
    agent.filter.add(lambda text: text.replace("hunter2-4417", "[masked]"))
    log = job_module.Log(agent)
    log.add("the key is hunter2")
    first = log.take(ended=False)
    log.add("-4417\n")
    assert first + log.take(ended=False) == "the key is [masked]"


def test_a_job_needs_the_approval_of_any_command(trial, work):
    user = User("no")
    t = trial(yes=False, on_question=user)
    t.run(start("touch made"))
    assert "touch made" in user.questions[0].detail
    assert t.results[0].status == "denied"
    assert work.files() == {}


def test_jobs_end_with_the_session_and_a_resumed_model_is_told(trial, work):
    t = trial()
    t.run(start(HOLDER), call("job", pattern="holding"))
    t.agent.close()
    assert not held(work)
    again = trial(resume="latest")
    again.run(start("true"))
    assert "resumed have ended" in again.news(0)
    assert "job 2" in again.results[0].text


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_jobs_do_not_outlive_a_pith_that_is_ended(cli, server, work, ending):
    process = cli.start(start(HOLDER), call("job", pattern="holding"), call("job", action="wait", timeout=200))
    wait_for(lambda: len(server.requests) == 3)
    assert held(work)
    process.send_signal(ending)
    wait_for(lambda: not held(work), 10)


def test_keep_running_leaves_a_job_alive(cli, work):
    command = "for _ in {1..3000}; do [ -e go ] && break; sleep 0.02; done; echo chatter; touch lived"
    assert cli.run(start(command), flags=("--yes", "--set", "keep_running=true")).returncode == 0
    work.put({"go": ""})
    wait_for((work / "lived").exists)


def test_without_the_feature_bash_says_what_to_do(trial):
    t = trial(features={"jobs": False})
    t.run(start("true"))
    assert "switched off" in t.results[0].text


def send_to_background_at(t, words):
    def listen(event):
        if isinstance(event, events.CallOutput) and words in event.text:
            t.agent.state(jobs.Jobs).send_to_background()

    t.agent.listen(listen)


def test_a_command_sent_to_the_background_outlives_its_timeout_and_loses_no_output(trial, work):
    t = trial()
    send_to_background_at(t, "first")
    command = "echo first; until [ -e go ]; do sleep 0.02; done; echo second"
    t.run(
        call("bash", command=command, timeout=1),
        call("bash", command="sleep 1.1; touch go"),
        call("job", id=1, action="wait"),
    )
    sent, _, ended = t.results
    assert sent.text.startswith("first\n[job 1 is running; the user sent it to the background.")
    assert ended.text == "second\n[job 1 ended with exit code 0]"
    assert (sent.details, ended.details) == ({"running": True, "job": 1}, {"running": False})
    assert [state.value for state in t.seen(events.State) if state.key == "jobs"] == [1, 0]


def test_tests_sent_to_the_background_have_not_passed(trial, work):
    work.put({"test_slow.py": "import time\nprint('begun', flush=True)\ntime.sleep(600)\n"})
    t = trial()
    send_to_background_at(t, "begun")
    t.run(call("bash", command=f"{PYTHON} -m unittest test_slow"))
    assert t.results[0].details["running"]
    assert not t.seen(Checked)


def test_the_user_lists_reads_and_stops_jobs_and_takes_no_output_from_the_model(trial, work):
    t = trial()

    def slash(line):
        return t.agent._runner.run(t.agent.run_command(line))

    t.run(start(HOLDER))
    assert slash("/jobs").startswith("job 1 is running: ")
    wait_for(lambda: t.agent._runner.run(asyncio.sleep(0.02)) or slash("/jobs 1").endswith("\nholding"))
    for wrong, message in (("/jobs 2", "There is no job 2"), ("/jobs stop", "/jobs stop N")):
        with pytest.raises(CommandError, match=message):
            slash(wrong)
    assert slash("/jobs stop 1").startswith("job 1 was stopped")
    assert not held(work)
    t.run(call("job", id=1))
    assert "The user stopped background job 1" in t.news(-2)
    assert t.results[-1].text == "holding\n[job 1 was stopped]"
    assert slash("/jobs 1").endswith("\nholding")


def test_a_repository_that_is_added_while_a_job_runs_is_not_reported_as_tampered_with(trial, home):
    other = Folder(home / "other")
    other.commit({"a": ""})
    other.put({".git/hooks/pre-commit": "true\n"})
    t = trial()
    t.run(start("sleep 600"))
    t.agent._runner.run(t.agent.run_command(f"/add-dir {other.path}"))
    t.run(call("bash", command="touch b"))
    assert not t.agent.records("sandbox.tampered", list[str])
