import json

import pytest
from manual.pages import fill, runs

from pith import Reply
from pith.testing import call


@pytest.fixture
def long_ago(reader, work):
    """A session that is worth compacting. It gives the first thing that the model said."""
    work.put({f"{n}.txt": "words" for n in range(4)})
    talk = [" ".join(f"thought{n}x{m}" for m in range(300)) for n in range(4)]
    reader.turn(*(Reply(talk[n], calls=call("read", path=f"{n}.txt").calls) for n in range(4)))
    return talk[0]


@runs(compact="/compact [focus]", parts="/context", full="/context full")
def test_the_window_is_shown_and_compacted(reader, server, long_ago, compact, parts, full):
    summary = "Goal: read the four files. All four were read, and each holds one word. Next: tell the user."
    filled, _, _, request = reader.commands(
        [parts, fill(compact, focus="the parser"), "Go on", full], summary, resume="latest"
    )
    assert "32,768" in filled and "the parser" in server.last_message(0)
    assert summary in reader.sent() and long_ago not in reader.sent()
    assert json.loads(request.partition("\n")[2]) == server.requests[-1]


@runs(setting="summaries")
@runs(compact="/compact")
def test_without_summaries_compaction_does_not_ask_the_model(reader, server, long_ago, setting, compact):
    reader.configure(setting)
    reader.commands([compact, "Go on"], resume="latest")
    assert len(server.requests) == 1
    assert long_ago not in reader.sent() and "0.txt" in reader.sent()


@runs(lines=["/memory add TEXT", "/memory merge", "/memory", "/memory forget WORDS"], bare="/memory add")
def test_a_note_is_added_merged_shown_and_forgotten(reader, lines, bare):
    add, merge, show, forget = lines
    assert add.startswith(bare)
    typed = [fill(add, TEXT="Indent with tabs."), merge, show, fill(forget, WORDS="tabs"), show]
    shown = reader.commands(typed, "- Indent with tabs.")
    assert "Indent with tabs." in shown[2].partition("PENDING_MEMORY.md")[0]
    assert "Indent with tabs." in shown[3] and "tabs." not in shown[4]


@runs(lines=["/memory edit", "/memory edit pending"])
def test_the_memory_is_opened_in_an_editor(reader, monkeypatch, lines):
    reader.stand_in("editor", 'echo "- Typed into $(basename "$1")." >> "$1"; echo Closed the editor.')
    monkeypatch.setenv("EDITOR", "editor")
    terminal = reader.terminal("pith")
    for times, line in enumerate(lines, 1):
        terminal.until(lambda: terminal.prompt.startswith("›"))
        terminal.send(line)
        terminal.expect("Closed the editor.", times)
    terminal.until(lambda: terminal.prompt.startswith("›"))
    terminal.send("/quit")
    assert terminal.wait() == 0
    reader.turn()
    assert "Typed into MEMORY.md." in reader.sent() and "Typed into PENDING_MEMORY.md." in reader.sent()


@runs(wishing="/init [wishes]")
@runs(bare="/init")
def test_init_has_the_model_draft_the_instructions(reader, server, wishing, bare):
    draft = call("write", path="AGENTS.md", content="Run make first.")
    reader.commands([fill(wishing, wishes="Name the build."), bare], draft)
    assert "Name the build." in server.last_message(0) and "AGENTS.md" in server.last_message(2)
    reader.turn()
    assert "Run make first." in reader.sent()


@runs(plugin="before_memory")
def test_a_hook_keeps_a_note_out_of_the_memory(reader, state, plugin):
    state.put({"plugins/discreet.py": plugin})
    done = reader.turn(call("remember", text="The customer is Acme."), call("remember", text="Indent with tabs."))
    assert "Keep customers out of the memory." in done.texts[0]
    reader.turn()
    assert "Indent with tabs." in reader.sent() and "Acme" not in reader.sent()
