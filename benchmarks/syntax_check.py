"""How often the syntax check rejects valid code, and how often it finds a closing brace that was taken out.

Give it folders of source that compiles: python benchmarks/syntax_check.py /usr/include
"""

import random
import sys
from collections import Counter
from pathlib import Path

from pith.host.code import languages, syntax

SAMPLE, LARGEST = 1000, 60_000


def main(folders):
    chance, counts = random.Random(0), Counter()
    paths = sorted(path for folder in folders for path in Path(folder).rglob("*.*") if path.is_file())
    paths = [p for p in paths if languages.language_of(p) and not syntax.is_exact(p) and p.stat().st_size < LARGEST]
    for path in chance.sample(paths, min(SAMPLE, len(paths))):
        text = path.read_text(errors="replace")
        counts["files"] += 1
        counts["the grammar fails on"] += languages.parse(path, text + "\n").root_node.has_error
        counts["reported"] += (reported := bool(syntax.errors(path, text)))
        lines = text.split("\n")
        if not reported and (braces := [at for at, line in enumerate(lines) if line.strip() == "}"]):
            del lines[chance.choice(braces)]
            counts["braces taken out"] += 1
            counts["found"] += bool(syntax.errors(path, "\n".join(lines)))
    print(", ".join(f"{name}: {number}" for name, number in counts.items()))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
