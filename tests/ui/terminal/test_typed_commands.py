"""Plug-ins' slash commands and the terminal's settings, as a user meets them."""

import re

import pytest

from pith.testing import call
from support import lookalikes


def write(path):
    return call("write", path=path, content=f"in {path}\n")


def test_a_task_on_the_command_line_starts_the_session(reader, work):
    reader.sh("pith Write", write("a"), typed="y\n")
    assert work.files() == {"a": b"in a\n"}


def test_each_mode_lets_more_run_without_asking(reader, work):
    steps = [write("a"), call("bash", command="touch b"), "Half.", call("bash", command="touch c"), "All.", write("d")]
    lines = ["/mode edits", "One", "n", "/mode yes", "Two", "/mode ask", "Three", "n", "/mode", "plan"]
    assert "The mode is ask" in reader.talk(lines, *steps, flags="")[-1]
    assert work.files().keys() == {"a", "c"}


def test_the_model_and_its_effort_are_changed_and_the_cost_is_shown(reader, server):
    typed = ["/model", "1", "One", "/model other", "/think low", "Two", "/think auto", "Three", "/cost"]
    shown = reader.talk(typed, "Apples.")
    assert "1. scripted" in shown[0] and "Apples." in reader.sent()
    asked = [(request["model"], request.get("reasoning_effort")) for request in server.requests]
    assert asked == [("scripted", None), ("other", "low"), ("other", None)]
    assert re.search(r"Last turn: .* 10 out.*\nSession: .* 30 out", shown[-1])


def test_a_rewind_leaves_a_branch_to_go_back_to(reader, work):
    lines = ["One", "Two", "/rewind 2 both", "Three", "/tree 1", "Four", "/rewind", "no"]
    shown = reader.talk(lines, write("a"), "Apples.", write("b"), "Pears.", "Plums.")
    assert "Apples." in reader.sent(4) and "Pears." not in reader.sent(4)
    assert "Pears." in reader.sent(5) and "Plums." not in reader.sent(5)
    assert work.files().keys() == {"a"} and "Four" in shown[-1]


def test_the_memory_is_opened_in_an_editor(reader, monkeypatch):
    reader.stand_in("editor", 'echo "- Typed into $(basename "$1")." >> "$1"; echo Closed the editor.')
    monkeypatch.setenv("EDITOR", "editor")
    terminal = reader.terminal("pith")
    for times, line in enumerate(["/memory edit", "/memory edit pending"], 1):
        terminal.until(lambda: terminal.prompt.startswith("›"))
        terminal.send(line)
        terminal.expect("Closed the editor.", times)
    terminal.until(lambda: terminal.prompt.startswith("›"))
    terminal.send("/quit")
    assert terminal.wait() == 0
    reader.turn()
    assert "Typed into MEMORY.md." in reader.sent() and "Typed into PENDING_MEMORY.md." in reader.sent()


@pytest.mark.parametrize("off", [False, True])
def test_the_bell_and_the_warm_start_can_be_switched_off(reader, server, off):
    lookalikes.llama_cpp(server, "scripted")
    if off:
        reader.configure("bell = false", "warm_start = false")
    server.rest = lambda body: "." if body.get("max_tokens") == 1 else write("a")
    terminal = reader.terminal("pith")
    terminal.until(lambda: terminal.prompt.startswith("›") and (off or server.requests))
    terminal.send("Write a.")
    terminal.expect("Enter answers")
    assert (len(server.requests), b"\a" in terminal.raw) == ((1, False) if off else (2, True))
