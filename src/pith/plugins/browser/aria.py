"""A page's accessibility tree as a short outline, with a reference on each thing that can be used."""

from collections.abc import Iterator, Sequence
from typing import Any

Node = dict[str, Any] | str
_INTERACTIVE = {
    *("link", "button", "textbox", "searchbox", "checkbox", "radio", "switch", "combobox", "listbox", "option"),
    *("slider", "spinbutton", "tab", "menuitem", "menuitemcheckbox", "menuitemradio", "treeitem"),
}
# Roles that only wrap other things. Without a name, they are left out and their content moves up.
_WRAPPERS = {"generic", "text", "group", "paragraph", "list", "listitem", "rowgroup", "none", "presentation", "main"}
_INLINE = {
    "strong",
    "emphasis",
    "code",
    "time",
    "mark",
    "superscript",
    "subscript",
    "cell",
    "columnheader",
    "rowheader",
}
_STATES = ("checked", "selected", "pressed", "expanded", "disabled", "required", "invalid")
MAX_TEXT = 500


def outline(nodes: Sequence[Node]) -> str:
    lines = ["", *_lines(nodes, 0), ""]
    triples = zip(lines, lines[1:], lines[2:], strict=False)
    return "\n".join(line for above, line, below in triples if not (_labels(line, above) or _labels(line, below)))


def _labels(line: str, control: str) -> bool:
    """A label is also the name of the control beside it, and need not be shown twice."""
    return control.lstrip().startswith("- [") and f' "{line.lstrip().removeprefix("- ")}"' in control


def _lines(nodes: Sequence[Node], depth: int) -> Iterator[str]:
    indent = " " * min(depth, 8)
    for node in nodes:
        if (words := _plain_text(node)) is not None:
            if words.strip(" |»«›·•,"):
                yield f"{indent}- {_short(words)}"
            continue
        assert not isinstance(node, str)
        children, text = node.get("children", []), node.get("text", "")
        if node["role"] in _WRAPPERS | _INLINE and not _is_interactive(node) and not _own_name(node):
            yield from _lines(children, depth)
            continue
        if None not in (parts := [_plain_text(child) for child in children]):
            text, children = text or (" | " if node["role"] == "row" else " ").join(map(str, parts)), []
        name = _own_name(node)
        if head := _describe(node, name):
            if text or children or head != node["role"]:
                yield f"{indent}- {head}" + (f": {_short(text)}" if text and text != name else "")
        yield from _lines(children, depth + 1)


def _describe(node: dict[str, Any], name: str) -> str:
    words = ["clickable" if node["role"] == "generic" and _is_interactive(node) else node["role"]]
    if name:
        words.append(f'"{_short(name)}"')
    if _is_interactive(node):
        words.insert(0, f"[{node['ref']}]")
    if (hint := node.get("placeholder")) and hint != name:
        words.append(f"(such as {_short(hint)})")
    words += [
        f"({state})" if node[state] is True else f"({state} {node[state]})" for state in _STATES if node.get(state)
    ]
    return " ".join(words)


def _is_interactive(node: dict[str, Any]) -> bool:
    return "ref" in node and (node["role"] in _INTERACTIVE or node.get("cursor") == "pointer")


def _own_name(node: dict[str, Any]) -> str:
    """A row or a cell is named after its content, which is shown anyway."""
    return "" if node["role"] in ("row", *_INLINE) and node.get("children") else str(node.get("name", ""))


def _plain_text(node: Node) -> str | None:
    """The words of a node that is nothing but words."""
    if isinstance(node, str):
        return node
    if _is_interactive(node) or node["role"] not in _WRAPPERS | _INLINE:
        return None
    children = node.get("children", [])
    if not children:
        return " ".join(dict.fromkeys(filter(None, (node.get("name"), node.get("text")))))
    is_a_sentence = all(isinstance(child, str) or child["role"] in (*_INLINE, "text") for child in children)
    if not is_a_sentence or _own_name(node):
        return None
    parts = [_plain_text(child) for child in children]
    return None if None in parts else " ".join(filter(None, parts))


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}... (extract gives the rest)"
