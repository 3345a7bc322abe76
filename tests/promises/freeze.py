"""What `scripts/freeze-promises` runs. It only ever adds: what is frozen stays."""

import argparse
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from promises import making, surface

import pith
from support.harness import Command, Folder
from support.server import Server


def main():
    parser = argparse.ArgumentParser(prog="scripts/freeze-promises")
    parser.add_argument("what", choices=("surface", "stored"))
    what = parser.parse_args().what
    sample = Path(__file__).with_name(f"stored-{pith.__version__}.txt")
    if what == "stored" and sample.exists():
        sys.exit(f"{sample} exists. Remove it first, and only if that version was never released.")
    with tempfile.TemporaryDirectory() as scratch, closing(Server()) as server:
        base = Path(scratch).resolve()
        own = {"HOME": str(base / "home"), "PITH_HOME": str(base / "home/pith"), "PITH_DISCOVERY_PORTS": "[]"}
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ |= own | {"PATH": path, "LC_ALL": "C.UTF-8"}
        os.umask(0o022)
        if what == "stored":
            sample.write_text(making.make(base, server), encoding="utf-8")
            print(f"Wrote {sample}.")
        else:
            _append(Command(Folder(base / "work").path, server))


def _append(cli):
    known = {line.partition(surface.NEEDS)[0] for line in surface.frozen()}
    found = sorted({line for part in surface.PARTS.values() for line in part(cli)})
    new = [line for line in found if line.partition(surface.NEEDS)[0] not in known]
    if new:
        with surface.FROZEN.open("a", encoding="utf-8") as file:
            file.write("\n".join(["", f"# Since {pith.__version__}", *new, ""]))
    print(f"Added {len(new)} lines to {surface.FROZEN}.")


if __name__ == "__main__":
    main()
