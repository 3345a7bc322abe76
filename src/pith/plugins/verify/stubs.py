"""Tells a file whose code is yet to be written from one that has a bug."""

import re

from pith.host.code.comments import without_prose
from pith.host.code.languages import language_of
from pith.host.files import lines
from pith.host.files.named_files import named_files
from pith.plugins.verify import commands, intent
from pith.plugins.verify.project import SHORT_FILE, Project, functions, is_test

SHORTEST_SPECIFICATION = 200  # characters of a task
# A function's head, and then nothing but a placeholder
_STUB = re.compile(
    r"(?s)(?:(?!\breturn\b|:\n).)*?(?::\s+(?:pass|\.\.\.|raise NotImplementedError[^\n]*)"
    r"|\{\s*(?:(?:throw new \w+|todo!|unimplemented!|panic)\([^\n]*\);?\s*)?\}[;,]?)"
)


def described(project: Project, task: str) -> set[str]:
    """The named files whose stubs the task specifies. It may hold any words, so the files tell what is wanted."""
    if len(task) < SHORTEST_SPECIFICATION or intent.is_only_a_question(task):
        return set()
    # Among finished code, an empty function may be meant to stay so. It counts if the task gives tests to go by.
    one_is_enough = bool(commands.named_in(task)) and not intent.asks_for_a_command(task)
    named = map(project.workspace.relative, named_files(task, project.root))
    texts = {name: text for name in named if (text := project.original(name)) is not None}
    return {
        name for name, text in texts.items() if is_unwritten(name, text) or (one_is_enough and names_in(name, text))
    }


def is_unwritten(file: str, source: str) -> bool:
    """Is it a short source file that holds no code, or mostly functions with no body?"""
    if len(source) > SHORT_FILE or not _may_have_stubs(file, source):
        return False
    if not (bodies := _bodies(file, source)):
        return bool(re.fullmatch(r"(?:class [^\n]+:\s+(?:pass|\.\.\.)|\s)*", without_prose(source)))
    return 2 * sum(_is_stub(body) for _, body in bodies) > len(bodies)


def names_in(file: str, source: str) -> set[str]:
    """Of the functions that have no body."""
    bodies = _bodies(file, source) if _may_have_stubs(file, source) else []
    return {name for name, body in bodies if _is_stub(body)}


def _may_have_stubs(file: str, source: str) -> bool:
    if file.endswith(("__init__.py", ".pyi", ".d.ts")) or re.search(r"(?i)abstract|\b(?:ABC|Protocol)\b", source):
        return False  # these are meant to stay so
    return bool(language_of(file)) and not is_test(file)


def _bodies(file: str, source: str) -> list[tuple[str, str]]:
    rows = lines.split(source)
    return [
        (one.name, without_prose("\n".join(rows[one.first - 1 : one.last])).strip()) for one in functions(file, source)
    ]


def _is_stub(code: str) -> bool:
    is_one_block = code.count("{") <= 1 or "!(" in code  # Rust's placeholders name arguments in braces
    return is_one_block and bool(_STUB.fullmatch(code))
