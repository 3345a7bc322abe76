"""The `grep` tool against bare `rg`, in turn, on 50,000 files: `.venv/bin/python benchmarks/grep_speed.py [ROUNDS]`.

The tool's time runs from the start of its call to the end, with every feature on. A .gitignore, a .pithignore and a
deny rule are in force, and each hides a file that matches.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import pith
from pith import events
from pith.testing import ScriptedModel, call

FILES = 50_000
IGNORED = "*.pyc *.log *.so *.egg-info/ build/ dist/ node_modules/ .env .venv/ .idea/ .coverage /site"
HIDDEN = ["build/a.py", "diary/a.py", "payroll/a.py"]
SEARCHES = {  # the tool's arguments, those of rg, and a part of the right result
    "one match": ({"pattern": "needle_[0-9]+"}, ["-n"], "f49999.py:1:needle_7"),
    "one match, with a glob": ({"pattern": "needle_[0-9]+", "glob": "*.py"}, ["-n", "-g*.py"], "f49999.py:1:"),
    "files, one match": ({"pattern": "needle_[0-9]+", "output": "files"}, ["-l"], "f49999.py"),
    "count, 500 files match": ({"pattern": "def f[0-9]*77\\(", "output": "count"}, ["-c"], "in 500 files"),
    "every file matches": ({"pattern": "return"}, ["-n"], "more matches"),
    "count, every file matches": ({"pattern": "return", "output": "count"}, ["-c"], "count stopped"),
}


def fill(root):
    for number in range(FILES):
        path = root / f"p{number // 1000}/m{number // 50}/f{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def f{number}(value):\n    return value + {number}\n\n" * 25)
    path.write_text("needle_7 = 1\n")
    for name in HIDDEN:
        (root / name).parent.mkdir()
        (root / name).write_text("needle_8 = 1\nreturn\n")
    (root / ".gitignore").write_text(IGNORED.replace(" ", "\n"))
    (root / ".pithignore").write_text("diary/\n")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)


def main(rounds):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        root, model, clock = Path(scratch, "work"), ScriptedModel(), {}
        fill(root)

        def listen(event):
            clock[type(event)] = time.perf_counter(), event

        options = {"root": root, "home": Path(scratch, "home"), "deny": ["Read(payroll/**)"], "on_event": listen}
        with pith.create_agent(model, **options) as agent:

            def tool(arguments, expected):
                model.steps = [call("grep", **arguments), "done"]
                agent.run("Search.")
                (began, _), (ended, finished) = clock[events.CallStarted], clock[events.CallFinished]
                assert expected in finished.result.text, finished.result.text
                assert not any(name in finished.result.text for name in HIDDEN)
                return ended - began

            def bare(pattern, flags):
                began = time.perf_counter()
                subprocess.run(["rg", "--no-config", *flags, pattern, "."], cwd=root, capture_output=True, check=True)
                return time.perf_counter() - began

            print("| search | rg | grep | ratio |\n|---|---|---|---|")
            for title, (arguments, flags, expected) in SEARCHES.items():
                pairs = [(bare(arguments["pattern"], flags), tool(arguments, expected)) for _ in range(rounds)]
                theirs, ours = (1000 * median(times) for times in zip(*pairs, strict=True))
                print(f"| {title} | {theirs:.0f} ms | {ours:.0f} ms | {median(b / a for a, b in pairs):.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 7)
