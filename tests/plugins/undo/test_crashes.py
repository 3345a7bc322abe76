"""The real command, killed, starved of disk, or cut off from its terminal."""

import json
import os
import pty
import resource
import select
import subprocess
import sys
import time

import pytest

from pith.host.files import atomic
from pith.testing import call, together
from support.harness import wait_for

RESUME = ("--yes", "--continue")
LONG = together(
    call("bash", command="echo 2 > a; rm b; echo once >> log; sleep 60"), call("bash", command="touch never")
)
DIE_BEFORE_THE_SWAP = """
import os

def setup(agent, replace=os.replace):
    os.replace = lambda old, new: os.kill(os.getpid(), 9) if str(new).endswith("/a") else replace(old, new)
"""


def kill_in_a_command(cli, work):
    work.put({"a": "1\n", "b": "1\n"})
    process = cli.start(call("write", path="first", content="x"), LONG, task="Mark 4417.")
    wait_for(lambda: work.files().get("log"))
    time.sleep(0.03)  # past a tick of the clock that dates files
    process.kill()
    process.wait()


def assert_resumes(cli, server, work):
    resumed = cli.run(flags=RESUME)
    assert resumed.returncode == 0
    sent = json.dumps(server.requests[-1])
    assert "Mark 4417." in sent
    assert "Nothing was done" in sent
    assert (work.files()["log"], "never" in work.files()) == (b"once\n", False)
    return resumed.stderr, sent


def test_after_a_kill_each_open_call_is_reported_and_the_turn_can_be_undone(cli, server, work):
    kill_in_a_command(cli, work)
    said, sent = assert_resumes(cli, server, work)
    assert "may have run" in said
    assert "never started" in said
    assert "may have done all, part or none" in sent
    assert cli("undo").returncode == 0
    assert work.files() == {"a": b"1\n", "b": b"1\n"}


def test_what_the_user_saves_after_a_kill_is_not_taken_for_the_commands(cli, work, state):
    kill_in_a_command(cli, work)
    wait_for(lambda: "killed" in next(state.path.glob("checkpoints/*/turns/*")).read_text())
    work.put({"a": "mine\n", "later": "mine\n"})
    assert "may have changed after pith was killed" in cli("undo").stdout
    assert work.files() == {"a": b"mine\n", "b": b"1\n", "later": b"mine\n"}


def test_a_running_turn_can_be_neither_joined_nor_undone(cli, work):
    process = cli.start(call("bash", command="touch a; sleep 60"))
    wait_for((work / "a").exists)
    assert "another pith is using it" in cli.run(flags=RESUME).stderr
    assert "still changing files" in cli("undo").stderr
    assert cli.run(call("bash", command="touch b")).returncode == 0
    assert process.poll() is None
    assert work.files().keys() == {"a", "b"}


@pytest.mark.parametrize("words", [["-p"], []], ids=["one-shot", "interactive"])
def test_a_closed_terminal_ends_pith_and_the_session_resumes(cli, server, work, words, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    work.put({"a": "1\n", "b": "1\n"})
    server.steps = [LONG]
    window, terminal = pty.openpty()
    words = [*words, "Mark 4417.", "--yes", "--model", "scripted", "--base-url", server.url]
    process = cli.spawn(*words, stdin=terminal, stdout=terminal, stderr=terminal, preexec_fn=lambda: os.login_tty(0))
    os.close(terminal)

    def in_the_command():
        if select.select([window], [], [], 0)[0]:
            os.read(window, 65536)
        return work.files().get("log")

    wait_for(in_the_command)
    time.sleep(0.03)
    os.close(window)
    process.wait(20)
    assert_resumes(cli, server, work)
    cli("undo")
    assert work.files() == {"a": b"1\n", "b": b"1\n"}


def test_whichever_write_fails_nothing_is_replayed_and_the_error_says_what_happened(trial, work):
    """The limit on a file's size stands in for a full disk. It is moved through a whole step of the journal."""
    session, endings = trial(), set()
    session.run(call("bash", command="echo begun >> log"), task="Mark 4417.")
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(0, 1300, 65):
        resource.setrlimit(resource.RLIMIT_FSIZE, (session.agent.journal.path.stat().st_size + room, unlimited[1]))
        try:
            outcome = session.run(call("bash", command=f"echo room{room}. >> log"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        ran = (work / "log").read_text().count(f"room{room}.")
        if "was not run" in outcome.reason or "ran, but" in outcome.reason:
            endings.add(ran)
            assert ran == ("ran, but" in outcome.reason)
        session.agent.close()
        session = trial(resume="latest")
        assert session.run().status == "done"
        history = str(session.model.requests[-1].messages)
        assert "Mark 4417." in history
        assert (work / "log").read_text().count(f"room{room}.") == ran <= history.count(f"room{room}.")
    assert endings == {0, 1}


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs files without a name")
@pytest.mark.parametrize("before", [{}, {"a": b"old"}])
def test_a_kill_in_a_write_leaves_no_trace(work, before):
    work.put(before)
    program = (
        "import os, pathlib; from pith.host.files import atomic; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "atomic.write(pathlib.Path('a'), b'new')"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=work.path).returncode == -9
    assert work.files() == before


@pytest.mark.parametrize("lacking", ["O_TMPFILE", "link"])
def test_a_write_works_without_unnamed_files(work, monkeypatch, lacking):
    if lacking == "link":
        monkeypatch.setattr(os, "link", lambda *_, **__: os.stat(work / "no proc"))
    else:
        monkeypatch.delattr(os, lacking, raising=False)
    atomic.write(work / "a", b"old")
    atomic.write(work / "a", b"new")
    assert work.files() == {"a": b"new"}


def test_a_temporary_file_that_a_kill_left_is_removed_on_resume(cli, work, state):
    work.put({"a": "old"})
    state.put({"plugins/die.py": DIE_BEFORE_THE_SWAP})
    assert cli.run(call("edit", path="a", old_string="old", new_string="new")).returncode == -9
    assert sorted(work.files().values()) == [b"new", b"old"]
    (state / "plugins/die.py").unlink()
    cli.run(flags=RESUME)
    assert work.files() == {"a": b"old"}
