import os
import subprocess
import sys

import pytest

from pith.host.shell import exports, watchdog
from pith.testing import call
from support.harness import wait_for

DAEMON = "setsid env -i sh -c 'trap \"\" TERM; echo $$ >> pids; exec sleep 60' &" if sys.platform == "linux" else ""
KEEP = ("--set", "keep_running=true")


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state and not state.startswith("Z")


@pytest.mark.parametrize("ending", ["kill -9", "exit"])
def test_commands_do_not_outlive_pith(cli, work, any_back_end, ending):
    background = call("bash", command=f"echo $TMPDIR > temp; sleep 60 & echo $! >> pids; {DAEMON}")
    last = call("bash", command="echo $$ >> pids; until test -e go; do sleep 0.02; done; touch late")
    process = cli.start(background, last, "done", flags=("--yes", "--set", f"sandbox={any_back_end}"))
    wait_for(lambda: len(work.files().get("pids", b"").split()) == 2 + bool(DAEMON))
    pids = (work / "pids").read_text().split()
    assert all(map(running, pids))
    if ending == "exit":
        work.put({"go": ""})
    else:
        process.kill()
    cli.finish(process)
    wait_for(lambda: not any(map(running, pids)), 10)
    assert (work / "late").exists() == (ending == "exit")
    if any_back_end != "off":
        wait_for(lambda: not os.path.exists((work / "temp").read_text().strip()), 10)


def test_keep_running_leaves_a_chatty_server_alive(cli, work, any_back_end):
    server = "(until test -e go; do sleep 0.02; done; echo one; sleep 0.05; echo two; echo $TMPDIR > lived) &"
    cli.run(call("bash", command=server), "done", flags=("--yes", "--set", f"sandbox={any_back_end}", *KEEP))
    work.put({"go": ""})
    temp = wait_for(lambda: work.files().get("lived"), 10).decode().strip()
    if any_back_end != "off":
        assert os.path.basename(temp).startswith("pith-") and os.path.isdir(temp)
        watchdog.remove_folder(temp)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_zombies_are_not_waited_for():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as own:
        assert not watchdog.only_zombies_in(own.pid)
        own.stdin.close()
        os.waitid(os.P_PID, own.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(own.pid, 0)  # the group still exists
        assert watchdog.only_zombies_in(own.pid)


def test_without_marks_a_process_group_is_still_ended():
    watcher = watchdog.Watchdog(None)
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as own:
        watcher.watch([own.pid])
        os.close(watcher.pipe)
        assert own.wait(10) < 0


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_exports_come_back_exactly(locale):
    values = ["", "a b", "'\"\\$`!", "one\ntwo\\\n", "\x01\x1b\t7", "é☃", os.fsdecode(b"\xff"), '\ndeclare -x B="x"']
    variables = {f"V{number}": value for number, value in enumerate(values)}
    listing = subprocess.check_output(["bash"], input=exports.script(variables) + b"export -p", env={"LC_ALL": locale})
    found = exports.parse(listing)
    assert {name: found[name] for name in variables} == variables and "B" not in found
