import os
import shutil
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith.host.folders import Folders
from pith.host.workspace import Workspace
from pith.plugins.undo import checkpoints
from pith.plugins.undo.checkpoints import snapshots
from pith.plugins.undo.checkpoints.pruning import prune
from pith.testing import call
from pith.ui.cli import main


@pytest.fixture
def store(work):
    return checkpoints.of(Workspace(work.path, Folders.find()))


def size_of(path):
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


NAMES = st.sampled_from(["a", "a.b", "a-", "b", "\udcff"])
FILES = st.tuples(st.binary(max_size=2), st.sampled_from([0o644, 0o755, 0o600, 0o444]))
TREES = st.dictionaries(NAMES, st.recursive(FILES | NAMES, lambda inner: st.dictionaries(NAMES, inner), max_leaves=5))


def lay_out(folder, tree):
    for old in folder.iterdir():
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    for name, node in tree.items():
        if isinstance(node, dict):
            (folder / name).mkdir()
            lay_out(folder / name, node)
        elif isinstance(node, str):
            (folder / name).symlink_to(node)
        else:
            (folder / name).write_bytes(node[0])
            (folder / name).chmod(node[1])


@settings(max_examples=60)
@given(TREES, TREES)
def test_any_tree_is_restored_from_any_other(work, store, picture, first, second):
    lay_out(work.path, first)
    before, wanted = store.take(), picture()
    lay_out(work.path, second)
    assert store.restore(store.changes(store.take(), before)) == {}
    assert picture() == wanted


def test_unchanged_files_are_not_read_again_even_by_a_later_run(work, store, monkeypatch):
    work.put({f"d{n % 3}/f{n}": str(n) for n in range(300)})
    time.sleep(0.05)
    first = store.take()
    store.close()
    read = []
    monkeypatch.setattr(snapshots, "save_file", lambda *a, save=snapshots.save_file: read.append(a[1]) or save(*a))
    work.put({"d1/f1": "X"})
    (change,) = store.changes(first, store.take())
    assert read == [os.fsencode(work / "d1/f1")]
    assert (store.read(change.old), store.read(change.new)) == (b"1", b"X")


def test_a_damaged_index_only_costs_time(work, store):
    work.put({"a": "1"})
    first = store.take()
    store.close()
    (store.path / snapshots.INDEX).write_bytes(b"\x92\x01")
    assert store.take() == first


def test_past_the_budget_the_largest_files_are_left_out(work, store, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_NEW_BYTES", 100)
    work.put({"small": "s", "middle": "m" * 50, "large": "l" * 60})
    os.mkfifo(work / "pipe")
    store.take()
    assert store.uncovered() == ["large"]


def test_it_works_without_git(work, store, monkeypatch, picture):
    monkeypatch.setenv("PATH", "/nowhere")
    work.put({f"f{n}": str(n) for n in range(250)})
    before, wanted = store.take(), picture()
    (work / "f7").unlink()
    store.restore(store.changes(store.take(), before))
    assert picture() == wanted


def test_a_kept_checkpoint_is_shown_by_git_after_pruning(work, store):
    work.put({"a": "1\n"})
    start = store.take()
    work.put({"a": "2\n"})
    command = store.keep(store.take(), "attempt-1", since=start)
    work.put({"a": "3\n"})
    store.take()
    store.close()
    prune(store.path, 30, 1)
    assert "-1\n+2\n" in subprocess.check_output(command, shell=True, text=True)


@pytest.mark.parametrize("limit", ["age", "size"])
def test_pruning_drops_old_turns_and_keeps_the_last(trial, work, store, monkeypatch, limit):
    monkeypatch.chdir(work.path)
    work.put({"untouched": "u"})
    session = trial()
    for _ in range(4):
        before = work.files()
        session.run(call("bash", command="head -c 400000 /dev/urandom > a"))
    session.agent.close()
    for log in sorted(store.path.glob("turns/*"))[:-1] if limit == "age" else ():
        age(log, 31)
    (store.path / "pruned").unlink()
    later = trial(undo_megabytes=1 if limit == "size" else 100)
    later.run(call("write", path="untouched", content="refused, as it was not read"))
    later.agent.close()
    assert size_of(store.path) < 1_000_000
    assert main(["undo"]) == 0
    assert work.files() == before
    assert main(["undo"]) == 1
    trial().run(call("bash", command="rm untouched"))
    main(["undo"])
    assert work.files() == before


def test_an_unused_store_is_removed_unless_it_is_open(work, store, tmp_path):
    stores = [checkpoints.of(Workspace(tmp_path / name, Folders.find())) for name in ("old", "open", "recent")]
    for one in (*stores, store):
        one.save("nothing")
        age(one.path / "HEAD", 1 if one is stores[2] else 31)
        if one is not stores[1]:
            one.close()
    prune(store.path, 30, 10**9)
    assert [one.path.exists() for one in stores] == [False, True, True]
