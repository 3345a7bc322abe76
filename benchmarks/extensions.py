"""What extensions cost: the time to the first request, the loop's longest stall, a hook, and prompt bytes."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

import pith
from pith.testing import ScriptedModel, call

RUNS = 5
SERVER = str(Path(__file__).parents[1] / "tests/plugins/mcp/small_mcp_server.py")


def small_server(**variables):
    return {"command": sys.executable, "args": ["-S", SERVER], "env": {"LOG": os.devnull} | variables}


CASES = {
    "no extensions": {},
    "50 skills": {},
    "an MCP server of 100 tools": {"s": small_server(FILLER="89")},
    "one that never answers": {"s": {"command": "sleep", "args": ["600"]}},
    "one that exits at once": {"s": {"command": "false"}},
    "one that prints without end": {"s": {"command": "yes"}},
}


async def measure(case):
    """In a new process, so that no import has been paid for."""
    marks = {}

    def first(request):
        marks["first"], marks["bytes"] = time.time(), len(msgspec.json.encode(request))
        return "done"

    async with pith.create_agent(ScriptedModel(first), profile="small", mcp_servers=CASES[case]) as agent:
        await agent.run_async("Hello.")
        marks["stall"], end = 0, time.monotonic() + 2 * bool(CASES[case])
        while (before := time.monotonic()) < end:
            await asyncio.sleep(0.001)
            marks["stall"] = max(marks["stall"], time.monotonic() - before)
    print(json.dumps(marks))


def in_new_processes(case, folder):
    for number in range(50 * (case == "50 skills")):
        (skill := folder / f".agents/skills/s{number}").mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: s{number}\ndescription: {'Does a thing. ' * 20}\n---\nBody.\n")
    rows = []
    for _ in range(RUNS):
        began = time.time()
        marks = json.loads(subprocess.check_output([sys.executable, Path(__file__).resolve(), case], cwd=folder))
        rows.append((marks["first"] - began, marks["stall"], marks["bytes"]))
    first, stall, size = map(statistics.median, zip(*rows, strict=True))
    print(f"{case:<30}{first * 1000:>11.0f} ms{stall * 1000:>11.0f} ms{size:>14,}")


def seconds_per_call(folder, hooks):
    model = ScriptedModel("warm", *(call("glob", pattern=f"{n}*") for n in range(50)), "done")
    with pith.create_agent(model, root=folder, hooks=hooks) as agent:
        agent.run("Warm up.")
        began = time.perf_counter()
        steps = agent.run("Look.").steps
        return (time.perf_counter() - began) / steps


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=f"{scratch}/home", PITH_HOME=f"{scratch}/home/pith")
        print(f"{'median of ' + str(RUNS):<30}{'first request':>14}{'longest stall':>14}{'request bytes':>14}")
        for number, case in enumerate(CASES):
            (folder := Path(scratch, str(number))).mkdir()
            in_new_processes(case, folder)
        added = seconds_per_call(folder, [{"event": "before_tool", "command": "true"}]) - seconds_per_call(folder, [])
        print(f"a shell hook adds {added * 1000:.1f} ms to a call")


if __name__ == "__main__":
    asyncio.run(measure(sys.argv[1])) if sys.argv[1:] else main()
