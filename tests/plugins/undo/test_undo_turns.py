import asyncio
import os
import subprocess

import pytest

from pith import events
from pith.agent.coding_agent import CommandError
from pith.core.events import Answer
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import history, restoring, snapshots
from pith.testing import call


def bash(command):
    return call("bash", command=command)


def saves(work, files, then):
    """The user saves files while the model is thinking."""

    def step(_request):
        work.put(files)
        return then

    return step


CHANGES = {
    "content": r"printf 'a\r\n\0\377' > a; printf x >> d/e/f",
    "same size and time": "touch -r a t; echo 9 > a; touch -r t a; rm t",
    "everything removed": "rm -rf a d empty link .env script .gitignore .gitattributes inner/n",
    "modes": "chmod 644 .env; chmod -x script; chmod 700 d; chmod 444 a",
    "links": "ln -sfn nowhere link; rm a; ln -s script a; ln -s /etc outside",
    "link to file": "rm link; echo x > link",
    "hard link": "ln -f script a",
    "file and folder swap": "rm a; mkdir -p a/b; echo x > a/b/c; rm -r d; echo x > d",
    "folder to link": "mv d moved; ln -s moved d",
    "odd names": r"touch -- $'new\nline' $'\xff\xfe' '-rf' ' a ' '*' ':(top)x' '\"q\"' é git~1 .GIT",
    "nested repository": "echo changed > inner/n; echo new > inner/m",
    "empty folders": "rmdir empty; mkdir -p x/y/z",
    "read-only folder": "echo 2 > d/e/f; mkdir r; touch r/x; chmod 555 d/e",
    "newly ignored file": "echo a >> .gitignore; echo 2 > a",
}


@pytest.mark.parametrize("command", CHANGES.values(), ids=CHANGES)
def test_a_command_is_undone_and_redone_exactly(trial, work, picture, pith, command):
    work.put({"a": "1\n", "d/e/f": "f\r\n", ".env": "A=1\n", "script": "#!/bin/sh\n", "inner/n": "n\n"})
    work.put({".gitignore": ".env\n", ".gitattributes": "* text eol=lf ident\n", "inner/.git/HEAD": "ref: x\n"})
    (work / "empty").mkdir()
    (work / "link").symlink_to("a")
    (work / ".env").chmod(0o600)
    (work / "script").chmod(0o755)
    before = picture()
    trial().run(bash(command))
    after = picture()
    assert after != before
    for _ in range(2):
        assert pith("undo")[0] == 0
        assert picture() == before
        assert pith("redo")[0] == 0
        assert picture() == after


def test_turns_move_one_by_one_across_sessions(trial, work, pith):
    first = trial()
    first.run(bash("echo 1 > a"), task="One.")
    first.run(bash("echo 2 > a"), task="Two.")
    first.run(bash("true"), task="Changes nothing.")
    trial().run(call("write", path="new/b", content="b"), task="Three.")
    assert pith("undo") == (0, "Undid: Three.\n  removed  new/b\n")
    assert not (work / "new").exists()
    assert pith("undo") == (0, "Undid: Two.\n  restored a\n")
    assert pith("undo")[0] == 0
    assert work.files() == {}
    assert pith("undo")[0] == 1
    assert [pith("redo")[1].split("\n")[0] for _ in range(3)] == ["Redid: One.", "Redid: Two.", "Redid: Three."]
    assert work.files() == {"a": b"2\n", "new/b": b"b"}
    assert pith("redo")[0] == 1


def test_the_users_repository_is_not_touched(trial, work, pith):
    work.commit({"a": "1\n"})
    work.put({"a": "stashed\n"})
    work.git("stash", "-q")
    work.put({"staged": "s\n"})
    work.git("add", "staged")

    def git_files():
        return {path: path.read_bytes() for path in (work / ".git").rglob("*") if path.is_file()}

    before = git_files()
    trial().run(bash("echo 2 > a; rm staged"))
    pith("undo")
    assert work.files() == {"a": b"1\n", "staged": b"s\n"}
    assert git_files() == before


def test_what_an_editor_saves_in_mid_turn_survives(trial, work, pith):
    work.put(dict.fromkeys(("other", "before", "between", "after", "pith"), "0\n"))
    outcome = trial().run(
        bash("echo pith | tee -a between after pith"),
        saves(
            work,
            {"other": "mine\n", "new": "mine\n", "before": "mine\n", "between": "mine\n"},
            bash("echo pith | tee -a before between"),
        ),
        saves(work, {"after": "mine\n"}, "done"),
    )
    assert outcome.changed == ("after", "before", "between", "pith")
    code, said = pith("undo")
    assert work.files() == dict.fromkeys(("other", "new", "before", "between", "after"), b"mine\n") | {"pith": b"0\n"}
    assert code == 4
    assert "left     after (changed since)" in said
    assert "in part  between (also changed by someone else" in said


def test_force_finishes_the_same_turn_and_redo_brings_the_users_version_back(trial, work, pith):
    session = trial()
    session.run(bash("echo 0 > a; echo 0 > b"))
    session.run(bash("echo 1 > a; echo 1 > b"))
    work.put({"a": "mine\n"})
    assert pith("undo")[0] == 4
    assert work.files() == {"a": b"mine\n", "b": b"0\n"}
    assert pith("undo", "--force")[0] == 0
    assert work.files() == {"a": b"0\n", "b": b"0\n"}
    pith("redo")
    assert work.files() == {"a": b"mine\n", "b": b"1\n"}


def test_redo_leaves_what_changed_after_the_undo(trial, work, pith):
    trial().run(bash("echo 1 > a; mkdir d; echo 1 > d/b"))
    work.put({"d/later": "mine"})
    assert pith("undo")[0] == 0
    work.put({"a": "mine"})
    assert pith("redo")[0] == 4
    assert work.files() == {"a": b"mine", "d/b": b"1\n", "d/later": b"mine"}


@pytest.mark.parametrize(
    ("choice", "files"),
    [(0, {"a": b"mine"}), (1, {}), (2, {"a": b"mine", "b": b"1\n"})],
    ids=["keep", "overwrite", "cancel"],
)
def test_undo_asks_about_a_file_that_changed_since(trial, work, slash, choice, files):
    questions = []
    session = trial(on_question=lambda question: questions.append(question) or Answer(question.options[choice]))
    session.run(bash("echo 1 > a; echo 1 > b"))
    work.put({"a": "mine"})
    slash(session, "/undo")
    assert [question.detail for question in questions] == ["a (changed since)"]
    assert work.files() == files


def test_undo_never_writes_through_a_link_that_took_a_folders_place(trial, work, home, pith):
    work.put({"d/a": "1"})
    trial().run(bash("rm d/a"))
    (work / "d").rmdir()
    (work / "d").symlink_to(home.path)
    assert "a link has taken" in pith("undo", "--force")[1]
    assert not (home / "a").exists()


def test_what_is_not_covered_is_named_and_never_removed(trial, work, pith, monkeypatch):
    monkeypatch.setattr(snapshots, "LARGEST_FILE", 100)
    work.put({".gitignore": "data/\nout/\n", "data/x": "x", "big": "b" * 200, "out/y": "y"})
    session = trial()
    session.run(bash("echo out/ > .gitignore; echo small > big; seq 100 > huge"))
    assert session.notices("undo") == ["Undo does not cover what commands change in: big, data/, out/."]
    _, said = pith("undo")
    assert work.files().keys() == {".gitignore", "data/x", "big", "huge", "out/y"}
    assert said.splitlines()[1:] == [
        "  restored .gitignore",
        "  left     big (not covered)",
        "  left     huge (not covered)",
    ]


def test_tracked_files_and_edits_in_ignored_folders_are_covered(trial, work, pith):
    work.commit({"build/tracked": "1"})
    work.put({".gitignore": "build/\nout/\n", "out/edited": "1"})
    before = work.files()
    trial().run(bash("rm build/tracked"), call("edit", path="out/edited", old_string="1", new_string="2"))
    assert work.files()["out/edited"] == b"2"
    pith("undo")
    assert work.files() == before


def test_a_home_folder_is_not_copied_but_edits_are_undone(trial, home, state, slash):
    home.put({"diary": "dear diary", "notes": "1"})
    session = trial(root=home.path)
    session.run(bash("touch made"), call("edit", path="notes", old_string="1", new_string="2"))
    assert "is a home folder" in session.notices("undo")[0]
    assert len(list(state.path.glob("checkpoints/*/objects/??/*"))) == 2
    slash(session, "/undo")
    assert (home / "notes").read_text() == "1"


def test_a_folder_of_too_many_files_is_not_copied(trial, work, state, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_FILES", 5)
    work.put({f"f{n}": str(n) for n in range(9)})
    session = trial()
    assert session.run(bash("touch a"), bash("touch b")).status == "done"
    assert len(session.notices("undo")) == 1
    assert not list(state.path.glob("checkpoints/*/objects/??/*"))


def test_piths_own_folder_inside_the_workspace_is_left_out(trial, work):
    assert trial(home=work / "state").run(bash("touch a"), bash("touch b")).changed == ("a", "b")


def test_a_turn_that_only_reads_makes_no_store(trial, work, state):
    work.put({"a": "1"})
    trial().run(call("read", path="a"))
    assert not (state / "checkpoints").exists()


def test_changed_leaves_out_what_ended_as_it_began(trial, work):
    work.put({"a": "1\n"})
    steps = call("write", path="draft", content="x"), bash("echo 2 > a; touch b"), bash("rm draft; echo 1 > a")
    assert trial().run(*steps).changed == ("b",)


def test_a_formatter_hooks_work_counts_as_the_calls(trial, work, pith):
    session = trial()
    session.agent.on("after_tool")(lambda *_: work.put({"a": "formatted"}))
    session.run(call("write", path="a", content="raw"))
    assert pith("undo")[0] == 0
    assert work.files() == {}


def test_a_sub_agents_changes_belong_to_the_parents_turn(trial, work, slash):
    session = trial()
    parent = session.agent

    @parent.tool(read_only=True)
    async def delegate() -> str:
        """Hand the task on."""
        async with parent.spawn() as child:
            return (await child.run_async("Do it.")).answer

    outcome = session.run(bash("touch own"), call("delegate"), bash("touch childs"), "report")
    assert outcome.changed == ("childs", "own")
    slash(session, "/undo")
    assert work.files() == {}


def test_an_interrupted_command_is_undone(trial, work, pith):
    agent = trial(bash("touch a; sleep 30")).agent

    async def interrupt():
        async with agent:
            turn = asyncio.create_task(agent.run_async("Go."))
            while not (work / "a").exists():
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])

    asyncio.run(interrupt())
    assert pith("undo")[0] == 0
    assert work.files() == {}


def test_a_call_does_not_run_without_its_checkpoint(trial, work, state):
    state.put({"checkpoints": "a file in the way"})
    outcome = trial().run(bash("touch a"))
    assert (outcome.status, work.files()) == ("error", {})
    assert "was not run" in outcome.reason


def test_the_model_is_told_once_even_after_a_restart(trial, pith):
    first = trial()
    first.run(bash("touch a"), task="Make a.")
    first.agent.close()
    pith("undo")
    second = trial(resume="latest")
    second.run()
    assert 'undid the file changes of the turn "Make a.". Now as before that turn: a.' in second.news()
    second.run()
    assert "undid" not in second.news()
    pith("redo")
    second.run()
    assert "redid" in second.news()


def test_undo_in_a_session_leaves_another_sessions_turn(trial, work, slash):
    mine, other = trial(), trial()
    mine.run(bash("touch a"))
    other.run(bash("touch b"))
    slash(mine, "/undo")
    assert slash(mine, "/undo") == "There is nothing to undo."
    assert work.files() == {"b": b""}


def test_a_fresh_session_can_undo_the_one_before(trial, work, slash):
    trial().run(bash("touch a"))
    fresh = trial(on_question=lambda _: Answer("yes"))
    slash(fresh, "/undo")
    assert work.files() == {}
    slash(fresh, "/redo")
    assert work.files() == {"a": b""}


@pytest.mark.parametrize(
    ("scope", "content", "remembers", "note"),
    [
        ("", b"1\n", False, None),
        ("files", b"1\n", True, "undid the file changes"),
        ("conversation", b"3\n", False, "keep later changes: a"),
    ],
)
def test_rewind(trial, work, slash, scope, content, remembers, note):
    session = trial()
    for number in "123":
        session.run(bash(f"echo {number} > a"), task=f"Task {number}.")
    slash(session, f"/rewind 2 {scope}")
    assert work.files() == {"a": content}
    session.run(task="Next.")
    texts = [message.text for message in session.model.requests[-1].messages]
    assert texts[0].startswith("Task 1.")
    assert any(text.startswith("Task 2.") for text in texts) == remembers
    assert note in texts[-1] if note else "The user" not in texts[-1]
    assert "Task 3." in session.agent.journal.path.read_text()


def test_rewind_asks_which_turn_and_explains_bad_words(trial, work, slash):
    session = trial(on_question=lambda question: Answer(question.options[0]))
    session.run(bash("touch a"), task="Make a.")
    for words in ("7", "0", "one", "1 2", "1 sideways"):
        with pytest.raises(CommandError, match=r"turn 1: Make a\."):
            slash(session, f"/rewind {words}")
    slash(session, "/rewind")
    assert (work.files(), session.agent.context.messages) == ({}, [])


def test_diff_shows_the_sessions_changes_alone(trial, work, slash):
    work.put({"a": "1\n", "gone": "x\n", "script": ""})
    session = trial()
    assert slash(session, "/diff") == "This session has changed no files."
    session.run(bash("echo 2 > a; rm gone"))
    work.put({"mine": "m\n"})
    session.run(bash(r"echo 3 > a; printf '\0' > bin; chmod +x script"))
    shown = slash(session, "/diff")
    assert all(text in shown for text in ("-1\n+3", "-x", "(binary file created)", "became -rwx"))
    assert history.changed_files(session.agent) == ["a", "bin", "gone", "script"]


def test_an_undo_that_is_cut_short_is_finished_by_the_next(trial, work, pith, monkeypatch):
    trial().run(bash("touch a b"))

    def die_halfway(store, changes, restore=checkpoints.Checkpoints.restore):
        restore(store, changes[:1])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.Checkpoints, "restore", die_halfway)
        assert pith("undo")[0] == 130
    pith("undo")
    assert work.files() == {}
    pith("redo")
    assert work.files().keys() == {"a", "b"}


def test_a_damaged_copy_is_reported_and_the_file_kept(trial, work, state, pith):
    work.put({"a": "1\n"})
    blob = subprocess.check_output(["git", "hash-object", work / "a"], text=True).strip()
    trial().run(bash("echo 2 > a"))
    next(state.path.glob(f"checkpoints/*/objects/{blob[:2]}/{blob[2:]}")).write_bytes(b"damaged")
    code, said = pith("undo")
    assert (code, work.files()) == (1, {"a": b"2\n"})
    assert "missing or damaged" in said


@pytest.mark.parametrize(("name", "old"), [("config", "version = 1"), ("turns/*", '"version":1')])
def test_a_newer_format_is_refused(trial, work, state, pith, name, old):
    trial().run(bash("touch a"))
    path = next(state.path.glob(f"checkpoints/*/{name}"))
    path.write_text(path.read_text().replace(old, old.replace("1", "2")))
    assert "Upgrade pith" in pith("undo")[1]
    assert work.files() == {"a": b""}


def test_state_is_private(trial, work, home):
    work.put({f"f{n}": str(n) for n in range(250)} | {".env": "DB_PASSWORD=madeUp-7hT2pX9v\n"})
    umask = os.umask(0)
    try:
        session = trial(home=home / "fresh")
        session.run(bash("cat .env; seq 50000; touch a"))
        session.agent.close()
    finally:
        os.umask(umask)
    assert session.seen(events.CallFinished)[0].result.status == "ok"
    paths = [home / "fresh", *(home / "fresh").rglob("*")]
    assert {"checkpoints", "sessions", "spill", "mask-key"} <= {path.name for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_rewind_takes_the_shell_back_to_where_it_was(trial, work, slash):
    work.put({"d/a": ""})
    session = trial()
    session.run(bash("cd d"))
    slash(session, "/rewind 1")
    session.run(call("write", path="b", content=""))
    assert work.files().keys() == {"d/a", "b"}


def test_a_file_that_is_found_under_two_spellings_is_not_lost(trial, work, pith, monkeypatch):
    """As on a disk that ignores case, where `readme` is still found after `mv readme README`."""
    work.put({"readme": "text"})
    trial().run(bash("mv readme README"))
    lstat = os.lstat
    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lambda path, **more: lstat(str(path).replace("readme", "README"), **more))
        assert pith("undo")[0] == 0
    assert work.files() == {"readme": b"text"}


def test_the_way_back_in_mid_turn_spares_the_users_saves(trial, work):
    work.put({"a": "0\n", "b": "0\n"})
    session = trial()

    def roll_back(_request):
        work.put({"b": "mine\n"})
        store = checkpoints.of(session.agent.workspace)
        left = restoring.roll_back(store, history.running_turn(store, session.agent)).left
        assert left == {"b": "changed since"}
        return "done"

    session.run(bash("echo 1 > b; touch c"), saves(work, {"a": "mine\n"}, bash("echo 1 >> a")), roll_back)
    assert work.files() == {"a": b"mine\n", "b": b"mine\n"}


def test_what_another_session_writes_during_a_command_is_not_taken_for_the_commands(trial, work, slash):
    session, other = trial(), trial()

    @session.agent.tool
    def slow() -> str:
        """Change a file, and take so long that the other session does too."""
        work.put({"mine": ""})
        return other.run(call("write", path="theirs", content="")).status

    assert session.run(call("slow")).changed == ("mine",)
    slash(session, "/undo")
    assert work.files() == {"theirs": b""}
