"""The syntax errors of a language that only a tree-sitter grammar reads for us.

A grammar lags behind its language and knows no macros, so its failure alone proves nothing. Only what no
version of the language allows is reported: brackets or quotes that do not pair, a statement without its
semicolon, and an operator without its operand.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pith.host.code import languages

if TYPE_CHECKING:
    from tree_sitter import Node

_CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
# Tokens of some grammars that open or close as a bracket does.
_BRACKETS = {"${": "{", "#{": "{", "\\{": "{", "{|": "{", "|}": "}", "%w(": "(", "%i(": "(", ':"': '"'}
_C_TOKEN = re.compile(
    r"^[ \t]*+#[ \t]*+(?P<directive>\w*+)(?:\\\r?\n|/\*(?s:.*?)\*/|\"(?:[^\"\\\n]|\\.)*+\"|//.*+|.)*+"
    r"|//(?:\\\r?\n|.)*+|/\*(?s:.*?)(?:\*/|\Z)|R\"(?P<tag>[^\s()\\]{0,16})\((?s:.*?)(?:\)(?P=tag)\"|\Z)"
    r"|\b\d[\w']*+|\"(?:[^\"\\\n]|\\\r?(?s:.))*+\"|'(?:[^'\\\n]|\\.)*+'|(?P<mark>[()\[\]{}\"])",
    re.MULTILINE,
)
_OPERATORS = {"=", "+=", "-=", "==", "!=", "+", "-", "/", "||"}
_NEVER_ADJACENT = {("=", "}"), (":", "=")}
_STATEMENTS = {
    "java": {"return_statement", "expression_statement", "local_variable_declaration", "field_declaration"},
    "rust": {"let_declaration", "use_declaration"},
}
_RUBY_BLOCKS = {"def", "class", "module", "do", "begin", "case", "if", "unless"}


class Fault(NamedTuple):
    line: int
    message: str


class _Token(NamedTuple):
    line: int
    text: str


def faults(path: Path, text: str) -> list[Fault]:
    text = text if text.endswith("\n") else text + "\n"
    language = languages.language_of(path) or ""
    if language in ("javascript", "tsx"):  # they stumble over an & in JSX text; in code, | parses wherever & does
        text = text.replace("&", "|")
    tree = languages.parse(path, text)
    if not tree or not tree.root_node.has_error:
        return []
    leaves = list(_leaves(tree.root_node))
    if language in ("c", "cpp"):
        # The branches of an #if may each open the same bracket, so one sound choice of branches is enough.
        unpaired = _unpaired(_c_tokens(text, first_branch=True))
        unpaired = unpaired and _unpaired(_c_tokens(text, first_branch=False)) and unpaired
    else:
        lifetime = "'" if language == "rust" else None
        unpaired = _unpaired(token for token in _tokens(leaves) if token.text != lifetime)
    return [unpaired] if unpaired else list(_incomplete(leaves, language))


def _leaves(root: Node) -> Iterator[Node]:
    """A string that was read whole counts as one."""
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count and (node.has_error or not re.search("string|regex|comment|char|heredoc", node.type)):
            pending += reversed(node.children)
        elif "comment" not in node.type:
            yield node


def _tokens(leaves: list[Node]) -> Iterator[_Token]:
    for leaf in leaves:
        if not (leaf.is_missing or leaf.is_named):
            yield _Token(leaf.start_point[0] + 1, _BRACKETS.get(leaf.type, leaf.type))


def _c_tokens(text: str, first_branch: bool) -> list[_Token]:
    """Brackets and stray quotes, from the first or the last branch of each #if."""
    tokens: list[_Token] = []
    conditions: list[list[int]] = []  # for each open #if, where its branches begin in `tokens`
    line, at = 1, 0
    for found in _C_TOKEN.finditer(text):
        line, at = line + text.count("\n", at, found.start()), found.start()
        directive = found["directive"] or ""
        if found["mark"]:
            tokens.append(_Token(line, found["mark"]))
        elif directive.startswith("if"):
            never = re.match(r"\s+0\b", text[found.end("directive") : found.end()])
            conditions.append([len(tokens)] * (2 if never else 1))
        elif directive.startswith("el") and conditions:
            conditions[-1].append(len(tokens))
        elif directive == "endif" and conditions:
            starts = [*conditions.pop(), len(tokens)]
            start, end = starts[:2] if first_branch else starts[-2:]
            tokens[starts[0] :] = tokens[start:end]
    return tokens


def _unpaired(tokens: Iterable[_Token]) -> Fault | None:
    opened: list[_Token] = []
    for token in tokens:
        last = opened[-1] if opened else None
        if token.text in ('"', "'", "`"):
            if last and last.text == token.text:
                opened.pop()
            else:
                opened.append(token)
        elif token.text in _CLOSER_OF:
            opened.append(token)
        elif token.text in _CLOSER_OF.values():
            if not last:
                return Fault(token.line, f"`{token.text}` closes nothing")
            if _CLOSER_OF.get(opened.pop().text) != token.text:
                return Fault(last.line, f"`{last.text}` is not closed before the `{token.text}` on line {token.line}")
    return Fault(opened[-1].line, f"`{opened[-1].text}` is never closed") if opened else None


def _incomplete(leaves: list[Node], language: str) -> Iterator[Fault]:
    for at, leaf in enumerate(leaves):
        if not (parent := leaf.parent) or not parent.has_error:
            continue
        line = leaf.start_point[0] + 1
        following = next((node for node in leaves[at + 1 : at + 5] if not node.is_missing), None)
        next_type = following.type if following else ""
        if leaf.is_missing and leaf.type == ";" and _needs_a_semicolon(parent, language):
            if not following or following.start_point[0] >= line or next_type in ("}", "let"):
                yield Fault(line, "missing ;")
        elif (leaf.type in _OPERATORS and next_type == ";") or (leaf.type, next_type) in _NEVER_ADJACENT:
            yield Fault(line, f"something is missing between `{leaf.type}` and `{next_type}`")
        elif language == "ruby" and leaf.type == "end" and leaf.is_missing:
            yield Fault(line, "missing end")
        elif language == "ruby" and leaf.type in _RUBY_BLOCKS and parent.is_error and leaf == parent.children[0]:
            if not any(child.type == "end" for child in parent.children):
                yield Fault(line, f"`{leaf.type}` has no end")


def _needs_a_semicolon(statement: Node, language: str) -> bool:
    """In C, what looks like a call or a plain declaration may be a macro that needs none."""
    if language in ("c", "cpp"):
        parts = [part for child in statement.children for part in (child, *child.children)]
        return any(part.type in ("return", "=") for part in parts)
    return statement.type in _STATEMENTS.get(language, ())
