"""What finding a model costs, and what the saved prompt cache spares: `.venv/bin/python benchmarks/models.py`.

The second part needs scripts/install-servers. Only ports that this script opened are probed.
"""

import os
import socket
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pith
from pith.agent.settings import Settings
from pith.core.messages import Usage
from pith.core.model import ModelInfo
from pith.host.folders import Folders
from pith.models import discover, prices
from pith.models.connect import connect
from pith.models.local.server import Server

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import install_servers as parts
from support import real


def timed(label, work, rounds=1):
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    print(f"{label:<56}{median(times) * 1000:>9.1f} ms", flush=True)
    return result


def held_port(listening):
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    if listening:
        held.listen()
    return held


def finding(folders):
    def survey(*held):
        return discover.scan(discover.addresses([one.getsockname()[1] for one in held], {}))

    closed, silent = [held_port(False) for _ in range(5)], held_port(True)
    timed("discovery, five closed ports", lambda: survey(*closed), 9)
    timed("discovery, with one port that never answers", lambda: survey(silent, *closed), 3)
    with real.llama_server() as url:
        timed("--base-url, learning all about llama.cpp", lambda: connect(Settings(base_url=url), {}, folders), 9)
    info = ModelInfo("claude-sonnet-5-5", server="anthropic")
    timed("first price (hosted models only)", lambda: prices.price(info, Usage(1000), {}))
    timed("each later price", lambda: prices.price(info, Usage(1000), {}), 9)


def resuming(home, root):
    os.environ["PITH_LLAMA_SERVER"] = str(parts.LLAMA_SERVER)
    os.environ.setdefault("LLAMA_ARG_THREADS", "1")
    server = Server(home / "local")
    options = {"root": root, "home": home, "max_output": 1, "features": {"text_protocol": False, "quality": False}}

    def turn(label, task, resume="latest"):
        with timed(
            "  start the server", lambda: pith.create_agent(f"local:{parts.GGUF}", resume=resume, **options)
        ) as agent:
            usage = timed(f"  {label}", lambda: agent.run(task)).usage
        print(f"    {usage.cached:,} of {usage.input:,} prompt tokens were cached")
        timed("  save the cache and stop", server.stop)

    try:
        print("A first session:")
        turn("first reply", " ".join(f"Line {number} says little." for number in range(100)), resume=None)
        print(f"Resumed, with the saved cache ({sum(p.stat().st_size for p in server.caches.iterdir()) / 1e6:.0f} MB):")
        turn("next reply", "Go on.")
        for saved in server.caches.iterdir():
            saved.unlink()
        print("Resumed, without it:")
        turn("next reply", "Go on.")
    finally:
        server.stop()


if __name__ == "__main__":
    if not parts.GGUF.exists():
        sys.exit("Run scripts/install-servers first.")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as root:
        finding(Folders.find(home))
        resuming(Path(home).resolve(), root)
