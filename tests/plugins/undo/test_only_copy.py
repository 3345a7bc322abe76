"""Undo and rollback never remove the only copy of data that checkpoints do not cover."""

import gzip
import io
import json
import random
import shutil
import tarfile

import pytest

from pith.core.events import Answer
from pith.plugins.undo.checkpoints import inventory, snapshots
from pith.plugins.undo.checkpoints.pruning import prune
from pith.testing import call
from support.harness import PYTHON, Folder, wait_for

LARGE = 20_000
FILES = {
    ".gitignore": "data/\nout/\n",
    "a": "covered a\n",
    "src/b": "covered b\n",
    "data/x": "the only x\n",
    "data/deep/y": "the only y\n",
    "big": "the only big\n".ljust(LARGE + 1, "."),
    "inner/n": "covered n\n",
    "inner/.git/HEAD": "the only history\n",
    "node_modules/p/index.js": "patched by hand\n",
}


def bash(command):
    return call("bash", command=command)


@pytest.fixture(autouse=True)
def project(work, monkeypatch):
    monkeypatch.setattr(snapshots, "LARGEST_FILE", LARGE)
    work.put(FILES)


MOVES = {
    "an ignored folder": ["mv data datasets"],
    "to another ignored name": ["mv data out"],
    "in two steps": ["mv data one", "mkdir two; mv one two/three"],
    "and add to the folder": ["mv data datasets; mv a datasets/z", "mv datasets/z a"],
    "a file out": ["mv data/x x"],
    "everything out": ["mv data/* src; rmdir data"],
    "over a covered file": ["mv data/x a"],
    "in place of a covered folder": ["rm -r src; mv data src"],
    "and make the folder again": ["mv data old; mkdir data"],
    "within an ignored folder": ["mv data/x data/z"],
    "a chain": ["mv data/x data/z; mv data/deep/y data/x"],
    "a file in": ["mv a data/"],
    "a folder in": ["mkdir out; mv src out/"],
    "a large file": ["mv big src/huge"],
    "a large file over a small one": ["mv big a"],
    "a large file in": ["mv big data/"],
    "a nested repository": ["mv inner src/lib"],
    "a nested repository in": ["mv inner data/"],
    "a .git folder": ["mv inner/.git history"],
    "a package": ["mv node_modules/p vendor"],
    "and ignore the new name": ["mv src code; echo code/ >> .gitignore"],
    "and stop ignoring": ["echo > .gitignore", "mv data datasets"],
    "by a hard link": ["ln data/x x", "rm data/x"],
}


@pytest.mark.parametrize("commands", MOVES.values(), ids=MOVES)
def test_a_move_is_undone_and_redone_exactly(trial, work, pith, commands):
    before = work.files()
    trial().run(*map(bash, commands))
    after = work.files()
    assert after != before
    for _ in range(2):
        code, said = pith("undo")
        assert (code, work.files()) == (0, before), said
        code, said = pith("redo")
        assert (code, work.files()) == (0, after), said


COPIES = {
    "tar": (["tar czf copy data && rm -r data"], "lost     data/x"),
    "zip, in two calls": ([f"{PYTHON} -m zipfile -c copy data", "rm -r data"], "lost     data/deep/y"),
    "a large file": (["gzip -c big > copy; rm big"], "lost     big"),
    "a nested repository": (["tar cf copy inner; rm -rf inner"], "lost     inner/.git/"),
    "converted": (["base64 data/x > copy", "rm data/x"], "lost     data/x"),
    "emptied": (["base64 data/x > copy; : > data/x"], "left     data/x"),
    "overwritten": (["cp data/x copy; echo something else > data/x"], "left     data/x"),
    "moved and replaced": (["mv data/x copy; echo something else > data/x"], "left     data/x"),
    "moved and changed": (["mv data/x copy", "echo more >> copy"], "lost     data/x"),
}


@pytest.mark.parametrize(("commands", "named"), COPIES.values(), ids=COPIES)
def test_what_may_be_the_only_copy_is_kept_and_named(trial, work, pith, commands, named):
    trial().run(call("write", path="unrelated", content="u"), *map(bash, commands))
    copy = work.files()["copy"]
    code, said = pith("undo")
    assert (code, work.files()["copy"], "unrelated" in work.files()) == (4, copy, False)
    assert "kept     copy (may be the only copy" in said
    assert named in said


def test_force_removes_an_only_copy_only_after_it_was_named(trial, work, pith):
    trial().run(bash("cp data/x copy; rm data/x"))
    assert (pith("undo", "--force")[0], "copy" in work.files()) == (4, True)
    pith("undo", "--force")
    assert "copy" not in work.files()
    pith("redo")
    assert work.files()["copy"] == b"the only x\n"


IN_THE_WAY = {
    "a file": ("cat data/x >> a; rm data/x", "a", "a.pith-kept"),
    "a large file": ("cat big >> a", "a", "a.pith-kept"),
    "a folder": ("rm a; mkdir a; cp data/x a; rm data/x", "a/x", "a.pith-kept/x"),
    "a file in a folder's place": ("rm -r src; cp data/x src; rm data/x", "src", "src.pith-kept"),
}


@pytest.mark.parametrize(("command", "path", "aside"), IN_THE_WAY.values(), ids=IN_THE_WAY)
def test_an_only_copy_that_is_in_the_way_gets_another_name(trial, work, pith, command, path, aside):
    trial().run(bash(command))
    after = work.files()
    code, said = pith("undo")
    assert (code, work.files()[aside]) == (4, after[path]), said
    assert (work.files()["a"], work.files()["src/b"]) == (b"covered a\n", b"covered b\n")
    assert (pith("redo")[0], work.files()) == (0, after)


@pytest.mark.parametrize(("choice", "kept"), [(0, True), (1, False)])
def test_slash_undo_asks_about_an_only_copy(trial, work, slash, choice, kept):
    questions = []
    session = trial(on_question=lambda question: questions.append(question) or Answer(question.options[choice]))
    session.run(bash("gzip -c data/x > copy; rm data/x"))
    slash(session, "/undo")
    assert [question.detail.split(" (")[0] for question in questions] == ["copy"]
    assert ("copy" in work.files()) == kept


def test_an_archive_is_kept_if_the_data_was_deleted_after_its_turn(trial, work, state, pith):
    session = trial()
    session.run(bash("tar czf copy data; echo 2 > a"))
    session.agent.close()
    prune(next(state.path.glob("checkpoints/*")), 30, 1)
    shutil.rmtree(work / "data")
    assert pith("undo")[0] == 4
    assert (work.files()["a"], "copy" in work.files()) == (b"covered a\n", True)


def test_a_renamed_file_is_kept_if_its_old_name_cannot_be_restored(trial, work, pith):
    trial().run(bash("mv a renamed"))
    work.put({"a": "mine"})
    assert pith("undo")[0] == 4
    assert work.files()["renamed"] == b"covered a\n"


@pytest.mark.parametrize("added", [True, False], ids=["an added folder", "no sandbox"])
def test_a_file_from_outside_the_workspace_is_not_lost(trial, work, pith, tmp_path, added):
    outside = Folder(tmp_path.resolve() / "outside")
    outside.put({"report": "the only report"})
    options = {"add_dirs": [str(outside.path)]} if added else {"features": {"sandbox": False}}
    trial(**options).run(bash(f"mv {outside.path}/rep* ."))
    assert "report" in work.files()
    pith("undo")
    assert b"the only report" in [*work.files().values(), *outside.files().values()]


@pytest.mark.parametrize(
    "command", ["mv data datasets", "cd data/deep; mv y ../..", "cd data; tar cf ../t deep; rm deep/y"]
)
def test_a_folder_that_is_too_large_to_list_loses_nothing(trial, work, pith, monkeypatch, command):
    monkeypatch.setattr(inventory, "MOST_ENTRIES", 0)
    trial().run(bash("sleep 0.02"), bash(command))
    pith("undo")
    assert b"the only y" in b"".join(work.files().values())


HARMLESS = {
    "a log": "echo more >> data/x",
    "a build": "mkdir out; echo built > out/o; echo rebuilt > data/x",
    "an install": "rm -r node_modules; mkdir -p node_modules/q",
    "a scratch file": "touch data/tmp; echo 1 > data/tmp",
    "an archive": "tar czf copy data",
}


@pytest.mark.parametrize("command", HARMLESS.values(), ids=HARMLESS)
def test_ordinary_work_in_ignored_folders_does_not_hinder_undo(trial, work, pith, command):
    trial().run(bash(f"echo 2 > a; echo new > new; {command}"), bash("rm -f data/tmp"))
    pith("undo")
    assert (work.files()["a"], {"new", "copy"} & work.files().keys()) == (b"covered a\n", set())


@pytest.mark.parametrize(
    "command", ["rm data/x", "echo 2 > big", "touch data/new", "rm -r inner/.git", "rm -r node_modules/p"]
)
def test_undo_stops_at_a_turn_that_it_cannot_take_back(trial, work, pith, command):
    session = trial()
    session.run(call("write", path="good", content="work"), task="One.")
    session.run(bash(command), task="Two.")
    code, said = pith("undo")
    assert (code, said.splitlines()[0], "good" in work.files()) == (1, "Cannot undo: Two.", True)
    assert "Another pith undo takes back the turn before: One." in said
    assert pith("undo") == (0, "Undid: One.\n  removed  good\n")


def test_undo_stops_at_a_turn_whose_commands_had_no_checkpoint(trial, work, pith, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_FILES", 2)
    session = trial()
    session.run(call("write", path="good", content="work"))
    session.run(bash("rm a"), task="Two.")
    code, said = pith("undo")
    assert (code, said.splitlines()[0], "good" in work.files()) == (1, "Cannot undo: Two.", True)


def test_an_edit_of_a_large_file_is_undone_with_later_commands_on_it(trial, work, pith):
    before = work.files()
    trial().run(call("edit", path="big", old_string="only", new_string="edited"), bash("echo more >> big"))
    assert (pith("undo"), work.files()) == ((0, "Undid: Do the task.\n  restored big\n"), before)


def test_an_edit_of_a_file_too_large_to_copy_is_warned_of_first(trial, monkeypatch):
    monkeypatch.setattr(snapshots, "LARGEST_NAMED_FILE", LARGE)
    session = trial()
    session.run(call("edit", path="big", old_string="only", new_string="edited"))
    assert session.notices("undo")[0].startswith("Undo cannot take back a change to big")


IGNORING = {
    "by a command": [bash("echo src/ >> .gitignore"), bash("rm src/b")],
    "in the same command": [bash("echo src/ >> .gitignore; echo 2 > src/b")],
    "by an edit": [call("edit", path=".gitignore", old_string="out", new_string="src"), bash("rm -r src")],
    "by a mark": [bash("touch src/CACHEDIR.TAG"), bash("rm src/b")],
}


@pytest.mark.parametrize("steps", IGNORING.values(), ids=IGNORING)
def test_a_folder_stays_covered_for_the_turn_in_which_it_becomes_ignored(trial, work, pith, steps):
    before = work.files()
    trial().run(*steps)
    assert (pith("undo")[0], work.files()) == (0, before)


def test_each_uncovered_folder_is_named_once_before_a_command_can_change_it(trial, work):
    work.put({".gitignore": "*_cache/\n", "api_cache/x": "paid for", ".mypy_cache/x": ""})
    session = trial()
    session.run(bash("mkdir new_cache; touch new_cache/x"), bash("rm -r *_cache"))
    named = [text.partition(": ")[2] for text in session.notices("undo")]
    assert named == ["api_cache/, big, inner/.git/, node_modules/.", "new_cache/."]


def test_a_turn_that_was_logged_without_an_inventory_loses_nothing(trial, work, state, pith):
    """As 0.1.0 wrote them."""
    trial().run(bash("mv data datasets"))
    log = next(state.path.glob("checkpoints/*/turns/*"))
    rows = [json.loads(row) for row in log.read_text().strip().splitlines()]
    older = ({key: row[key] for key in row.keys() - {"inventory", "uncovered", "git"}} for row in rows)
    log.write_text("\n".join(map(json.dumps, older)))
    assert (pith("undo")[0], work.files()["datasets/x"]) == (4, b"the only x\n")


def test_a_move_in_a_killed_command_is_undone(cli, work):
    before = work.files()
    process = cli.start(bash("mv data/x x; sleep 60"))
    wait_for((work / "x").exists)
    process.kill()
    process.wait()
    cli("undo")
    assert work.files() == before


@pytest.mark.parametrize("undo", [True, False], ids=["with undo", "without"])
def test_a_rollback_moves_data_back_and_keeps_an_only_copy(trial, work, undo):
    before = work.files()
    session = trial(verify="false", attempts=3, verify_rounds=0, features={"undo": undo})
    seen = []
    pack = bash("tar czf copy data; rm -r data")
    session.run(bash("mv data datasets; mv big huge"), "done", lambda _: seen.append(work.files()) or pack, "done")
    assert seen == [before]
    assert "copy" in work.files()
    assert "copy (may be the only copy" in session.notices("attempts")[-3]
    assert "copy (may be the only copy" in session.news()


def random_command(chance, work, number):
    paths = sorted(str(path.relative_to(work.path)) for path in work.path.rglob("*") if path.name != ".gitignore")
    folders = [".", *(path for path in paths if (work / path).is_dir())]
    one, other, folder = chance.choice(paths or ["a"]), chance.choice(paths or ["a"]), chance.choice(folders)
    new = f"{folder}/new{number}"
    return chance.choice(
        [
            f"mv {one} {new}",
            f"mv {one} {folder}/",
            f"mv {one} {other}",
            f"mv {one} out",
            f"cp -r {one} {new} && rm -rf {one}",
            f"tar czf new{number}.tgz {one} && rm -rf {one}",
            f"tar cf new{number}.tar {one}",
            f"gzip {one}",
            f"cat {one} >> a && rm {one}",
            f"rm -rf {one}",
            f"echo /{chance.choice(folders)}/ >> .gitignore",
            f"echo '*' > {folder}/.gitignore",
            "echo > .gitignore",
        ]
    )


def unpacked(data):
    if data.startswith(b"\x1f\x8b"):
        return unpacked(gzip.decompress(data))
    if data[257:262] != b"ustar":
        return data
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return data + b"".join(unpacked(archive.extractfile(one).read()) for one in archive if one.isfile())


def survivors(work):
    """Of the original files, those whose text is somewhere in the workspace."""
    everything = b"".join(map(unpacked, work.files().values()))
    return {name for name, text in FILES.items() if name != ".gitignore" and text.encode() in everything}


@pytest.mark.parametrize("seed", range(24))
def test_no_random_turn_loses_data_to_undo_or_rollback(trial, work, pith, seed):
    """What outlived the turn outlives undo. What did not comes back, or was named before the first command."""
    chance, rollback, after = random.Random(seed), seed % 3 == 0, set()

    def step(number):
        return lambda _: bash(
            "; ".join(random_command(chance, work, f"{number}{n}") for n in range(chance.randint(1, 2)))
        )

    def finish(_request):
        after.update(survivors(work))
        return "done"

    before = survivors(work)
    session = trial(**{"verify": "false", "attempts": 2, "verify_rounds": 0} if rollback else {})
    session.run(*map(step, range(chance.randint(1, 4))), finish)
    said = "" if rollback else pith("undo")[1]
    named = tuple(session.notices("undo")[0].partition(": ")[2].removesuffix(".").split(", "))
    assert after <= survivors(work), said
    assert [name for name in before - survivors(work) if not name.startswith(named)] == [], said
