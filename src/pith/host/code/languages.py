"""The tree-sitter grammar for a file. Each is loaded when first needed, and none is downloaded."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Tree

_SUFFIXES = {
    "python": ".py .pyi .pyw",
    "javascript": ".js .mjs .cjs .jsx",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "go": ".go",
    "rust": ".rs",
    "java": ".java",
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hh .hpp .hxx",  # a .h file may be either, and this grammar reads nearly all of C
    "ruby": ".rb .rake",
    "bash": ".sh .bash",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SHARED_WHEELS = {"typescript": ("typescript", "language_typescript"), "tsx": ("typescript", "language_tsx")}
LARGEST_SOURCE = 2 << 20  # characters; past it, a file is generated and parsing takes seconds


def language_of(path: str | os.PathLike[str]) -> str | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())


@cache
def grammar(language: str) -> Language | None:
    """None where its wheel is missing, or does not suit this tree-sitter."""
    wheel, function = _SHARED_WHEELS.get(language, (language, "language"))
    try:
        from tree_sitter import Language

        return Language(getattr(import_module(f"tree_sitter_{wheel}"), function)())
    except (ImportError, ValueError):
        return None


def parse(path: str | os.PathLike[str], source: str) -> Tree | None:
    """The syntax tree of `source`, as UTF-8. None if the path's language is unknown, or the source is huge."""
    language = language_of(path)
    if not language or len(source) > LARGEST_SOURCE or not (found := grammar(language)):
        return None
    from tree_sitter import Parser

    return Parser(found).parse(source.encode(errors="replace"))
