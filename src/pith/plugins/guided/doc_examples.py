"""The `>>>` examples in a Python docstring, as a test. They say what the author meant, which a model only guesses."""

import ast
import doctest
import re
from pathlib import Path

from pith.host.code import comments
from pith.plugins.guided.places import Place
from pith.plugins.verify.project import Project, import_root, outline


def import_of(project: Project, file: str, code: str) -> list[str]:
    """The line that imports what `code` uses of a Python file, if anything."""
    defined = {one.name for one in outline(file, project.text(file)) if one.depth == 0}
    module = Path(file).with_suffix("").relative_to(import_root(project.root, file) or Path(file).parent)
    parts = [part for part in module.parts if part != "__init__"]
    used = sorted(defined & set(re.findall(r"\w+", code)))
    can_import = file.endswith(".py") and all(part.isidentifier() for part in parts)
    return [f"from {'.'.join(parts)} import {', '.join(used)}"] if used and can_import else []


def as_a_test(project: Project, place: Place, name: str) -> list[str]:
    """Its lines, or none. Only results that are literals are compared, since the text of others often varies."""
    rows = project.rows(place.file)[place.first - 1 : place.last]
    span, body = comments.docstring(rows), list[str]()
    try:
        docstring = ast.literal_eval("\n".join(rows[span.start : span.stop]).strip())
        examples = doctest.DocTestParser().get_examples(docstring)
    except (SyntaxError, ValueError):
        return []
    for example in examples:
        if example.options or example.exc_msg:
            continue
        source, wanted = example.source.strip(), " ".join(example.want.split("\n")).strip()
        is_compared = _is_a_literal(wanted) and _parses(source, "eval") and not re.search(r"^print\(|#", source)
        body.append(f"assert ({source}) == {wanted}" if is_compared else source)
    if not any(row.startswith("assert ") for row in body):
        return []
    code = "\n".join([*import_of(project, place.file, "\n".join(body)), *body])
    return [f"def {name}():", *(f"    {row}" for row in code.split("\n"))] if _parses(code) else []


def _is_a_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError):
        return False
    return "..." not in text


def _parses(code: str, mode: str = "exec") -> bool:
    try:
        ast.parse(code, mode=mode)
    except SyntaxError:
        return False
    return True
