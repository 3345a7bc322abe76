"""Puts the code in a baseline's reply into its file.

It shares no code with the guided workflow, on purpose: that workflow is measured against these baselines.
"""

from __future__ import annotations

import re
import textwrap
from typing import TYPE_CHECKING

from pith.host.code.languages import parse

if TYPE_CHECKING:
    from tree_sitter import Node

_BLOCK = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)


def apply(reply: str, path: str, source: str, function: str) -> str | None:
    """The file after the first closed code block that changes it. With no `function`, a block is the whole file."""
    for block in _BLOCK.findall(reply):
        code = textwrap.dedent(block)
        changed = _merge(code, path, source, function) if function else code
        if changed and changed.split() != source.split():  # a model may quote the bug before it fixes it
            return changed
    return None


def _merge(code: str, path: str, source: str, function: str) -> str | None:
    """Definitions replace those of the same name. Imports and helpers are added, and usage examples are left out."""
    old = {name: node for node in _statements(path, source) if (name := _name(node))}
    new = _statements(path, code)
    names = [_name(node) for node in new]
    if function not in names or function not in old:
        return None
    replaced, added = {}, []
    for position, (name, node) in enumerate(zip(names, new, strict=True)):
        text = node.text or b""
        if name in old:
            replaced[name] = text
        elif position < names.index(function) or _is_function(node):
            if node.type != "comment" and text not in source.encode():
                added.append(text + b"\n\n")
    replaced[function] = b"".join([*added, replaced[function]])
    result = source.encode()
    for name in sorted(replaced, key=lambda name: -old[name].start_byte):
        result = result[: old[name].start_byte] + replaced[name] + result[old[name].end_byte :]
    return result.decode()


def _statements(path: str, source: str) -> list[Node]:
    tree = parse(path, source)
    return tree.root_node.named_children if tree else []


def _definition(node: Node) -> Node:
    if node.type in ("lexical_declaration", "variable_declaration"):
        return node.named_children[0]
    return node.child_by_field_name("definition") or node  # under a decorator


def _name(node: Node) -> str:
    name = None if "import" in node.type else _definition(node).child_by_field_name("name")
    return name.text.decode() if name and name.text else ""


def _is_function(node: Node) -> bool:
    definition = _definition(node)
    return "function" in (definition.child_by_field_name("value") or definition).type
