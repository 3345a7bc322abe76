"""What a file defines: headings in prose, and classes, functions and types in code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pith.host.code import languages

if TYPE_CHECKING:
    from tree_sitter import Node

MARKDOWN = {".md", ".markdown", ".mdx", ".qmd", ".rmd"}
UNDERLINED = {".rst", ".txt"}
LONGEST_SIGNATURE = 140
DEEPEST = 40  # levels of syntax to look through

# The node types of all the grammars. The first kind may hold more definitions; the second is not looked into.
_CONTAINERS = {
    *("class_definition", "class_declaration", "abstract_class_declaration", "class", "module", "singleton_class"),
    *("interface_declaration", "enum_declaration", "record_declaration", "internal_module", "namespace_definition"),
    *("impl_item", "trait_item", "mod_item", "class_specifier", "struct_specifier"),
}
_LEAVES = {
    *("function_definition", "function_declaration", "generator_function_declaration", "function_item"),
    *("method_definition", "method_declaration", "constructor_declaration", "method", "singleton_method"),
    *("function_signature", "method_signature", "abstract_method_signature", "function_signature_item"),
    *("type_alias_declaration", "type_spec", "type_alias", "type_definition", "type_item", "alias_declaration"),
    *("struct_item", "enum_item", "union_item", "macro_definition", "enum_specifier", "union_specifier"),
    *("preproc_function_def", "annotation_type_declaration"),
}
_BINDINGS = {"variable_declarator", "field_definition", "public_field_definition", "assignment_expression", "pair"}
_FUNCTION_VALUES = {"arrow_function", "function_expression", "generator_function"}
_WRAPPERS = {"decorated_definition", "export_statement", "template_declaration"}
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_ATX = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"([=\-~^\"*+#])\1{2,}\s*$")


class Definition(NamedTuple):
    name: str
    signature: str
    first: int  # lines, from 1
    last: int
    depth: int


def is_prose(path: str) -> bool:
    return os.path.splitext(path)[1].lower() in MARKDOWN | UNDERLINED


def find(path: str, text: str) -> list[Definition]:
    """In the order of the file. Lines of `text` end in \\n."""
    if is_prose(path):
        rows = text.removesuffix("\n").split("\n")
        markdown = os.path.splitext(path)[1].lower() in MARKDOWN
        return _sections(list(_markdown_headings(rows) if markdown else _underlined_headings(rows)), len(rows))
    tree = languages.parse(path, text)
    return list(_in_code(tree.root_node, text.encode(errors="replace"), 0, 0)) if tree else []


def _markdown_headings(rows: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Line, level and title. Front matter and fenced code hold none."""
    has_front_matter = rows[0].strip() == "---"
    ends = (at + 1 for at, row in enumerate(rows) if at and row.strip() in ("---", "..."))
    start, fence = next(ends, 0) if has_front_matter else 0, ""
    for at in range(start, len(rows)):
        row = rows[at]
        if not row or row[0] not in " #`~=-":
            continue
        if mark := _FENCE.match(row):
            closes = mark[1].startswith(fence) and not row[mark.end() :].strip()
            fence = mark[1] if not fence else "" if closes else fence
        elif fence:
            continue
        elif heading := _ATX.match(row):
            title = heading[2].rstrip()
            yield at + 1, len(heading[1]), (bare.rstrip() if (bare := title.rstrip("#")).endswith(" ") else title)
        elif row[0] in "=-" and at > start and _UNDERLINE.match(row) and re.match(r"[^\s#>|`~=*+-]", rows[at - 1]):
            yield at, 1 if row[0] == "=" else 2, rows[at - 1].strip()


def _underlined_headings(rows: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """As in reStructuredText, where each new kind of underline is one level deeper."""
    kinds: list[tuple[str, bool]] = []
    for at in range(1, len(rows)):
        if not _UNDERLINE.match(rows[at]):
            continue
        title, line = rows[at - 1].strip(), rows[at].rstrip()
        if title and len(title) <= len(line) + 2 and not _UNDERLINE.match(title):
            overlined = at > 1 and rows[at - 2].rstrip() == line
            if (kind := (line[0], overlined)) not in kinds:
                kinds.append(kind)
            yield at - overlined, kinds.index(kind) + 1, title


def _sections(headings: Sequence[tuple[int, int, str]], length: int) -> list[Definition]:
    found: list[Definition] = []
    unclosed: list[tuple[int, int]] = []  # level, and place in `found`
    for line, level, title in headings:
        while unclosed and unclosed[-1][0] >= level:
            at = unclosed.pop()[1]
            found[at] = found[at]._replace(last=line - 1)
        title = title[:LONGEST_SIGNATURE]
        found.append(Definition(title, f"{'#' * level} {title}", line, length, len(unclosed)))
        unclosed.append((level, len(found) - 1))
    return found


def _in_code(parent: Node, source: bytes, depth: int, level: int) -> Iterator[Definition]:
    for node in parent.named_children if level < DEEPEST else ():
        kind, body = node.type, node.child_by_field_name("body")
        if kind.endswith("_specifier") and not body:  # `struct point p;` only uses a type
            continue
        if kind in _CONTAINERS or kind in _LEAVES:
            yield _definition(node, body, source, depth)
            if kind in _CONTAINERS:
                yield from _in_code(node, source, depth + 1, level + 1)
        elif kind in _BINDINGS and (value := node.named_children[-1]).type in _FUNCTION_VALUES:
            yield _definition(node, value.child_by_field_name("body"), source, depth)
        elif kind in ("declaration", "field_declaration") and _declares_a_function(node):
            yield _definition(node, None, source, depth)
        elif node.named_child_count and kind not in ("string", "array", "list", "dictionary", "initializer_list"):
            yield from _in_code(node, source, depth, level + 1)


def _declares_a_function(node: Node | None) -> bool:
    while node and node.type != "function_declarator":
        node = node.child_by_field_name("declarator")
    return node is not None


def _definition(node: Node, body: Node | None, source: bytes, depth: int) -> Definition:
    name = _name(node, source)
    whole = node.parent if node.parent and node.parent.type in _WRAPPERS else node
    last = node.end_point[0] + (node.end_point[1] > 0)
    return Definition(name, _signature(node, body, source, name), whole.start_point[0] + 1, last, depth)


def _signature(node: Node, body: Node | None, source: bytes, name: str) -> str:
    """All before the body, on one line and without comments."""
    end = min(body.start_byte if body else node.end_byte, node.start_byte + 1000)
    text = source[node.start_byte : end].decode(errors="replace")
    if not body:
        text = text.partition("{")[0]
        text = text if name in text else f"{text} {name}"  # C's typedef names itself last
    if node.type in ("type_spec", "type_alias"):  # in Go, the keyword belongs to the parent
        text = f"type {text}"
    text = " ".join(re.sub(r"(?m)(^|\s)(#|//) .*$", "", text).split())
    text = re.sub(r"(?<=\() |,? (?=\))", "", text).rstrip(" :;={")
    return text if len(text) <= LONGEST_SIGNATURE else f"{text[:LONGEST_SIGNATURE]}..."


def _name(node: Node, source: bytes) -> str:
    """C hides a name in nested declarators, and Rust's impl has only a type."""
    named = node
    while inner := named.child_by_field_name("name") or named.child_by_field_name("declarator"):
        named = inner
    if named is node:
        others = (node.child_by_field_name(field) for field in ("type", "property", "key", "left"))
        named = next(filter(None, others), node)
    words = re.findall(r"[\w$]+", source[named.start_byte : named.end_byte][:200].decode(errors="replace"))
    return str(words[-1 if named.type == "member_expression" else 0]) if words else ""
