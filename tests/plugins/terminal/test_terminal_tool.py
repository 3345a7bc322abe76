import fcntl
import shutil
import signal

import pytest

from pith import ToolError
from pith.plugins.sandbox.backends import available
from pith.plugins.terminal.screens import added
from pith.plugins.terminal.tmux import key_name
from pith.testing import call
from support.harness import PYTHON, need, wait_for
from support.sites import User

BUGGY = "def mean(values):\n    total = sum(values)\n    return total / (len(values) - 1)\n\nprint(mean([2, 4, 6]))\n"
REPL = f"PYTHON_BASIC_REPL=1 {PYTHON} -q"


@pytest.fixture
def tmux():
    need(shutil.which("tmux"), "tmux: run scripts/parts/tmux")


def terminal(**arguments):
    return call("terminal", **arguments)


@pytest.mark.full
def test_a_pdb_session(tmux, trial, work):
    work.put({"mean.py": BUGGY})
    t = trial()
    t.run(
        terminal(command=f"{PYTHON} -m pdb mean.py", wait_for="(Pdb)"),
        terminal(line="break 3", wait_for="(Pdb)"),
        terminal(line="continue", wait_for="(Pdb)"),
        terminal(line="p total * 100, len(values)", wait_for="(Pdb)"),
        terminal(line="quit", wait_for="no such words"),
    )
    assert "-> return total / (len(values) - 1)" in t.results[2].text
    assert t.results[3].text.endswith("(1200, 3)\n(Pdb)\n[terminal main is running]")
    assert "[terminal main ended with exit code 0" in t.results[4].text


@pytest.mark.full
def test_text_arrives_as_typed_and_keys_as_keys(tmux, trial):
    t = trial()
    t.run(
        terminal(command=REPL, wait_for=">>> "),
        terminal(line='print(len("Enter $HOME \'é漢\' #{x} \\\\;"), "ok");', wait_for=">>> "),
        terminal(line="import time; print('nap' * 2); time.sleep(600)", wait_for="napnap"),
        terminal(keys=["ctrl+c"], wait_for="KeyboardInterrupt"),
        terminal(keys=["6", "*", "7", ";", "enter"], wait_for="^42"),
    )
    assert "\n24 ok\n" in t.results[1].text
    assert not [result.text for result in t.results if not result.text.endswith("[terminal main is running]")]


@pytest.mark.full
def test_an_installer_that_needs_a_terminal(tmux, trial, work):
    work.put({"sub/install.sh": '[ -t 0 ] || exit 9; read -p "Name? " name; echo "$name $COLOUR" > chosen; exit 4'})
    t = trial()
    t.run(
        call("bash", command="cd sub; export COLOUR=red"),
        terminal(command="bash install.sh", wait_for="Name?"),
        call("bash", command="export PATH=/nowhere TMPDIR=/nowhere"),
        terminal(line="demo", wait_for="never"),
        terminal(line="more"),
    )
    assert (work / "sub/chosen").read_text() == "demo red\n"
    assert t.results[4].text.endswith("[terminal main ended with exit code 4; nothing was typed]")


@pytest.mark.full
def test_what_scrolled_past_is_shown_once_and_a_wrapped_secret_is_masked(tmux, trial):
    t = trial()
    t.agent.filter.add(lambda text: text.replace("hunter2-4417", "[masked]"))
    program = "seq 1 100; printf '%115s' ''; echo hunter2-$((4400 + 17)); echo over; sleep 600"
    t.run(terminal(command=program, wait_for="over"), terminal())
    first, second = (result.text for result in t.results)
    assert first.startswith("1\n2\n") and "[masked]" in first and "hunte" not in first
    assert second.count("\n") <= 41


@pytest.mark.full
def test_typing_needs_approval_and_looking_does_not(tmux, trial, work):
    user = User("yes", "no")
    t = trial(yes=False, on_question=user, allow=["Bash(ls *)"], deny=["Bash(rm *)"])
    t.run(terminal(command="bash --norc"), terminal(), terminal(line="ls -l"), terminal(line="rm x"))
    assert [result.status for result in t.results] == ["ok", "ok", "denied", "refused"]
    assert len(user.questions) == 2 and "ls -l" in user.questions[1].detail


@pytest.mark.full
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_program_that_ignores_the_hang_up_still_ends_with_pith(tmux, cli, server, work, ending):
    code = (
        "import fcntl, signal, time\nsignal.signal(signal.SIGHUP, signal.SIG_IGN)\nfile = open('lock', 'w')\n"
        "fcntl.flock(file, fcntl.LOCK_EX)\nprint('holding')\ntime.sleep(600)"
    )
    work.put({"stubborn.py": code})
    start = terminal(command=f"{PYTHON} stubborn.py", wait_for="holding")
    process = cli.start(start, terminal(command="cat"), call("bash", command="sleep 600"))
    wait_for(lambda: len(server.requests) == 3, 90)
    assert "is in use" in server.last_message()

    def free():
        with open(work / "lock") as file:
            try:
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
            except BlockingIOError:
                return False

    assert not free()
    process.send_signal(ending)
    wait_for(free, 20)


@pytest.mark.full
@pytest.mark.parametrize("back_end", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("network", [True, False])
def test_the_terminal_is_confined(tmux, trial, work, home, back_end, network):
    need(available(back_end) == back_end, back_end)
    t = trial(sandbox=back_end, network=network)
    line = "touch ~/outside inside; echo over$((1 + 1))"
    t.run(terminal(command="bash --norc"), terminal(line=line, wait_for="over2"), terminal(close=True))
    assert (work / "inside").exists() and not (home / "outside").exists()
    assert t.results[2].text.endswith("[terminal main was closed]")


def test_without_tmux_it_is_not_listed_and_names_the_cure(trial, monkeypatch):
    real = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **rest: None if name == "tmux" else real(name, **rest))
    t = trial(profile="large")
    t.run(terminal(command="python3"))
    assert "terminal" not in [spec.name for spec in t.model.requests[0].tools]
    assert "apt install tmux" in t.results[0].text


def test_keys_are_taken_as_models_spell_them():
    spelt = ["ctrl+C", "^D", "C-c", "alt-Enter", "ArrowUp", "ESC", "q", "-"]
    assert list(map(key_name, spelt)) == ["C-c", "C-d", "C-c", "M-Enter", "Up", "Escape", "q", "-"]
    with pytest.raises(ToolError, match="Use line for text"):
        key_name("hello")


def test_only_new_text_counts_after_typing():
    assert added("a\n(Pdb)", "a\n(Pdb) n\nb") == " n\nb"
    assert added("1\n2\n3\n4\n5", "3\n4\n5\n6") == "\n6"
    assert added("menu\n> one\n  two", "menu\n  one\n> two") == "  one\n> two"
