"""Finds the syntax errors in a file's text, without running any of it."""

from __future__ import annotations

import ast
import json
import re
import shutil
import subprocess
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pith.host.code import languages
from pith.host.files import structured
from pith.host.files.text import NotText

if TYPE_CHECKING:
    from tree_sitter import Node

MOST_REPORTED = 3
_JSON_WITH_COMMENTS = re.compile(
    r"(?:[tj]sconfig.*|\.?devcontainer|\.\w+rc|settings|launch|tasks|extensions|keybindings|appsettings.*"
    r"|deno|turbo|typedoc|tslint|rush|api-extractor|language-configuration)\.json"
)
_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+")|//[^\n]*|/\*(?s:.*?)\*/|,(?=\s*[\]}])')
_TYPE_PARAMETERS = re.compile(r"\b(?:class|def|type) \w+\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]")
# The project's Python may be newer than ours.
_NEWER_PYTHON = re.compile(
    r"""^\s*(?:type \w+|(?:async )?(?:def|class) \w+\[|except\*? [\w.]+,)|\b[rR]?[fFtT][rR]?["']"""
)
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


class Problem(NamedTuple):
    line: int
    message: str


class _Token(NamedTuple):
    line: int
    text: str


def is_exact(path: Path) -> bool:
    """Is it judged by the format's own parser?"""
    return path.suffix.lower() in _CHECKERS


def errors(path: Path, text: str) -> list[Problem]:
    try:
        return _CHECKERS.get(path.suffix.lower(), _by_grammar)(path, text)
    except (RecursionError, MemoryError):
        return []


def new_errors(path: Path, old: str, new: str, quote: bool = True) -> list[str]:
    """The errors in `new` that `old` did not have, as lines for the model."""
    if not (current := errors(path, new)):
        return []

    def identity(problem: Problem, lines: list[str]) -> tuple[str, str]:
        """Not its number, which moves with every line that is added above."""
        return re.sub(r"\d+", "", problem.message), "".join(lines[problem.line - 1 : problem.line]).strip()

    old_lines, new_lines = old.split("\n"), new.split("\n")
    known = Counter(identity(problem, old_lines) for problem in errors(path, old))
    found = []
    for problem in current:
        key = identity(problem, new_lines)
        known[key] -= 1
        if known[key] < 0:
            found.append(
                f"line {problem.line}: {problem.message}" + (f"\n    {key[1][:160]}" if quote and key[1] else "")
            )
    # A macro can hide a bracket, and a model would keep trying to fix it.
    caveat = ["If the compiler accepts it, ignore this."] if found and not is_exact(path) else []
    return found[:MOST_REPORTED] + caveat


def _python(path: Path, text: str) -> list[Problem]:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiled, since the parser alone lets a `return` outside a function pass.
            compile(text, path.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        newer = not isinstance(error, IndentationError) and _NEWER_PYTHON.search(error.text or "")
        # The grammar does not know `class Box[T = int]` yet, but it knows `class Box[T, int]`.
        without_defaults = _TYPE_PARAMETERS.sub(lambda found: found[0].replace("=", ","), text)
        if newer and (tree := languages.parse(path, without_defaults)) and not tree.root_node.has_error:
            return []
        return [Problem(error.lineno or 1, error.msg)]
    except ValueError as error:
        return [Problem(1, str(error))]
    return []


def _json(path: Path, text: str) -> list[Problem]:
    if _JSON_WITH_COMMENTS.fullmatch(path.name) or path.parent.name == ".vscode":
        for _ in range(2):  # a last comma may stand before a comment
            text = _COMMENT_OR_LAST_COMMA.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        json.loads(text if text.strip() else "0", parse_int=str)
    except json.JSONDecodeError as error:
        return [Problem(error.lineno, error.msg)]
    return []


def _toml(_: Path, text: str) -> list[Problem]:
    try:
        structured.from_toml(text)
    except NotText:  # too deep to check
        return []
    except ValueError as error:
        message, _at, place = str(error).partition(" (at ")
        line = re.search(r"line (\d+)", place)
        return [Problem(int(line[1]) if line else text.rstrip("\n").count("\n") + 1, message)]
    return []


def _yaml(_: Path, text: str) -> list[Problem]:
    import yaml

    if re.search(r"(?<!\$)\{\{|\{%", text):  # a template, which is YAML only once it is filled in
        return []
    try:
        for _event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        return [Problem(error.problem_mark.line + 1 if error.problem_mark else 1, error.problem or "not YAML")]
    except yaml.YAMLError:
        return [Problem(1, "a character that YAML does not allow")]
    return []


def _shell(_: Path, text: str) -> list[Problem]:
    """bash itself, since the grammar rejects many valid scripts. With -n it only reads."""
    if re.match(r"#!.*\b(?:zsh|fish|csh|tcsh)\b", text):
        return []
    command = [shutil.which("bash") or "/bin/bash", "--norc", "-O", "extglob", "-n"]
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, env={}, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return []
    found = re.search(r"line (\d+): (?!warning)(.*)", done.stderr.decode(errors="replace"))
    return [Problem(int(found[1]), found[2])] if done.returncode and found else []


def _by_grammar(path: Path, text: str) -> list[Problem]:
    """A grammar lags behind its language and knows no macros, so only what no version allows is reported:
    brackets or quotes that do not pair, a missing semicolon, and an operator without its operand.
    """
    text = text if text.endswith("\n") else text + "\n"
    language = languages.language_of(path) or ""
    if language in ("javascript", "tsx"):  # they fail on an & in JSX text; in code, | parses wherever & does
        text = text.replace("&", "|")
    tree = languages.parse(path, text)
    if not tree or not tree.root_node.has_error:
        return []
    leaves = list(_leaves(tree.root_node))
    if language in ("c", "cpp"):
        # The branches of an #if may each open the same bracket, so one valid choice of branches is enough.
        unpaired = _unpaired(_c_tokens(text, first_branch=True))
        unpaired = unpaired and _unpaired(_c_tokens(text, first_branch=False)) and unpaired
    else:
        lifetime = "'" if language == "rust" else None
        marks = (leaf for leaf in leaves if not (leaf.is_missing or leaf.is_named or leaf.type == lifetime))
        unpaired = _unpaired(_Token(leaf.start_point[0] + 1, _BRACKETS.get(leaf.type, leaf.type)) for leaf in marks)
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


def _unpaired(tokens: Iterable[_Token]) -> Problem | None:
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
                return Problem(token.line, f"`{token.text}` closes nothing")
            if _CLOSER_OF.get(opened.pop().text) != token.text:
                return Problem(last.line, f"`{last.text}` is not closed before the `{token.text}` on line {token.line}")
    return Problem(opened[-1].line, f"`{opened[-1].text}` is never closed") if opened else None


def _incomplete(leaves: list[Node], language: str) -> Iterator[Problem]:
    for at, leaf in enumerate(leaves):
        if not (parent := leaf.parent) or not parent.has_error:
            continue
        line = leaf.start_point[0] + 1
        following = next((node for node in leaves[at + 1 : at + 5] if not node.is_missing), None)
        next_type = following.type if following else ""
        if leaf.is_missing and leaf.type == ";" and _needs_a_semicolon(parent, language):
            if not following or following.start_point[0] >= line or next_type in ("}", "let"):
                yield Problem(line, "missing ;")
        elif (leaf.type in _OPERATORS and next_type == ";") or (leaf.type, next_type) in _NEVER_ADJACENT:
            yield Problem(line, f"something is missing between `{leaf.type}` and `{next_type}`")
        elif language == "ruby" and leaf.type == "end" and leaf.is_missing:
            yield Problem(line, "missing end")
        elif language == "ruby" and leaf.type in _RUBY_BLOCKS and parent.is_error and leaf == parent.children[0]:
            if not any(child.type == "end" for child in parent.children):
                yield Problem(line, f"`{leaf.type}` has no end")


def _needs_a_semicolon(statement: Node, language: str) -> bool:
    """In C, what looks like a call or a plain declaration may be a macro that needs none."""
    if language in ("c", "cpp"):
        parts = [part for child in statement.children for part in (child, *child.children)]
        return any(part.type in ("return", "=") for part in parts)
    return statement.type in _STATEMENTS.get(language, ())


_CHECKERS: dict[str, Callable[[Path, str], list[Problem]]] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _python),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".sh", ".bash"), _shell),
    ".json": _json,
    ".toml": _toml,
}
