"""Parses a shell command with tree-sitter into its simple commands and redirections.

The grammar is not bash's own, so whatever could be read in two ways makes the script unclear.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from pith.host.shell.words import Ambiguous, Piece, Word, scan

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_GROUPS = {"program", "list", "subshell", "compound_statement", "negated_command", "redirected_statement"}
_GROUPS |= {"if_statement", "elif_clause", "else_clause", "while_statement", "do_group", "pipeline", *_SUBSTITUTIONS}
_GRAMMAR = {"", ";", "&", "&&", "||", "|", "|&", "(", ")", "{", "}", "!", "$(", "`", "<(", ">(", "\n"}
_GRAMMAR |= {"if", "then", "elif", "else", "fi", "while", "until", "do", "done"}
_SPACE = re.compile(rb"(?:[ \t]+(?:\\\n)*)+")
_SPACE_OR_LINES = re.compile(rb"(?:[ \t\n]+(?:\\\n)*)*")
_NOT_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")

Loops = tuple[tuple[str, tuple[Word, ...]], ...]


class Part(Struct, eq=False):
    """A simple command, or a file that is redirected from or to."""

    kind: Literal["command", "read", "write"]
    words: list[Word]
    assignments: list[str] = []
    loops: Loops = ()  # the `for` loops around it, each with its variable
    fed_by: Part | None = None  # the command before it in a pipe
    certain: bool = False  # it runs in the main shell, whenever the commands before it succeed

    @property
    def text(self) -> str:
        return " ".join([*self.assignments, *(word.source for word in self.words)])


class Script(Struct):
    parts: list[Part] = []
    clear: bool = True  # are these all of its parts, exactly as bash will run them?
    repeats: bool = False  # it has a `while` loop
    outputs: dict[str, Part] = {}  # a substitution, and the one command that fills it


@lru_cache(maxsize=16)
def parse(command: str) -> Script:
    source = command.encode(errors="replace")
    root = _parser().parse(source).root_node
    reader = _Reader(source)
    outside = source[: root.start_byte] + source[root.end_byte :]
    # `{name}>file` sets a variable.
    reader.require(not root.has_error and not outside.strip(b" \t\n") and not re.search(rb"\{\w+\}[<>]", source))
    try:
        reader.visit(root, (), certain=True)
    except RecursionError:
        reader.require(False)
    return reader.script


@cache
def _parser() -> Parser:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


class _Reader:
    def __init__(self, source: bytes) -> None:
        self.source, self.script = source, Script()
        self._loop_variables: set[str] = set()

    def require(self, holds: object) -> None:
        self.script.clear &= bool(holds)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def visit(self, node: Node, loops: Loops, *, certain: bool = False) -> Part | None:
        """Gives the command whose output is the node's, if there is just one."""
        match node.type:
            case "command" | "declaration_command" | "unset_command":
                return self._command(node, node.children, loops, certain)
            case "variable_assignment":
                return self._command(node, [node], loops, certain)
            case "test_command":
                return self._test(node, loops)
            case "file_redirect" | "herestring_redirect":
                self._redirection(node, loops)
            case "heredoc_redirect":
                self._here_document(node, loops)
            case "for_statement":
                self._loop(node, loops)
            case "comment":
                self.require(self.source[max(node.start_byte - 1, 0)] in b" \t\n;" or node.start_byte == 0)
            case _:
                return self._group(node, loops, certain)
        return None

    def _group(self, node: Node, loops: Loops, certain: bool) -> Part | None:
        self.require(node.type in _GROUPS if node.is_named else self.text(node) in _GRAMMAR)
        self._check_gaps(node, node.children, _SPACE_OR_LINES)
        self.script.repeats |= node.type == "while_statement"
        certain &= node.type in ("program", "list", "redirected_statement")
        certain &= not any(child.type == "&" for child in node.children)
        found: list[Part | None] = []
        for child in node.children:
            certain &= child.type != "||"
            part = self.visit(child, loops, certain=certain)
            if part and found and node.type == "pipeline":
                first = part
                while first.fed_by:
                    first = first.fed_by
                first.fed_by = found[-1]
            if child.is_named and (not child.type.endswith("_redirect") or not self.text(child).startswith("2>/")):
                found.append(part)
        passes_on = node.type == "pipeline" or len(found) == 1
        return found[-1] if found and passes_on and node.type != "do_group" else None

    def _command(self, node: Node, children: list[Node], loops: Loops, certain: bool) -> Part:
        self._check_gaps(node, children, _SPACE)
        part = Part("command", [], loops=loops, certain=certain)
        for child in children:
            if child.type.endswith("_redirect"):
                self.visit(child, loops)
            elif child.type == "variable_assignment" and not part.words:
                self.require(re.match(r"\w+=", self.text(child)))
                part.assignments.append(self._word(child, loops).source)
            else:
                part.words.append(self._word(child, loops))
        self.script.parts.append(part)
        return part

    def _test(self, node: Node, loops: Loops) -> Part:
        """The grammar takes `[ a > b ]` for a comparison, so its words are read here instead."""
        self.require(self.text(node).startswith("[ ") and not self._substitutions(node, loops))
        self.require("\n" not in self.text(node) and "#" not in self.text(node))
        part = Part("command", [self._scan(text, []) for text in re.findall(r"[^ \t]+", self.text(node))], loops=loops)
        self.script.parts.append(part)
        return part

    def _redirection(self, node: Node, loops: Loops) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        words = [self._word(target, loops) for target in targets]
        # The grammar takes the arguments after a redirection for more targets.
        self.require(len(words) == (0 if operator.endswith("-") else 1))
        self.require(re.match(r"[0-9]?[<>&|-]+[ \t]*(?![\s\\#])", self.text(node)))
        for word in words[:1] if operator != "<<<" else []:
            if operator in (">&", "<&") and word.source in ("0", "1", "2", "-"):
                continue
            self.require(operator in ("<", ">", ">>", ">|", "&>", "&>>"))
            if word.unquoted not in _NOT_FILES:
                self.script.parts.append(Part("read" if operator == "<" else "write", [word], loops=loops))

    def _here_document(self, node: Node, loops: Loops) -> None:
        head, *body = self.text(node).split("\n")
        opening = re.fullmatch(r"""<<[ \t]*(['"]?)(\w+)\1(?:[ \t]+(.*))?""", head)
        redirections = [child for child in node.children if child.type == "file_redirect"]
        self.require(opening and (opening[3] or "").strip() == " ".join(map(self.text, redirections)))
        if opening:
            self.require(body[-1:] == [opening[2]] and opening[2] not in body[:-1])
            self.require(self.source[node.end_byte : node.end_byte + 1] in (b"", b"\n"))
            self.require(opening[1] or not re.search(r"[$`\\]", "".join(body)))
        for child in node.named_children:
            if child.type == "heredoc_body":
                self._substitutions(child, loops)
            elif not child.type.startswith("heredoc_"):
                self.visit(child, loops)

    def _loop(self, node: Node, loops: Loops) -> None:
        self._check_gaps(node, node.children, _SPACE_OR_LINES)
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        name = self.text(variable) if variable else ""
        values = tuple(self._word(value, loops) for value in node.children_by_field_name("value"))
        # In capitals it might be PATH, or another that steers the commands.
        self.require(self.text(node).startswith("for ") and re.fullmatch(r"[a-z][a-z0-9_]*", name) and values)
        self.require(name not in self._loop_variables)
        self._loop_variables.add(name)
        self.script.parts.append(Part("command", [scan(":", []), *values], loops=loops))
        if body:
            self.visit(body, (*loops, (name, values)))

    def _word(self, node: Node, loops: Loops) -> Word:
        return self._scan(self.text(node), self._substitutions(node, loops))

    def _scan(self, text: str, substitutions: list[str]) -> Word:
        try:
            self.require(text and not text.startswith("#"))
            return scan(text, substitutions)
        except Ambiguous:
            self.require(False)
            return Word(text, (Piece(text, False, "output"),))

    def _substitutions(self, node: Node, loops: Loops) -> list[str]:
        if node.type not in _SUBSTITUTIONS:
            return [found for child in node.children for found in self._substitutions(child, loops)]
        text = self.text(node)
        # Between backticks, bash looks for the end before it looks at quotes or comments.
        self.require(re.fullmatch(r"`[^`\\#]*`|[$<>]\((?!\().*\)", text, re.S))
        if part := self.visit(node, loops):
            self.script.outputs[text] = part
        return [text]

    def _check_gaps(self, node: Node, children: list[Node], space: re.Pattern[bytes]) -> None:
        """The grammar skips some things that bash does not, such as a carriage return or an escaped space."""
        end = node.start_byte
        for number, child in enumerate(children):
            gap = self.source[end : child.start_byte]
            may_touch = number == 0 or child.type.endswith("_redirect")
            self.require(space.fullmatch(gap) or (may_touch and not gap))
            if node.type == "redirected_statement":
                self.require(b"\n" not in gap.replace(b"\\\n", b""))
            end = child.end_byte
        self.require(not children or not self.source[end : node.end_byte].strip(b" \t\n"))
