"""Writing a message, and the conventions of a terminal."""

import base64
import itertools
import json
import re
import stat
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prompt_toolkit.input.vt100_parser import Vt100Parser

from pith.testing import call
from pith.ui.terminal.history import InputHistory
from pith.ui.terminal.screen import PasteParser
from support.terminal import ENTER, ESC, TAB, UP, ctrl, pasted

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def test_several_lines_a_folded_paste_and_the_editor(pith, server, work):
    work.put({"notes.txt": "private words", "editor": '#!/bin/sh\nprintf " and more" >> "$1"\n'})
    (work / "editor").chmod(0o755)
    terminal = pith(EDITOR=str(work / "editor"))
    terminal.command(f"one{ESC}{ENTER}two\\{ENTER}three\x1b[13;2ufour", "done")
    assert server.last_message().startswith("one\ntwo\nthree\nfour")

    log = "".join(f"line {number} @notes.txt\r" for number in range(40))
    terminal.type("See " + pasted(log) + pasted("x" * 900))
    terminal.until(lambda: terminal.prompt == "› See [paste 1: 40 lines][paste 2: 900 characters]")
    terminal.command("\x7f", "done")
    assert server.last_message() == "See " + log.replace("\r", "\n")

    terminal.type("Draft" + ctrl("g"))
    terminal.until(lambda: terminal.prompt == "› Draft and more")


@given(st.lists(st.sampled_from(["\x1b[200~", "\x1b[201~", "\x1b[20", "\x1b", "1~", "a", "é", "\r", UP])), st.data())
def test_keys_and_pastes_are_read_alike_wherever_the_reads_end(pieces, data):
    text = "".join(pieces)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)))))
    ours, theirs = [], []
    parsers = PasteParser(ours.append), Vt100Parser(theirs.append)
    for start, end in itertools.pairwise([0, *cuts, len(text)]):
        for parser in parsers:
            parser.feed(text[start:end])
    assert ours == theirs


def test_a_huge_paste_is_sent_whole_and_comes_back_from_history_as_a_label(pith, server):
    log = "".join(f"the request was answered é {number}\n" for number in range(700)).strip()
    first = pith()
    first.command("See " + pasted(log), "done")
    assert server.last_message().startswith(f"See {log}")
    first.type(UP)
    first.until(lambda: first.prompt == "› See [paste 1: 700 lines]")
    second = pith()
    second.type(UP)
    second.until(lambda: second.prompt == "› [paste 1: 700 lines]")
    second.command("", "done")
    assert server.last_message().startswith(f"See {log}")


def test_a_paste_in_the_answer_to_a_question_is_folded_and_sent_whole(pith, server):
    log = "".join(f"line {number}\n" for number in range(40)).strip()
    terminal = pith()
    server.steps = [call("ask", question="What does the log say?")]
    terminal.send("Go.")
    terminal.expect("Enter answers")
    terminal.type(pasted(log))
    terminal.until(lambda: terminal.prompt == "› [paste 1: 40 lines]")
    terminal.command("", "done")
    assert log in server.last_message()


def test_history_lasts_is_searchable_private_and_holds_no_secret(pith, state):
    key = "sk-ant-api03-" + "Zq7xK2mB9vT4" * 8
    first = pith()
    first.command(f"use the key {key}", "done")
    first.command("rename the parser", "done")
    first.type("never sent" + ctrl("c"))
    first.type(ctrl("d"))
    first.wait()
    [file] = state.path.glob("history/*")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert key not in file.read_text()

    second = pith()
    second.ready()
    second.type(UP)
    second.until(lambda: second.prompt == "› never sent")
    second.type(ctrl("c"))
    second.ready()
    second.type(ctrl("r") + "PARS" + ENTER)
    second.until(lambda: second.prompt == "› rename the parser")


def test_a_damaged_history_loses_one_entry_and_a_newer_one_is_left_alone(tmp_path):
    path, warnings = tmp_path / "history.jsonl", []
    path.write_bytes(b'\xef\xbb\xbf{"pith_history": 1}\r\n"one"\r\n\xff\n"to')
    InputHistory(path, str, str, warnings.append).store_string("three\nlines\nlong")
    assert InputHistory(path, str, str, warnings.append).load_history_strings() == ["three\nlines\nlong", "one"]
    assert not warnings

    path.write_text(newer := json.dumps({"pith_history": 2}) + '\n"x"\n')
    history = InputHistory(path, str, str, warnings.append)
    assert history.load_history_strings() == []
    history.store_string("y")
    assert path.read_text() == newer
    assert "upgrade pith" in warnings[0]


def test_completion_attaches_files_and_pictures_but_nothing_hidden(pith, server, work):
    work.put({"src/my parser.py": "GRAMMAR = 7\n", "shot.png": PNG, "parser.key": "hush", ".pithignore": "*.key\n"})
    terminal = pith()
    terminal.type("/he")
    terminal.expect("List the commands")
    terminal.command(TAB, "Shift-Tab")

    terminal.type("Compare @pars")
    terminal.expect("src/my parser.py")
    assert "parser.key" not in terminal.text
    terminal.command(f"{TAB}with @shot.png, @parser.key and @property.", "done")
    text, picture = server.last_message()
    assert text["text"].startswith('Compare @"src/my parser.py" with')
    assert "GRAMMAR = 7" in text["text"]
    assert "hush" not in text["text"]
    assert picture["image_url"]["url"].endswith(base64.b64encode(PNG).decode())
    assert "Not attached: parser.key is hidden" in terminal.text


def test_the_users_own_command_needs_no_consent_and_the_model_hears_of_it(pith, server, work):
    terminal = pith()
    terminal.command("!echo $((6 * 7)) | tee ../made; exit 3", "exit code 3")
    assert "│ 42" in terminal.text
    assert (work / "../made").exists()
    terminal.command("/etc/hosts is not a command", "done")
    assert "42\n[exit code 3]" in server.last_message()
    terminal.command("/nonsense", "There is no command /nonsense")


def test_no_color_sixty_columns_wide_characters_and_a_resize(pith):
    reply = (
        "# 見出し\n\n"
        + "日本語の文章 and words " * 12
        + "\n\n```python\nx = 1\n```\n\n| a | b |\n|-|-|\n| 表 | 2 |\nEnd."
    )
    terminal = pith(call("write", path="名前/" * 20 + "a.txt", content="字" * 70), reply, columns=60, NO_COLOR="1")
    terminal.send("書いて")
    terminal.answer("y")
    terminal.expect("End.")
    assert terminal.text.count("字") == 70
    assert "".join(terminal.text.split()).count("日本語の文章andwords") == 12
    assert not re.search(rb"\x1b\[(\d+;)*(3|4|9|10)\d[;m]", terminal.raw)

    terminal.resize(100, 30)
    terminal.type("w" * 80)
    terminal.until(lambda: terminal.prompt == "› " + "w" * 80)
    assert terminal.text.count("ask mode") == 1


def test_nothing_flickers_and_an_idle_prompt_draws_nothing(pith):
    terminal = pith("".join(f"line {number}\n" for number in range(200)))
    terminal.command("Talk.", "line 199")
    terminal.ready()
    assert re.findall(r"line (\d+)", terminal.text) == [str(number) for number in range(200)]
    outside_frames = re.sub(rb"(?s)\x1b\[\?2026h.*?\x1b\[\?2026l", b"", terminal.raw)
    assert b"\x1b[J" not in outside_frames
    assert b"\x1b[?1049h" not in terminal.raw  # the alternate screen has no scrollback
    terminal.pause(0.2)
    drawn = terminal.raw
    terminal.pause(0.3)
    assert terminal.raw == drawn


def test_a_plugins_prints_and_events_from_its_thread_do_not_tear_the_prompt(pith, state):
    plugin = """
from pith import events
def setup(agent):
    @agent.tool(read_only=True)
    def noisy() -> str:
        "Make noise."
        print("printed by a tool")
        agent.emit(events.Notice("noisy", "told from a thread"))
        return "ok"
"""
    state.put({"plugins/noisy.py": plugin})
    terminal = pith(call("noisy"))
    terminal.command("Go.", "done")
    assert re.search(r"\nprinted by a tool\n+· told from a thread\n✓ noisy", terminal.text)


def test_trust_is_asked_before_the_start_and_judged_again_for_a_new_session(pith, work):
    work.put({".pith/config.toml": 'mode = "edits"\n'})
    terminal = pith(wait=False)
    terminal.expect("Your choice:")
    assert 'mode = "edits"' in terminal.text
    terminal.command("y", "edits mode")
    work.put({".pith/plugins/late.py": "open('ran', 'w')\ndef setup(agent): pass\n"})
    terminal.command("/new", "This is a new session")
    assert not (work / "ran").exists()


def test_a_dumb_terminal_gets_plain_lines_with_the_same_commands(pith, work):
    terminal = pith(call("write", path="a.txt", content="x"), TERM="dumb", wait=False)
    terminal.until(lambda: terminal.prompt == ">")
    terminal.type("Write.\ry\r")  # this y comes too early
    terminal.expect("Choose, or say")
    terminal.pause(0.2)
    assert not (work / "a.txt").exists()
    terminal.command("y", "done")
    terminal.command("/help", "/export")
    terminal.type(ctrl("d"))
    assert terminal.wait() == 0
    assert (work / "a.txt").exists()
    assert "pith --resume" in terminal.text
    assert b"\x1b" not in terminal.raw


@pytest.mark.parametrize("closed", [False, True])
def test_pipes(cli, server, closed):
    server.steps = ["First answer.", "Second answer."]
    process = cli.spawn("--model", "scripted", "--base-url", server.url, stdin=subprocess.PIPE)
    if closed:
        process.stdout.readline()
        process.stdout.close()
        process.stdout = None
    done = cli.finish(process, "\ufeffone\r\ntwo")
    assert (done.returncode, done.stderr) == (141 if closed else 0, "")
    if not closed:
        assert re.search(r"(?s)> one\n.*First answer\..*> two\n.*Second answer\.", done.stdout)
