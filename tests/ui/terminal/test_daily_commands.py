"""Jobs on the screen, and /clear, /status, /copy, /btw, /add-dir, /review and /rewind."""

import base64
import json
import os
import subprocess

import pytest

from pith.plugins.sandbox import backends
from pith.testing import call
from support.terminal import ENTER, ctrl

SLOW = "seq -f 'row %g' 20; until [ -e go ]; do sleep 0.05; done; echo la''ter; touch said; sleep 600"


def test_the_running_command_is_read_sent_to_the_background_counted_and_ended(pith, work, server):
    terminal = pith(call("bash", command="seq 100 140"), call("bash", command=SLOW), "It runs.", flags=["--yes"])
    terminal.command("Go.", "row 20")
    terminal.expect("Ctrl-B")
    terminal.type(ctrl("o"))
    terminal.expect("row 1\nrow 2\n")
    terminal.type(ctrl("o"))
    terminal.expect("no more output")
    assert "\n100\n" not in terminal.text
    terminal.type(ctrl("b"))
    terminal.expect("It runs.")
    assert "now job 1" in terminal.text and "· 1 job" in terminal.visible
    assert "the user sent it to the background" in server.last_message()

    terminal.ready()
    terminal.command("!echo mi''ne; sleep 600", "│ mine")
    terminal.type(ctrl("b"))
    terminal.expect("· 2 jobs")
    work.put({"go": ""})
    terminal.until((work / "said").exists)
    terminal.command("/jobs", "job 2 is running: echo")
    terminal.command("/jobs 1", "row 20\nlater")
    terminal.command("/jobs stop 1", "job 1 was stopped")
    terminal.expect("· 1 job")
    terminal.command("/clear", "This is a new session")
    assert "job" not in terminal.visible and "It runs." not in terminal.visible


def test_a_command_is_shown_with_its_own_output_and_none_of_the_models_footer(pith):
    calls = [
        call("bash", command="printf '[exit %s 0] is mine' code"),
        call("bash", command="printf '(no %s)' output; exit 3"),
        call("bash", command="true"),
        call("bash", command="echo sl''ow; sleep 600", timeout=1),
        call("bash", command="sleep 600", background=True),
    ]
    terminal = pith(*calls, "Finished.", flags=["--yes", "--name", "tidy up"])
    terminal.command("Go.", "Finished.")
    shown = [row.removeprefix("  │ ") for row in terminal.text.split("\n") if row.startswith("  │ ")]
    assert shown == ["[exit code 0] is mine", "(no output)", "slow"]
    assert all(fact in terminal.text for fact in ("· exit code 3", "· timed out", "· now job 1"))
    terminal.command("/status", "Name       tidy up")


def test_a_side_question_is_answered_during_a_call_and_stays_out_of_the_history(pith, work, server, state):
    waiting = call("bash", command="echo wai''ting; until [ -e go ]; do sleep 0.05; done")
    terminal = pith(waiting, "Because of apples.", "Finished.", flags=["--yes"])
    terminal.command("Go.", "│ waiting")
    terminal.command("/btw why pears?", "Because of apples.")
    first, aside = server.requests
    assert aside["messages"][:2] == first["messages"] and aside["tools"] == first["tools"]
    assert [message["role"] for message in aside["messages"][2:4]] == ["assistant", "tool"]
    terminal.command("/status", "Context")
    assert "Mode       yes" in terminal.text and "1 turn" in terminal.text
    work.put({"go": ""})
    terminal.expect("Finished.")
    kept = json.dumps(server.requests[-1]) + next(state.path.glob("sessions/*/*.jsonl")).read_text()
    assert "pears" not in kept and "apples" not in kept


def test_copy_uses_the_systems_clipboard_or_over_ssh_the_terminals(pith, home, monkeypatch):
    for name in ("SSH_CONNECTION", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    for program in ("xclip", "pbcopy"):
        home.put({f"bin/{program}": '#!/bin/sh\ncat > "$HOME/copied"\n'})
        (home / f"bin/{program}").chmod(0o755)
    answer = "Run this, café:\n\n```sh\nmake test\n```"
    terminal = pith(answer, DISPLAY=":99", PATH=f"{home / 'bin'}:{os.environ['PATH']}")
    terminal.command("/copy", "There is no answer to copy yet.")
    terminal.command("How?", "make test")
    terminal.command("/copy", "Copied 5 lines.")
    assert (home / "copied").read_text() == answer
    terminal.send("/exit")
    terminal.wait()
    remote = pith(flags=["-c"], SSH_CONNECTION="1")
    remote.ready()
    remote.command("/copy code", "Sent 1 line")
    assert b"\x1b]52;c;" + base64.b64encode(b"make test") + b"\x07" in remote.raw


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "seatbelt"])
def test_an_added_folder_opens_to_tools_and_commands_and_keeps_its_git_settings_closed(cli, server, home, sandbox):
    if backends.available(sandbox) == "none":
        pytest.skip(f"{sandbox} does not work here")
    other = home / "other project"
    subprocess.run(["git", "init", "-q", other], check=True)

    def attempt(name):
        writes = [call("write", path=str(other / path), content="x") for path in (f"{name}.tool", ".git/hooks/x")]
        return [*writes, call("bash", command=f"touch '{other}/{name}.command'"), "Tried."]

    server.steps = [*attempt("before"), *attempt("after"), *attempt("cleared")]
    flags = ["--model", "scripted", "--base-url", server.url, "--yes", "--set", f"sandbox={sandbox}"]
    lines = ["Go.", "/add-dir nowhere", "/add-dir ~/other project", f"/add-dir '{other}'", "Go.", "/clear", "Go."]
    shown = cli.finish(cli.spawn(*flags, stdin=subprocess.PIPE), "\n".join(lines)).stdout
    assert "nowhere is not a folder." in shown and f"Added {other}." in shown and "already works in" in shown
    made = sorted(path.name for path in other.iterdir())
    assert made == [".git", "after.command", "after.tool", "cleared.command", "cleared.tool"]
    assert not (other / ".git/hooks/x").exists()
    assert f"The user added the folder {other}" in json.dumps(server.requests[4])


def test_a_users_command_or_skill_keeps_each_of_these_names(pith, state, server, gate):
    names = ["clear", "exit", "copy", "add-dir", "btw", "jobs", "review"]
    state.put({f"commands/{name}.md": f"My {name}." for name in names})
    state.put({"skills/status/SKILL.md": "---\nname: status\ndescription: Mine.\n---\nMy status."})
    terminal = pith(gate.before("First."))
    terminal.send("Go.")
    terminal.until(lambda: server.requests)
    for name in [*names, "status"]:
        terminal.send(f"/{name}")
    terminal.expect("queued: /status")
    gate.set()
    terminal.until(lambda: len(server.requests) == 9)
    assert all(f"My {name}." in server.last_message(at) for at, name in enumerate([*names, "status"], 1))


def test_review_rewind_and_a_mistyped_command(pith, work):
    work.commit({"a.py": "x = 1\n"})
    finding = {"file": "a.py", "line": 1, "severity": "high", "title": "Divides by zero.", "detail": "Always."}
    steps = ["One.", call("bash", command="echo 'x = 1 / 0' > a.py"), "Two.", call("read", path="a.py")]
    terminal = pith(*steps, json.dumps({"findings": [finding]}), flags=["--yes"], lines=50)
    terminal.command("first", "One.")
    terminal.command("second", "Two.")
    terminal.command("/diff", "1 file, +1 -1, in this session's changes")
    terminal.command("/reveiw", "Did you mean /review?")
    terminal.command("/review", "1. a.py:1 [high] Divides by zero.")
    terminal.command("/rewind", "❯ 1. turn 2: second")
    terminal.type(ENTER)
    terminal.expect("❯ 1. both")
    terminal.type(ENTER)
    terminal.expect("back before turn 2")
    assert (work / "a.py").read_text() == "x = 1\n"
