"""What a checkpoint costs, beside `git status` in the same repository.

python benchmarks/checkpoints.py [FILES ...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pith.host.folders import Folders
from pith.host.workspace import Workspace
from pith.plugins.undo import checkpoints

FILES_IN_A_FOLDER = 20
ROUNDS = 11
IGNORED_FILES = 10_000


def make_repository(root: Path, count: int) -> list[Path]:
    paths = []
    for number in range(count):
        folder = number // FILES_IN_A_FOLDER
        path = root / f"package{folder // 50}" / f"module{folder}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 60)
        paths.append(path)
    (root / ".gitignore").write_text("*.log\nbuild/\n.venv/\n")
    git(root, "init", "-q")
    git(root, "-c", "core.bigFileThreshold=1", "add", "-A")  # into one pack, which is quicker
    git(
        root,
        "-c",
        "user.name=benchmark",
        "-c",
        "user.email=b@example.invalid",
        "-c",
        "gc.auto=0",
        "commit",
        "-qm",
        "all",
    )
    time.sleep(1.1)  # or git would read the newest files again each time
    git(root, "status")
    return paths


def git(root: Path, *words: str) -> None:
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *words], cwd=root, env=environment, check=True, stdout=subprocess.DEVNULL)


def milliseconds(work) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def inventory_cost(store: checkpoints.Checkpoints) -> float:
    store.take()
    return statistics.median(milliseconds(lambda: store.save_inventory(store.inventory())) for _ in range(ROUNDS))


def measure(scratch: Path, count: int) -> None:
    root = scratch / "work"
    paths = make_repository(root, count)
    store = checkpoints.of(Workspace(root, Folders.find(scratch / "state")))
    cold = milliseconds(store.take)
    status, warm, restarted = [], [], []
    for number in range(ROUNDS):
        before = store.take()
        for path in paths[number :: count // 3][:3]:
            path.write_text(f"changed in round {number}\n")
        status.append(milliseconds(lambda: git(root, "status", "--porcelain")))
        warm.append(milliseconds(store.take))
        assert len(store.changes(before, store.take())) == 3
        store.close()
        restarted.append(milliseconds(store.take))
    bare = inventory_cost(store)
    for number in range(IGNORED_FILES):
        path = root / f"build/part{number // FILES_IN_A_FOLDER}/file{number}.o"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"built {number}\n")
    full = inventory_cost(store)
    store.close()
    status, warm, restarted = map(statistics.median, (status, warm, restarted))
    print(f"{count:,} files, three of them changed in each of {ROUNDS} rounds (medians)")
    print(f"  git status                 {status:8.0f} ms")
    print(f"  warm checkpoint            {warm:8.0f} ms   {warm / status:.1f} times git status")
    print(f"  first one after a restart  {restarted:8.0f} ms   {restarted / status:.1f} times")
    print(f"  first one ever             {cold:8.0f} ms")
    print(f"  inventory and git's state  {bare:8.0f} ms   {full:.0f} ms with {IGNORED_FILES:,} ignored files")


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (5_000, 50_000)):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch).resolve(), count)
