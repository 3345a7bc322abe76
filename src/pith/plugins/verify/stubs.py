"""Tells a file whose code is yet to be written from one that has a bug."""

import re

from pith.host.code.comments import without_prose
from pith.host.code.languages import language_of
from pith.host.files import lines
from pith.host.files.named_files import named_files
from pith.plugins.verify import intent
from pith.plugins.verify.project import SHORT_FILE, Project, functions, is_test

SHORTEST_SPECIFICATION = 200  # characters of a task
# A function's head, and then nothing but a placeholder
_STUB = re.compile(
    r"(?s)(?:(?!\breturn\b|:\n).)*?(?::\s+(?:pass|\.\.\.|raise NotImplementedError[^\n]*)"
    r"|\{\s*(?:(?:throw new \w+|todo!|unimplemented!|panic)\([^\n]*\);?\s*)?\}[;,]?)"
)


def are_described(project: Project, task: str) -> bool:
    """A specification may hold any words, so only the file that it names tells what is wanted."""
    if len(task) < SHORTEST_SPECIFICATION or intent.is_only_a_question(task):
        return False
    named = map(project.workspace.relative, named_files(task, project.root))
    return any((text := project.original(name)) is not None and is_unwritten(name, text) for name in named)


def is_unwritten(file: str, source: str) -> bool:
    """Is it a short source file that holds no code, or mostly functions with no body?"""
    if not language_of(file) or is_test(file) or len(source) > SHORT_FILE:
        return False
    if file.endswith(("__init__.py", ".pyi", ".d.ts")) or re.search(r"(?i)abstract|\b(?:ABC|Protocol)\b", source):
        return False  # these are meant to stay so
    rows = lines.split(source)
    bodies = [without_prose("\n".join(rows[one.first - 1 : one.last])).strip() for one in functions(file, source)]
    if not bodies:
        return bool(re.fullmatch(r"(?:class [^\n]+:\s+(?:pass|\.\.\.)|\s)*", without_prose(source)))
    return 2 * sum(map(_is_stub, bodies)) > len(bodies)


def _is_stub(code: str) -> bool:
    is_one_block = code.count("{") <= 1 or "!(" in code  # Rust's placeholders name arguments in braces
    return is_one_block and bool(_STUB.fullmatch(code))
