"""Code without its comments, by the language's grammar: `//` divides in Python, and `#` may stand in a string."""

from __future__ import annotations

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
