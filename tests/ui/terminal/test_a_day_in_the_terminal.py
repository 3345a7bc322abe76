"""The real program, on a pseudo-terminal, through whole tasks."""

import os
import re
import signal

from msgspec.structs import replace

from pith import Reply
from pith.testing import call
from support.server import failure
from support.terminal import DOWN, ENTER, ESC, SHIFT_TAB, UP, ctrl

EDIT = call("edit", path="app.py", old_string="limit = 1", new_string="limit = 2")


def test_consent_refusal_steering_interrupt_undo_and_resume(pith, work, server, gate):
    work.put({"app.py": "name = 'x'\nlimit = 1\n"})
    terminal = pith(EDIT, call("bash", command="rm app.py"), gate.before(call("read", path="app.py")), "Raised it.")
    terminal.send("Raise the limit.")

    terminal.expect("2 + limit = 2")
    assert "2 - limit = 1" in terminal.visible
    assert (work / "app.py").read_text().endswith("limit = 1\n")
    terminal.answer("y")
    terminal.expect("✓ edit app.py · +1 -1")
    assert (work / "app.py").read_text().endswith("limit = 2\n")
    assert b"\a" in terminal.raw

    terminal.expect("rm app.py")
    terminal.until(lambda: "Enter answers" in terminal.visible)
    terminal.command("/cost", "tokens in")
    terminal.answer("you must keep that file")
    terminal.until(lambda: len(server.requests) == 3)
    assert "you must keep that file" in server.last_message()
    assert (work / "app.py").exists()

    terminal.send("Also be brief.")
    terminal.expect("queued: Also be brief.")
    gate.set()
    terminal.expect("Raised it.")
    assert "[message from the user]\nAlso be brief." in server.last_message()
    assert "› Also be brief." in terminal.text
    assert "queued" not in terminal.text
    assert terminal.text.count("2 + limit = 2") == 1

    terminal.ready()
    terminal.send("/undo")
    terminal.until(lambda: (work / "app.py").read_text().endswith("limit = 1\n"))

    terminal.ready()
    gate.clear()
    server.steps = [gate.between("First half.\n", "Second half.")]
    terminal.command("Explain.", "First half.")
    terminal.send("And in French.")
    terminal.expect("queued: And in French.")
    terminal.type(ESC)
    terminal.expect("Interrupted.")
    terminal.until(lambda: terminal.prompt == "› And in French.")
    terminal.type(ctrl("c") + ctrl("d"))
    assert terminal.wait() == 0
    session = re.search(r"To continue: pith --resume (\S+)", terminal.text)[1]

    again = pith("Still here.", flags=["--resume", session])
    again.expect("First half.")
    assert re.search(r"(?s)› Raise the limit\..*✓ edit app\.py.*✗ bash rm app\.py.*› Explain\.", again.text)
    again.command("Go on.", "Still here.")
    sent = str(server.requests[-1]["messages"])
    assert "First half." in sent
    assert "And in French." not in sent


def test_keys_typed_before_a_question_never_answer_it(pith, work, gate):
    terminal = pith(gate.before(call("write", path="new.txt", content="x")))
    terminal.send("Write it.")
    terminal.type("y")
    terminal.until(lambda: terminal.prompt == "› y")
    gate.set()
    terminal.expect("new.txt")
    terminal.type("es")  # still typing, eyes on the keyboard
    terminal.until(lambda: "Enter answers" in terminal.visible)
    terminal.type(ENTER)  # meant for the draft
    terminal.pause(0.3)
    assert "Enter answers" in terminal.visible
    assert not (work / "new.txt").exists()

    terminal.answer("n")
    terminal.expect("done")
    assert terminal.prompt == "› yes"
    assert not (work / "new.txt").exists()


def test_a_yes_typed_ahead_with_its_enter_is_steering_and_escape_refuses(pith, work, gate):
    terminal = pith(gate.before(call("write", path="new.txt", content="x")))
    terminal.type("Write it.\ry\r1\r\r")
    terminal.expect("queued: 1")
    gate.set()
    terminal.until(lambda: "Enter answers" in terminal.visible)
    terminal.type(ESC)
    terminal.expect("Interrupted.")
    assert not (work / "new.txt").exists()


def test_a_change_taller_than_the_screen_is_shown_whole_before_consent(pith):
    content = "".join(f"row {number} of it\n" for number in range(1, 81))
    terminal = pith(call("write", path="long.txt", content=content), lines=20)
    terminal.send("Write it.")
    terminal.until(lambda: "Enter answers" in terminal.visible)
    assert all(terminal.text.count(f"+ row {number} of it") == 1 for number in range(1, 81))
    terminal.answer("")
    terminal.expect("✓ write long.txt · +80")
    assert terminal.text.count("+ row 1 of it") == 1


def test_a_command_shows_its_last_lines_live_and_ctrl_c_ends_it(pith, work, server):
    terminal = pith(call("bash", command="seq 101 120; sleep 60; touch late"), flags=["--yes"])
    terminal.command("Count.", "│ 120")
    assert re.search(r"bash seq 101 120.* · \d\.\ds", terminal.visible)
    assert "│ 110" not in terminal.text
    terminal.type(ctrl("c"))
    terminal.expect("Interrupted.")
    terminal.type(ctrl("o"))
    terminal.expect("\n110\n")
    terminal.command("Well?", "done")
    assert "120" in str(server.requests[-1]["messages"][-3])
    assert not (work / "late").exists()


def test_the_model_asks_and_gets_a_choice_or_the_users_own_words(pith, server):
    question = call("ask", question="Which store?", options=["SQLite", "Postgres"])
    terminal = pith(question, call("ask", question="Its name?"))
    terminal.send("Add storage.")
    terminal.expect("❯ 1. SQLite")
    terminal.answer(DOWN)
    terminal.expect("Its name?")
    terminal.answer("orders")
    terminal.expect("done")
    assert "The user answered: Postgres" in server.last_message(1)
    assert "The user answered: orders" in server.last_message(2)


def test_a_question_taller_than_the_screen_can_be_read_and_answered(pith, server):
    question = "".join(f"point {number}.\n" for number in range(20)) + "Which?"
    terminal = pith(call("ask", question=question, options=[f"{name} " * 40 for name in ("red", "tan")]), lines=12)
    terminal.send("Choose.")
    terminal.expect("❯ 1. red")
    assert "point 0." in terminal.text
    terminal.answer("2")
    terminal.expect("done")
    assert "The user answered: tan" in server.last_message()


def test_reasoning_is_folded_and_trouble_takes_one_line(pith):
    thought = Reply("The answer.", reasoning="Let me ponder this first.")
    terminal = pith(failure(500, "overloaded"), thought, failure(400, "no such thing"))
    terminal.command("Think.", "The answer.")
    terminal.ready()
    assert "Trying again" in terminal.text
    assert "thought for" in terminal.text
    assert "ponder" not in terminal.text
    terminal.type(ctrl("o"))
    terminal.expect("Let me ponder this first.")
    terminal.command("Again.", "no such thing")
    terminal.command("Once more.", "done")


def test_foreign_text_is_never_markup_or_control(pith, work):
    hostile = "[red]x[/red] \x1b[2J\x1b]0;owned\x07 \x9b31m &#27;[5m <b>y</b>"
    work.put({"a.txt": "one\n"})
    steps = (
        replace(call("write", path="b\x1b[2J.txt", content=hostile), text=f"{hostile} `z`", reasoning=hostile),
        call("bash", command="printf '\\033]0;owned\\007\\033[2Jout'"),
        call("ask", question=hostile, options=[hostile]),
    )
    terminal = pith(*steps, flags=["--yes", "--set", "bell=false"], columns=120)
    terminal.send("Go.")
    terminal.answer("1")
    terminal.expect("done")
    terminal.type(ctrl("o") * 4)
    terminal.expect("[red]x[/red]", terminal.text.count("[red]x[/red]") + 4)
    assert r"[red]x[/red] \x1b[2J\x1b]0;owned\x07 \x9b31m &#27;[5m <b>y</b> z" in terminal.text
    for code in (b"\x1b[2J", b"\x1b]0;", b"\a", "\x9b".encode(), b"\x1b[5m"):
        assert code not in terminal.raw


def test_shift_tab_goes_round_the_modes_without_passing_yes(pith, server):
    terminal = pith(call("write", path="a.txt", content="x"))
    terminal.expect("ask mode")
    for mode in ("edits", "auto", "plan", "ask", "edits"):
        terminal.type(SHIFT_TAB)
        terminal.expect(f"{mode} mode")
    terminal.command("Write.", "✓ write a.txt")
    assert re.search(r"scripted · edits mode · .*\d+% of \d+k", terminal.visible)


def test_a_command_typed_during_a_turn_waits_and_up_takes_it_back(pith, work, gate):
    terminal = pith(gate.between("Begun.\n", "Ended."))
    terminal.command("Talk.", "Begun.")
    terminal.command("!touch first", "queued: !touch first")
    terminal.type(UP)
    terminal.until(lambda: terminal.prompt == "› !touch first")
    terminal.command(" second", "queued: !touch first second")
    assert not (work / "first").exists()
    gate.set()
    terminal.expect("✓ ! touch first second")
    assert (work / "second").exists()


def test_a_subagents_calls_show_under_its_own(pith, work, gate):
    work.put({"a.txt": "one"})
    terminal = pith(call("agent", task="Look around."), call("read", path="a.txt"), gate.before("Seen."), flags=["-y"])
    terminal.command("Delegate.", "read a.txt")
    assert re.search(r"agent Look around\. · .*\n  │ \w+: read a\.txt", terminal.visible)
    gate.set()
    terminal.expect("✓ agent Look around. · 1 call")


def test_the_todo_list_is_pinned_until_it_is_finished_or_undone(pith):
    items = [{"text": "Parse", "status": "completed"}, {"text": "Test", "status": "in_progress"}]
    listing, slow = call("todo", items=items), call("bash", command="touch made; echo waiting; sleep 600")
    terminal = pith(listing, slow, listing, call("todo", items=items[:1]), "Ticked.", listing, "Over.", flags=["--yes"])
    terminal.command("Go.", "│ waiting")
    terminal.type(ESC)
    terminal.ready()
    assert "✓ Parse\n  ▸ Test" in terminal.visible
    terminal.send("/undo")
    terminal.until(lambda: "To do" not in terminal.text)
    terminal.command("Go on.", "Ticked.")
    assert "To do" not in terminal.text
    terminal.command("Stop halfway.", "Over.")
    terminal.command("/status", "Version")
    terminal.ready()
    assert "▸ Test" in terminal.text.partition("› /status")[2]
    terminal.send("/exit")
    assert terminal.wait() == 0
    resumed = pith(flags=["-c"])
    resumed.ready()
    assert "▸ Test" in resumed.visible


def test_a_closed_window_or_a_signal_ends_the_command_and_saves_the_session(pith, work, cli):
    for leave in (lambda terminal: terminal.hang_up(), lambda terminal: terminal.process.send_signal(signal.SIGTERM)):
        terminal = pith(call("bash", command="echo begun; exec sleep 60"), flags=["--yes"])
        terminal.command("Wait.", "│ begun")
        leave(terminal)
        while terminal.process.poll() is None and terminal._pty and terminal.read(0.05):
            pass
        assert terminal.process.wait(30) in (0, 128 + signal.SIGHUP, 128 + signal.SIGTERM)
        assert "Interrupted by the user" in cli("sessions", "show").stdout
    assert not [name for name in os.listdir(work.path) if name != ".git"]
