"""Code without its comments, by the language's grammar: `//` divides in Python, and `#` may stand in a string."""

import re

from pith.host.code import languages


def stripped(file: str, rows: list[str]) -> list[str]:
    """As many lines as were given, with no comments and no spaces at their ends."""
    tree = languages.parse(file, "\n".join(rows) + "\n")
    encoded = [row.encode(errors="replace") for row in rows]
    pending = [tree.root_node] if tree else []
    while pending:  # from the end, so that the columns of earlier comments still hold
        node = pending.pop()
        if not node.type.endswith("comment"):
            pending += node.children
            continue
        (first, start), (last, end) = node.start_point, node.end_point
        for at in range(first, min(last + 1, len(rows))):
            encoded[at] = encoded[at][: start if at == first else 0] + (encoded[at][end:] if at == last else b"")
    return [row.decode(errors="replace").rstrip() for row in encoded]


def meaning(file: str, source: str) -> str:
    """The same for two texts that differ only in comments and blank lines."""
    return "\n".join(filter(None, stripped(file, source.split("\n"))))


def without_prose(code: str) -> str:
    """A quick form of `stripped` that drops docstrings too, for ranking and for parts that do not parse alone."""
    return re.sub(r"""(?s)\"\"\".*?\"\"\"|'''.*?'''|/\*.*?\*/|(?<!\S)(?:#|//)[^\n]*""", "", code)


def docstring(rows: list[str]) -> range:
    """The lines of a Python function that its docstring takes."""
    found = re.match(
        r"(?s)\s*(?:@[^\n]*\n\s*)*(?:async )?def [^\n]*?(?:\(\n.*?)?:[ \t]*(?:#[^\n]*)?\n\s*?"
        r"""^([ \t]*[rRuU]?("{3}|'{3}).*?\2)[ \t]*$""",
        text := "\n".join(rows),
        re.MULTILINE,
    )
    return range(text.count("\n", 0, found.start(1)), text.count("\n", 0, found.end(1)) + 1) if found else range(0)
