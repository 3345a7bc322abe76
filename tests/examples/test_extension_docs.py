"""The tables in the pages on extending pith match the product."""

import re
from pathlib import Path
from typing import get_args

import pith
import pith.testing
from pith.core.hooks import Seam

DOCS = Path(__file__).parents[2] / "docs"


def row(page, first_cell):
    line = next(line for line in (DOCS / page).read_text().split("\n") if line.startswith(f"| `{first_cell}` |"))
    return re.findall(r"`(\w+)`", line.split("|", 2)[2])


def test_the_public_names_are_those_in_the_page(trial):
    assert sorted(row("library.md", "pith")) == sorted(pith.__all__)
    agent = trial().agent
    for name, owner in {"pith.testing": pith.testing, "agent": agent, "agent.workspace": agent.workspace}.items():
        assert [key for key in row("library.md", name) if not hasattr(owner, key)] == []


def test_every_seam_and_event_is_in_its_table():
    for page in ("hooks.md", "library.md"):
        first_cells = "".join(re.findall(r"(?m)^\|[^|]*", (DOCS / page).read_text()))
        assert [seam for seam in get_args(Seam) if f"`{seam}`" not in first_cells] == []
    for kind in pith.events.Event.__subclasses__():
        if kind.__module__.startswith("pith."):
            assert set(kind.__struct_fields__) <= set(row("library.md", kind.__struct_config__.tag))
