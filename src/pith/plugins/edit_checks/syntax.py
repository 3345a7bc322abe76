"""Finds the syntax errors in a file's text, without running any of it."""

from __future__ import annotations

import ast
import json
import re
import shutil
import subprocess
import warnings
from collections.abc import Callable
from pathlib import Path

from pith.host.code import languages
from pith.host.files import structured
from pith.host.files.text import NotText
from pith.plugins.edit_checks import syntax_grammar
from pith.plugins.edit_checks.syntax_grammar import Fault as Fault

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


def is_checked(path: Path) -> bool:
    return is_exact(path) or languages.language_of(path) is not None


def is_exact(path: Path) -> bool:
    """Is it judged by the format's own parser?"""
    return path.suffix.lower() in _CHECKERS


def faults(path: Path, text: str) -> list[Fault]:
    try:
        return _CHECKERS.get(path.suffix.lower(), syntax_grammar.faults)(path, text)
    except (RecursionError, MemoryError):
        return []


def _python(path: Path, text: str) -> list[Fault]:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiled, since the parser alone lets a `return` outside a function pass.
            compile(text, path.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        newer = not isinstance(error, IndentationError) and _NEWER_PYTHON.search(error.text or "")
        if newer and (tree := languages.parse(path, _without_type_defaults(text))) and not tree.root_node.has_error:
            return []
        return [Fault(error.lineno or 1, error.msg)]
    except ValueError as error:
        return [Fault(1, str(error))]
    return []


def _without_type_defaults(text: str) -> str:
    """The grammar does not know `class Box[T = int]` yet, but it knows `class Box[T, int]`."""
    return _TYPE_PARAMETERS.sub(lambda found: found[0].replace("=", ","), text)


def _json(path: Path, text: str) -> list[Fault]:
    if _JSON_WITH_COMMENTS.fullmatch(path.name) or path.parent.name == ".vscode":
        for _ in range(2):  # a last comma may stand before a comment
            text = _COMMENT_OR_LAST_COMMA.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        json.loads(text if text.strip() else "0", parse_int=str)
    except json.JSONDecodeError as error:
        return [Fault(error.lineno, error.msg)]
    return []


def _toml(_: Path, text: str) -> list[Fault]:
    try:
        structured.from_toml(text)
    except NotText:  # too deep to check
        return []
    except ValueError as error:
        message, _at, place = str(error).partition(" (at ")
        line = re.search(r"line (\d+)", place)
        return [Fault(int(line[1]) if line else text.rstrip("\n").count("\n") + 1, message)]
    return []


def _yaml(_: Path, text: str) -> list[Fault]:
    import yaml

    if re.search(r"(?<!\$)\{\{|\{%", text):  # a template, which is YAML only once it is filled in
        return []
    try:
        for _event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            pass
    except yaml.MarkedYAMLError as error:
        return [Fault(error.problem_mark.line + 1 if error.problem_mark else 1, error.problem or "not YAML")]
    except yaml.YAMLError:
        return [Fault(1, "a character that YAML does not allow")]
    return []


def _shell(_: Path, text: str) -> list[Fault]:
    """bash itself, since the grammar rejects many sound scripts. With -n it only reads."""
    if re.match(r"#!.*\b(?:zsh|fish|csh|tcsh)\b", text):
        return []
    command = [shutil.which("bash") or "/bin/bash", "--norc", "-O", "extglob", "-n"]
    try:
        done = subprocess.run(command, input=text.encode(), capture_output=True, env={}, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return []
    found = re.search(r"line (\d+): (?!warning)(.*)", done.stderr.decode(errors="replace"))
    return [Fault(int(found[1]), found[2])] if done.returncode and found else []


_CHECKERS: dict[str, Callable[[Path, str], list[Fault]]] = {
    **dict.fromkeys((".py", ".pyi", ".pyw"), _python),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".sh", ".bash"), _shell),
    ".json": _json,
    ".toml": _toml,
}
