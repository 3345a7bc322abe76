"""Every code block in the manual has a test, and everything public is mentioned."""

import re
from importlib import import_module
from pathlib import Path
from typing import get_args

from manual.pages import BLOCKS, CLAIMS, INLINE, ROOT, TEXT, find
from promises.surface import PUBLIC

import pith
from pith.core.hooks import Seam

NOT_RUN = {"Try 1, valfilter"}  # the transcript of a run with a real model
MENTIONED = {word for text in INLINE for word in re.findall(r"\w+", text)}


def test_every_code_block_is_run():
    for path in Path(__file__).parent.glob("test_*.py"):  # so that it holds when this test is run alone
        import_module(f"manual.{path.stem}")
    claimed = {words: find(words) for words in CLAIMS | NOT_RUN}
    assert [words for words, text in claimed.items() if text is None] == [], "these match no example, or several"
    assert BLOCKS - set(claimed.values()) == set(), "give each a test with @runs"


def test_every_public_name_seam_and_event_is_mentioned():
    names = {*pith.__all__, *" ".join(PUBLIC.values()).split(), *get_args(Seam), *pith.Plugin.__struct_fields__}
    for kind in pith.events.Event.__subclasses__():
        if kind.__module__.startswith("pith."):
            names |= {kind.__struct_config__.tag, *kind.__struct_fields__}
    assert names - MENTIONED == set()


def test_every_slash_command_is_mentioned(reader):
    [listing] = reader.talk(["/help"])
    commands = set(re.findall(r"(?m)^/[\w-]+", listing))
    assert "/undo" in commands and commands - {text.split()[0] for text in INLINE} == set()


def test_every_benchmark_script_that_is_named_exists():
    named = set(re.findall(r"`(\w+\.py)\b", TEXT))
    assert named and [name for name in named if not (ROOT / "benchmarks" / name).exists()] == []
