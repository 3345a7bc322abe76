"""Kills `pith -p` with SIGKILL at random moments, resumes it, and counts what went wrong.

    python benchmarks/kills.py [KILLS] [SEED]

A scripted model runs commands, writes files and edits a large one, with the sandbox and undo on. Each
pith is forked from a process that has imported it, so the kills fall in its work and not in Python's start.
"""

import contextlib
import json
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from pith.agent import loader
from pith.core.calls import NEVER_STARTED, POSSIBLY_DONE
from pith.testing import call
from pith.ui import cli
from support.server import Server

KILLS_IN_A_SESSION = 20
FILLER = "a line that must never be lost\n" * 10_000
LOADED_LATER = (
    "ui.cli.oneshot",
    "ui.cli.undo",
    "plugins.undo.recorder",
    "plugins.undo.commands",
    "models.formats.chat",
)
FAULTS = (
    "lost sessions",
    "repeated commands",
    "half-written files",
    "stray files after resuming",
    "commands missing from the history",
    "commands that ran but were called never started",
    "workspaces that undo did not restore",
)


def run_pith(root: Path, words: list[str]) -> None:
    os.chdir(root)
    os.environ.update(HOME=str(root.parent / "home"), PITH_HOME=str(root.parent / "home/pith"))
    with open(os.devnull, "r+") as nothing:
        for descriptor in (0, 1, 2):
            os.dup2(nothing.fileno(), descriptor)
    while (code := cli.main(words)) == 0 and words[0] == "undo":  # turn by turn, to the first
        pass
    os._exit(code)


class Session:
    def __init__(self, scratch: Path, server: Server, context, tally: Counter) -> None:
        self.root, self.server, self.context, self.tally = scratch / "work", server, context, tally
        self.root.mkdir()
        (scratch / "home").mkdir()
        (self.root / "large").write_text(f"version 0.\n{FILLER}")
        self.runs = 0
        self.strays: set[str] = set()

    def start(self, *words: str):
        process = self.context.Process(target=run_pith, args=(self.root, list(words)))
        process.start()
        return process

    def work(self, task: str, *flags: str):
        self.runs += 1
        run = self.runs

        def edit(_request):
            version = (self.root / "large").read_text().partition("\n")[0]
            return call("edit", path="large", old_string=version, new_string=f"version {run:05}.")

        self.server.steps = [
            call("bash", command=f"echo run{run}a >> log"),
            call("write", path=f"file{run}", content=FILLER[:3100]),
            edit,
            call("bash", command=f"echo run{run}b >> log"),
        ]
        model = "--model", "scripted", "--base-url", self.server.url, "--context-window", "1000000"
        return self.start("-p", task, "--yes", *model, *flags)

    def check_files(self) -> None:
        for path in self.root.iterdir():
            if path.name == "large":
                self.tally["half-written files"] += not re.fullmatch(
                    r"version \d+\.\n", path.read_text()[: -len(FILLER)]
                )
            elif path.name.startswith("file"):
                self.tally["half-written files"] += path.read_text() != FILLER[:3100]
            elif path.name != "log":
                self.strays.add(path.name)

    def check_history(self) -> None:
        process = self.work("Finish.", "--continue")
        process.join()
        self.tally["stray files right after a kill"] += len(self.strays)
        self.tally["stray files after resuming"] += sum((self.root / name).exists() for name in self.strays)
        messages = self.server.requests[-1]["messages"]
        self.tally["lost sessions"] += process.exitcode != 0 or "The first task." not in json.dumps(messages)
        results = {message["tool_call_id"]: message["content"] for message in messages if message["role"] == "tool"}
        calls = [made for message in messages for made in message.get("tool_calls") or []]
        self.tally["lost sessions"] += {made["id"] for made in calls} != results.keys()
        self.tally["calls reported as never started"] += sum(NEVER_STARTED in text for text in results.values())
        self.tally["calls reported as possibly done"] += sum(POSSIBLY_DONE in text for text in results.values())
        for mark, times in Counter((self.root / "log").read_text().split()).items():
            told = [results.get(made["id"], "") for made in calls if f"echo {mark} " in made["function"]["arguments"]]
            self.tally["commands run"] += 1
            self.tally["repeated commands"] += times - 1
            self.tally["commands missing from the history"] += not told
            self.tally["commands that ran but were called never started"] += NEVER_STARTED in "".join(told)

    def check_undo(self) -> None:
        """A write in the last instant before a kill is one that undo asks about, hence --force."""
        self.start("undo", "--force").join()
        files = {path.name: path.read_text() for path in self.root.iterdir()}
        self.tally["workspaces that undo did not restore"] += files != {"large": f"version 0.\n{FILLER}"}

    def suffer(self, kills: int, chance: random.Random) -> None:
        began = time.monotonic()
        self.work("The first task.").join()
        seconds = time.monotonic() - began
        while kills:
            process = self.work("Go on.", "--continue")
            time.sleep(chance.uniform(0, seconds))
            process.kill()
            process.join()
            if process.exitcode == -9:
                kills -= 1
                self.tally["kills"] += 1
            else:
                self.tally["lost sessions"] += process.exitcode != 0
                seconds *= 0.9
            self.check_files()
        self.check_history()
        self.check_undo()


def main(kills: int = 500, seed: int = 1) -> int:
    context = multiprocessing.get_context("forkserver")
    modules = [*(one.source for one in loader.builtin()), *(f"pith.{name}" for name in LOADED_LATER)]
    context.set_forkserver_preload(
        [*modules, "h11", "tree_sitter", "tree_sitter_bash", "ctypes", "difflib", "__main__"]
    )
    tally, chance, began = Counter(), random.Random(seed), time.monotonic()
    while tally["kills"] < kills:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, contextlib.closing(Server()) as server:
            session = Session(Path(scratch).resolve(), server, context, tally)
            session.suffer(min(KILLS_IN_A_SESSION, kills - tally["kills"]), chance)
    for name in (
        "kills",
        "commands run",
        "calls reported as never started",
        "calls reported as possibly done",
        "stray files right after a kill",
        *FAULTS,
    ):
        print(f"{tally[name]:5}  {name}")
    print(f"in {time.monotonic() - began:.0f} s")
    return any(tally[fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
