"""What the sandbox and the read-only judgement add to a command: medians, in a scratch repository."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from pith.host.folders import Folders
from pith.host.workspace import Workspace
from pith.plugins.permissions.read_only import analyze
from pith.plugins.sandbox.backends import BACK_ENDS, Sandbox, available

ROUNDS = 100


async def start_ms(workspace: Workspace, *, read_only: bool) -> float:
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        code = await workspace.shell.run("true", print, 10, read_only=read_only)
        times.append(time.perf_counter() - began)
        assert code == 0
    return statistics.median(times) * 1000


def judge_ms(workspace: Workspace, command: str) -> float:
    times = []
    for number in range(ROUNDS):
        began = time.perf_counter()
        assert analyze(workspace, f"{command} # {number}").read_only  # a new text each time, or the parse is cached
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


async def main(scratch: Path) -> None:
    subprocess.run(["git", "init", "-q", scratch / "work"], check=True)
    (scratch / "state").mkdir()
    for back_end in ("none", *(name for name in BACK_ENDS if available(name) == name)):
        workspace = Workspace(scratch / "work", Folders.find(scratch / "state"))
        if back_end != "none":
            workspace.shell.confine(Sandbox(back_end, workspace.boundary, network=True))
        usual, reading = await start_ms(workspace, read_only=False), await start_ms(workspace, read_only=True)
        print(f"`true` under {back_end:<11}{usual:5.1f} ms; read-only {reading:5.1f} ms")
        await workspace.shell.close()
    for command in ("grep -rn x . | sort | head", "git status"):
        print(f"judging `{command}`: {judge_ms(workspace, command):.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder).resolve()))
