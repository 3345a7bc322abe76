"""The small edits that undo the commonest one-line bugs. They are mutation testing's usual operators, run backwards."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from pith.host.code import languages

if TYPE_CHECKING:
    from tree_sitter import Node

# A token, and what it may have been meant to be, likeliest first.
_OPERATORS = {
    "<": ("<=", ">", ">=", "=="),
    "<=": ("<", ">=", ">", "=="),
    ">": (">=", "<", "<=", "=="),
    ">=": (">", "<=", "<", "=="),
    "*": ("/", "+"),
    "/": ("*", "//"),
    "//": ("/", "%"),
    "%": ("/", "//"),
    "+": ("-", "*"),
    "-": ("+",),
    "+=": ("-=", "="),
    "-=": ("+=",),
    "*=": ("+=", "/="),
}
_PAIRS = "==,!= ===,!== and,or &&,|| &,| <<,>> ++,-- is,is_not in,not_in"
_OPPOSITES = """
    True,False true,false min,max any,all some,every floor,ceil break,continue lt,le gt,ge keys,values append,extend
    lower,upper islower,isupper toLowerCase,toUpperCase startswith,endswith startsWith,endsWith push,unshift pop,shift
    lstrip,rstrip find,rfind split,rsplit partition,rpartition ljust,rjust indexOf,lastIndexOf
"""
_OPERATIONS = ("operator", "binary", "augmented_assignment", "update_expression", "compound_assignment")
_CONDITIONALS = ("if_statement", "elif_clause", "if_expression", "if")


def _both_ways(pairs: str) -> dict[str, tuple[str, ...]]:
    split = [pair.replace("_", " ").split(",") for pair in pairs.split()]
    return {one: (other,) for pair in split for one, other in (pair, reversed(pair))}


_OPERATORS |= _both_ways(_PAIRS)
_WORDS = _both_ways(_OPPOSITES)


class Mutation(NamedTuple):
    line: int  # from 1
    start: int  # bytes of the UTF-8 text
    end: int
    text: str
    weight: float  # how often such an edit is the fix, from 0 to 1

    def applied_to(self, source: str) -> str:
        data = source.encode(errors="replace")
        return (data[: self.start] + self.text.encode() + data[self.end :]).decode()

    def together_with(self, other: Mutation, source: str) -> Mutation | None:
        """Both as one edit, as likely as the other is. None if they overlap."""
        left, right = sorted([self, other], key=lambda one: one.start)
        if left.end > right.start:
            return None
        between = source.encode(errors="replace")[left.end : right.start].decode()
        return Mutation(left.line, left.start, right.end, left.text + between + right.text, other.weight)


def of(file: str, source: str, first: int, last: int) -> list[Mutation]:
    """Those within these lines. None removes a statement or a condition, which would drop behaviour to pass a test."""
    tree = languages.parse(file, source)
    nodes = list(_within(tree.root_node, first, last)) if tree else []
    variables: dict[str, int] = {}  # each with where it first appears
    for node in nodes:
        if _is_variable(node):
            variables.setdefault(_text(node), node.start_byte)
    negation = "not {}" if languages.language_of(file) == "python" else "(!{})"
    found = [one for node in nodes for one in (*_of_token(node, variables), *_of_expression(node, negation))]
    return [
        Mutation(target.start_point[0] + 1, target.start_byte, target.end_byte, text, weight)
        for target, text, weight in (*found, *_of_lookalikes(nodes))
    ]


def _of_token(node: Node, variables: dict[str, int]) -> Iterator[tuple[Node, str, float]]:
    parent, text = node.parent, _text(node)
    if not parent:
        return
    if not node.is_named and any(kind in parent.type for kind in _OPERATIONS):
        yield from ((node, other, 0.55**rank) for rank, other in enumerate(_OPERATORS.get(text, ())))
    elif node.child_count:
        return
    elif text in _WORDS and "string" not in node.type:
        yield node, _WORDS[text][0], 0.8
    elif text.isdecimal() and text.isascii() and "string" not in node.type and len(text) < 10:
        yield from ((node, str(int(text) + step), 0.6) for step in (1, -1))
        if text == "1" and "unary" not in parent.type and "binary" not in parent.type:
            yield node, "-1", 0.4
    elif _is_variable(node) and not _is_field(node, "left", "name", "pattern") and "parameters" not in parent.type:
        known = [name for name, start in variables.items() if name != text and start < node.start_byte]
        yield from ((node, name, 0.5 / len(known) ** 0.5) for name in known)


def _of_expression(node: Node, negation: str) -> Iterator[tuple[Node, str, float]]:
    parts = [child for child in node.named_children if child.type != "comment"]
    operator = next((_text(child) for child in node.children if not child.is_named), "")
    if node.type in ("not_operator", "unary_operator", "unary_expression") and operator in ("not", "!", "-") and parts:
        yield node, _text(parts[0]), 0.8
    elif "binary" in node.type and operator in ("+", "-", "*", "/", "//", "%") and len(parts) == 2:
        yield node, _text(parts[0]), 0.8 if _text(parts[1]) == "1" else 0.3
        if operator not in "+*":
            yield node, _swapped(node, *parts), 0.4
    elif node.type in _CONDITIONALS and (condition := node.child_by_field_name("condition")):
        yield condition, negation.format(_text(condition)), 0.3 if condition.child_count else 0.7
    elif node.type in ("conditional_expression", "ternary_expression") and len(parts) == 3:
        branches = parts[::2] if _text(node.children[1]) == "if" else parts[1:]
        yield node, _swapped(node, *branches), 0.7
    elif node.type in ("argument_list", "arguments", "expression_list", "pattern_list") or _is_a_pair(node, parts):
        positional = [part for part in parts if "keyword" not in part.type and "splat" not in part.type]
        yield from ((node, _swapped(node, *pair), 0.55) for pair in pairwise(positional))
    elif node.type == "slice" and len(parts) == 1 and _text(node).count(":") == 1:
        limit, is_start = _text(parts[0]), _text(node).endswith(":")
        yield node, f":{limit}" if is_start else f"{limit}:", 0.6
        yield node, f"{limit}:-1" if is_start else f"1:{limit}", 0.3
    if weight := _may_be_off_by_one(node):
        yield from ((node, f"{_text(node)} {sign} 1", weight) for sign in "+-")
    if node.type in ("slice", "subscript", "subscript_expression") or _is_a_range(node):
        bounds = parts[1:] if node.type.startswith("subscript") else parts
        for bound in (one for one in bounds if one.type not in ("slice", "integer", "number", "string")):
            weight = 0.25 if node.type.startswith("subscript") else 0.55
            yield from ((bound, f"{_text(bound)} {sign} 1", weight) for sign in "+-")


def _of_lookalikes(nodes: list[Node]) -> Iterator[tuple[Node, str, float]]:
    """Another attribute of the same object, or another one-character string, from among those in these lines."""
    groups = defaultdict(list)
    for node in nodes:
        owner = node.child_by_field_name("object")
        if owner and node.type in ("attribute", "member_expression") and not _is_field(node, "function"):
            groups[_text(owner)].append(node)
        elif node.type == "string" and len(_text(node)) <= 3:
            groups[""].append(node)
    for name, group in groups.items():
        texts = dict.fromkeys(map(_text, group))
        for node in group:
            yield from ((node, other, 0.4 / len(texts) ** 0.5) for other in texts if other != _text(node))
            if not name and (text := _text(node))[1:-1] in ("", " "):
                yield node, text[0] + ("" if " " in text else " ") + text[0], 0.3


def _may_be_off_by_one(node: Node) -> float:
    """A length, or a lone variable, where it is compared, assigned or returned."""
    kinds = ("comparison", "assignment", "return", "variable_declarator")
    parent = node.parent
    is_compared = parent and parent.type == "binary_expression" and _text(parent.children[1])[0] in "<>=!"
    if not (parent and (is_compared or any(kind in parent.type for kind in kinds))) or _is_field(node, "left", "name"):
        return 0
    if re.fullmatch(r"len\([\w.]+\)|[\w.]+\.(?:length|len\(\))", _text(node)):
        return 0.55
    return 0.15 if _is_variable(node) else 0


def _is_a_pair(node: Node, parts: list[Node]) -> bool:
    return node.type in ("tuple", "list", "array", "array_pattern") and len(parts) == 2


def _is_a_range(node: Node) -> bool:
    callee = node.prev_named_sibling if node.type in ("argument_list", "arguments") else None
    return bool(callee and _text(callee).rpartition(".")[2] in ("range", "slice", "substring", "islice"))


def _swapped(node: Node, one: Node, other: Node) -> str:
    data, at = node.text or b"", node.start_byte
    before, after = data[: one.start_byte - at].decode(), data[other.end_byte - at :].decode()
    between = data[one.end_byte - at : other.start_byte - at].decode()
    return f"{before}{_text(other)}{between}{_text(one)}{after}"


def _is_variable(node: Node) -> bool:
    """A name in lower case that is neither called, nor an attribute, nor the owner of one."""
    if node.type != "identifier" or _text(node) in ("self", "cls") or not _text(node)[0].islower():
        return False
    is_defined = node.parent and node.parent.type.startswith(("function", "keyword")) and _is_field(node, "name")
    return not (is_defined or _is_field(node, "function", "attribute", "object"))


def _is_field(node: Node, *names: str) -> bool:
    parent = node.parent
    if not parent or (names[0] == "left" and any(kind in parent.type for kind in ("binary", "boolean", "augmented"))):
        return False
    return any(parent.child_by_field_name(name) == node for name in names)


def _within(root: Node, first: int, last: int) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        is_outside = node.end_point[0] + 1 < first or node.start_point[0] + 1 > last
        if is_outside or node.type in ("type", "type_annotation", "type_arguments", "type_parameters", "decorator"):
            continue
        if node.start_point[0] + 1 >= first:
            yield node
        pending += reversed(node.children)


def _text(node: Node) -> str:
    return (node.text or b"").decode()
