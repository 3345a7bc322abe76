"""Notes that outlast a session, and merges that lose none of them."""

import asyncio
import os
import subprocess
import sys

import pytest

from pith import CommandError, ModelError, Refusal, Reply
from pith.host.files import atomic
from pith.plugins.memory import store_of
from pith.plugins.memory.store import ARCHIVE, MEMORY, PENDING, MemoryStore, entries
from pith.testing import call
from support.narrow import NarrowModel

NOTES = [f"Service {name} listens on port {8000 + n}." for n, name in enumerate(("alpha", "beta", "gamma", "delta"))]
MERGED = "\n".join(f"- {note.replace('listens on', 'uses')}" for note in NOTES)
SECRET = "sk-proj-" + "a1B2c3D4" * 6


@pytest.fixture
def noted(narrow):
    """Makes a Trial whose pending notes are due for a merge."""

    def make(**options):
        made = narrow(NarrowModel(32_768), memory_limit=500, **options)
        made.store, made.model.summary = store_of(made.agent), MERGED
        for note in [*NOTES, "Service alpha listens on port 8000, as said."]:
            made.store.add(note)
        return made

    return make


def system_of_a_new_session(trial, **options):
    made = trial(**options)
    made.run()
    return made.model.requests[0].system


def test_a_note_reaches_the_next_session_of_this_project_alone(trial, work, tmp_path):
    work.commit({"sub/a.txt": "1"})
    made = trial(yes=False)
    made.run(*[call("remember", text="Tests run with make check-4417.\nTwice.")] * 2)
    assert [result.text for result in made.results] == ["Saved for later sessions.", "That is in the memory already."]
    assert work.files() == {"sub/a.txt": b"1"}
    work.git("worktree", "add", "-q", str(tmp_path / "tree"))
    for root in (work.path, work / "sub", tmp_path / "tree"):
        assert "- Tests run with make check-4417.\n  Twice." in system_of_a_new_session(trial, root=root)

    (tmp_path / "other").mkdir()
    (tmp_path / "other/.git").write_text((tmp_path / "tree/.git").read_text())
    assert "4417" not in system_of_a_new_session(trial, root=tmp_path / "other")


def test_a_hook_can_veto_or_reword_and_a_crashed_one_vetoes(trial):
    made = trial()

    @made.agent.on("before_memory")
    def judge(text):
        return {"veto": Refusal("Not that."), "reword": "reworded"}[text]

    made.run(*(call("remember", text=text) for text in ("veto", "reword", "crash", " ", "long " * 500)))
    assert [result.status for result in made.results] == ["error", "ok", "error", "error", "error"]
    assert "Not that." in made.results[0].text
    assert store_of(made.agent).read(PENDING) == "- reworded"


def test_a_secret_never_enters(noted, slash, state):
    made = noted()
    made.agent.filter.add(lambda text: text.replace(SECRET, "[masked]"))
    made.run(call("remember", text=f"The key is {SECRET}"))
    slash(made, f"/memory add Or {SECRET}")
    made.model.summary = f"{MERGED}\n- {SECRET}"
    slash(made, "/memory merge")
    assert "The key is" in made.store.read(PENDING) + made.store.read(ARCHIVE)
    assert not [name for name, content in state.files().items() if SECRET.encode() in content]


def test_compaction_adds_the_lasting_facts_of_its_summary(narrow, slash):
    made = narrow()
    made.run(call("emit", text="x", times=200))
    made.model.summary = "Goal: survey.\n**Remember:** Logs rotate at 04:00.\nRemember: none"
    slash(made, "/compact")
    made.model.summary = "Goal: survey.\nRemember: The logs rotate at 04:00"
    slash(made, "/compact")
    assert len(made.model.asides) == 2
    assert store_of(made.agent).read(PENDING) == "- Logs rotate at 04:00."


def test_a_merge_moves_the_notes_and_new_sessions_get_both_files(noted, slash, trial):
    made = noted()
    made.store.add("Deploys need the staging_token rotated first.")
    assert slash(made, "/memory merge").startswith("Merged 5 notes")
    assert made.store.read(MEMORY) == MERGED
    assert made.store.read(PENDING) == "- Deploys need the staging_token rotated first."
    assert all(note in made.store.read(ARCHIVE) for note in NOTES)
    system = system_of_a_new_session(trial)
    assert MERGED in system
    assert "staging_token" in system


@pytest.mark.parametrize(
    "reply",
    ["", "Sure! I merged them.", MERGED * 9, Reply(MERGED, stop="length"), MERGED, ModelError("Down.")],
    ids=["empty", "chatter", "too long", "cut", "forgets the old memory", "error"],
)
def test_a_bad_merge_changes_nothing(noted, slash, reply):
    made = noted()
    (made.store.folder / MEMORY).write_text("# Mine\n- Never push on Fridays.\n- Prefer tabs in Makefiles.\n")
    before = [made.store.read(name) for name in (MEMORY, PENDING)]
    made.model.summary = reply
    with pytest.raises(CommandError):
        slash(made, "/memory merge")
    assert [made.store.read(name) for name in (MEMORY, PENDING)] == before


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_crash_at_any_write_of_a_merge_loses_no_note(noted, slash, trial, monkeypatch, writes):
    made, write, left = noted(), atomic.write, iter(range(writes))

    def crashing(*arguments):
        if next(left, None) is None:
            raise OSError(28, "No space left on device")
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(CommandError, match="No space left"):
        patch.setattr(atomic, "write", crashing)
        slash(made, "/memory merge")
    system = system_of_a_new_session(trial)
    assert all(note in system for note in NOTES)


def test_what_others_write_during_a_merge_is_kept(noted, slash):
    made = noted()
    made.model.summary = lambda _: (made.store.add("A late note."), MERGED)[1]
    slash(made, "/memory merge")
    assert made.store.read(PENDING) == "- A late note."

    made.model.summary = lambda _: ((made.store.folder / MEMORY).write_text("Mine."), MERGED + "\n- A late note.")[1]
    with pytest.raises(CommandError, match="changed during the merge"):
        slash(made, "/memory merge")
    assert (made.store.read(MEMORY), made.store.read(PENDING)) == ("Mine.", "- A late note.")


def test_processes_that_write_at_once_lose_no_note(tmp_path):
    program = (
        "import sys, pathlib; from pith.plugins.memory.store import MemoryStore\n"
        "for n in range(40): MemoryStore(pathlib.Path(sys.argv[1])).add(f'{sys.argv[2]} {n}')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", program, tmp_path / "m", name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(entries(MemoryStore(tmp_path / "m").read(PENDING))) == sorted(
        f"- {w} {n}" for w in "abc" for n in range(40)
    )


@pytest.mark.parametrize(
    ("present", "local", "slots", "between_turns", "in_all"),
    [
        (False, False, None, 0, 0),
        (False, True, 1, 0, 0),
        (True, False, None, 1, 1),
        (True, True, 4, 1, 1),
        (True, True, 1, 0, 1),
    ],
)
def test_a_merge_waits_until_it_costs_the_user_nothing(noted, present, local, slots, between_turns, in_all):
    made = noted(on_question=(lambda _: None) if present else None)
    made.model.info.local, made.model.info.slots = local, slots

    async def session():
        async with made.agent:
            await made.agent.run_async("Hello.")
            assert not made.model.asides
            await asyncio.sleep(0.05)
            assert len(made.model.asides) == between_turns

    asyncio.run(session())
    assert len(made.model.asides) == in_all
    assert made.store.read(MEMORY) == MERGED * in_all


def test_a_model_that_cannot_merge_is_not_asked_after_every_turn(noted):
    made = noted(on_question=lambda _: None)
    made.model.summary = "No idea."

    async def session():
        for _ in range(3):
            await made.agent.run_async("Hello.")
            await asyncio.sleep(0.02)

    asyncio.run(session())
    assert len(made.model.asides) == 1
    assert "stay pending" in made.notices("memory")[-1]


def test_the_prompt_takes_the_newest_notes_that_fit(narrow):
    made = narrow(NarrowModel(4096))
    store = store_of(made.agent)
    with store.locked():
        store.write(PENDING, "\n".join(f"- Fact number {n} about the project." for n in range(2000)))
    assert made.run().answer == "done"
    assert "Fact number 1999 " in made.model.requests[0].system
    assert made.model.refused == 0
    assert "does not fit" in made.notices("memory")[0]


def test_a_newer_format_is_refused_and_left_alone(noted):
    made = noted()
    newer = "<!-- pith memory, format 2 -->\n- From the future.\n"
    (made.store.folder / PENDING).write_text(newer)
    made.run(call("remember", text="A note."))
    assert "upgrade pith" in made.notices("memory")[0]
    assert "upgrade pith" in made.results[0].text
    assert (made.store.folder / PENDING).read_text() == newer


def test_a_file_that_a_person_saved_in_another_form_is_read_and_added_to(noted):
    made = noted()
    (made.store.folder / PENDING).write_bytes("* Café closes at 5.\r\n\r\nPlain line".encode("utf-16"))
    made.run(call("remember", text="A note."))
    assert made.store.read(PENDING) == "* Café closes at 5.\n\nPlain line\n- A note."


def test_the_command_shows_adds_and_forgets(cli):
    assert cli.run(task="/memory add Use tabs.").returncode == 0
    cli.run(task="/memory add Use make.")
    assert "- Use tabs." in cli.run(task="/memory forget TABS").stdout
    shown = cli.run(task="/memory").stdout
    assert ("PENDING_MEMORY.md\n- Use make." in shown, "tabs" in shown) == (True, False)
    assert "No note holds" in cli.run(task="/memory forget tabs").stderr
    assert "no terminal" in cli.run(task="/memory edit").stderr


def test_an_edit_keeps_a_note_that_arrived_meanwhile(noted, slash, monkeypatch, tmp_path):
    made = noted(on_question=lambda _: None)
    script = tmp_path / "editor"
    script.write_text(f'#!/bin/sh\necho "- Edited." > "$1"\necho "- Arrived." >> "{made.store.folder / PENDING}"\n')
    script.chmod(0o700)
    monkeypatch.setenv("VISUAL", str(script))
    monkeypatch.setattr(os, "isatty", lambda _: True)
    assert slash(made, "/memory edit pending").startswith("Saved")
    assert made.store.read(PENDING) == "- Edited.\n- Arrived."


def test_skipping_the_merge_at_the_end_skips_no_other_hook(noted):
    made, ended = noted(on_question=lambda _: None), []
    made.model.info.local = True
    made.agent.on("session_end")(lambda: ended.append(True))

    async def interrupt(_):
        asyncio.current_task().cancel()
        await asyncio.sleep(5)

    made.model.summary = interrupt
    made.run()
    with pytest.raises(asyncio.CancelledError):
        made.agent.close()
    assert ended == [True]
    assert all(note in made.store.read(PENDING) for note in NOTES)


def test_a_sub_agent_shares_the_memory_and_its_parents_veto(trial):
    made = trial()
    made.agent.on("before_memory")(lambda text: Refusal("No.") if "veto" in text else None)
    notes = [call("remember", text=text) for text in ("Please veto this.", "From the sub-agent.")]
    made.run(call("agent", task="Look around."), *notes, "Looked.")
    assert store_of(made.agent).read(PENDING) == "- From the sub-agent."
