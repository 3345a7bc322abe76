"""Allow, ask and deny rules, such as `Bash(npm test *)`, `Edit(src/**)` and `WebFetch(domain:example.com)`."""

import fcntl
import os
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from pith import Section, SettingsError
from pith.host import addresses
from pith.host.files import stored
from pith.host.files.patterns import Patterns
from pith.host.files.text import composed
from pith.host.folders import Folders, private_folder, real
from pith.host.workspace import Workspace

# These go by what a call does, whichever tool makes it. Any other name is a tool's own.
_KINDS = {"bash": "Bash", "edit": "Edit", "write": "Edit", "multiedit": "Edit", "read": "Read", "webfetch": "WebFetch"}
_KINDS |= {"unsandboxed": "Unsandboxed"}  # a command that asks to leave the sandbox
_FORMS = "Bash(npm test *), Edit(src/**), Read(.env), WebFetch(domain:example.com), or a tool's name"


class RuleSettings(Section):
    allow: list[str] = []
    """Rules for what runs without approval, such as `Bash(npm test *)` or `Edit(src/**)`."""
    ask: list[str] = []
    """Rules for what always needs approval."""
    deny: list[str] = []
    """Rules for what never runs. They beat every other rule and mode."""
    plan_commands: Literal["ask", "yes"] = "ask"
    """Whether plan mode asks before it runs a command, read-only and offline. `--plan --yes` sets `yes`."""


class Rule(NamedTuple):
    text: str
    kind: str
    pattern: str | None  # None: everything of its kind


def parse(text: str, source: str) -> Rule:
    plain = text.replace("\N{NO-BREAK SPACE}", " ").strip()  # as pasted from a web page
    if not (match := re.fullmatch(r"([\w*.-]+)(?:\((.+)\))?", plain, re.S)):
        raise SettingsError(f"{source}: {text!r} is not a rule. Rules look like {_FORMS}.")
    kind, pattern = _KINDS.get(match[1].lower(), match[1]), match[2] and match[2].strip()
    if pattern is not None and kind not in _KINDS.values():
        raise SettingsError(f"{source}: in {text!r}, {kind} takes no pattern. Rules look like {_FORMS}.")
    if kind == "WebFetch" and pattern is not None:
        if not re.fullmatch(r"domain: *[^\s/]+", pattern):
            raise SettingsError(f"{source}: {text!r} should name a domain, as in WebFetch(domain:example.com).")
        pattern = _host(pattern.removeprefix("domain:").strip())
    if kind in ("Edit", "Read") and pattern is not None and pattern[:1] in ("", "!"):
        raise SettingsError(f"{source}: {text!r} should name files, as in {kind}(src/**).")
    return Rule(text, kind, pattern)


def exact_pattern(text: str) -> str:
    """A pattern for commands that matches just this text."""
    return re.sub(r"([*\\])", r"\\\1", text)


class Rules:
    """One list of rules. Each method gives the first rule that matches."""

    def __init__(self, texts: Iterable[str], source: str, workspace: Workspace) -> None:
        self.all = [parse(text, source) for text in texts]
        self._workspace = workspace
        self._paths = {
            rule: [_path_matcher(rule.pattern, root) for root in {workspace.root, workspace.origin}]
            for rule in self.all
            if rule.kind in ("Edit", "Read")
        }

    def has(self, kind: str) -> bool:
        return any(rule.kind == kind for rule in self.all)

    def command(self, text: str, kind: str = "Bash") -> Rule | None:
        return self._first(kind, lambda rule: bool(_command_regex(rule.pattern or "*").fullmatch(composed(text))))

    def whole_command(self, text: str, kind: str = "Bash") -> Rule | None:
        """A wildcard never stands for a further command, so only a rule without one, or a bare `Bash`, counts."""
        return self._first(kind, lambda rule: rule.pattern in (None, "*", exact_pattern(text.strip())))

    def path(self, kind: str, path: Path) -> Rule | None:
        aliases = self._workspace.aliases(path)
        return self._first(kind, lambda rule: any(match(alias) for match in self._paths[rule] for alias in aliases))

    def host(self, host: str, *, exactly: bool = False) -> Rule | None:
        host = _host(host)
        return self._first(
            "WebFetch", lambda rule: rule.pattern == host or (not exactly and fnmatchcase(host, rule.pattern or "*"))
        )

    def tool(self, name: str) -> Rule | None:
        """`WebSearch` also names `web_search`, and `mcp__server` all of a server's tools."""
        name = name.lower()
        for rule in self.all:
            wanted = rule.kind.lower()
            if rule.kind not in _KINDS.values():
                if fnmatchcase(name, wanted) or name.startswith(f"{wanted}__") or name.replace("_", "") == wanted:
                    return rule
        return None

    def _first(self, kind: str, matches: Callable[[Rule], bool]) -> Rule | None:
        return next((rule for rule in self.all if rule.kind == kind and matches(rule)), None)


class _Stored(msgspec.Struct):
    allow: list[str] = []


class Remembered:
    """What the user allowed for always in one project. It is kept in pith's folder, where the model cannot write."""

    def __init__(self, folders: Folders, project: Path) -> None:
        self.path = folders.of_project("consent", project).with_suffix(".json")

    def read(self) -> list[str]:
        """Read each time, since sub-agents and other sessions add to it."""
        found = stored.read(self.path, _Stored, SettingsError, strict=True)
        return found.allow if found else []

    def update(self, add: Sequence[str] = (), remove: Sequence[str] = ()) -> None:
        lock = os.open(private_folder(self.path.parent), os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            rules = dict.fromkeys([*self.read(), *add])
            stored.write(self.path, _Stored([rule for rule in rules if rule not in remove]))
        finally:
            os.close(lock)


def _host(host: str) -> str:
    host = host.lower().strip("[]").rstrip(".")
    return str(addresses.literal(host) or host)


@lru_cache(maxsize=512)
def _command_regex(pattern: str) -> re.Pattern[str]:
    """`npm test *`, like the older `npm test:*`, also matches `npm test` alone, but not `npm tests`."""
    head, open_ended = re.subn(r"(?: +|:)\*$", "", composed(pattern))
    tokens = re.findall(r"\\[*\\]|\*+| +|.", head, re.S)
    special = {"*": ".*", " ": " +"}
    body = "".join(special.get(token[0]) or re.escape(token[-1]) for token in tokens)
    return re.compile(f"{body}(?: .*)?" if open_ended else body, re.S)


def _path_matcher(pattern: str | None, root: Path) -> Callable[[Path], bool]:
    """As in .gitignore, from the workspace's top. `~/x` and `//x` start elsewhere, and `/x` may mean either."""
    if pattern is None:
        return lambda path: True
    if pattern.startswith(("~/", "//", "../")):
        anchored = [os.path.normpath(root / os.path.expanduser(pattern.replace("//", "/", 1)))]
    else:
        relative = re.sub(r"^\.?/", "", pattern).rstrip("/")
        anchored = [f"{root}/{relative}" if "/" in pattern.rstrip("/") else f"{root}/**/{relative}"]
        if pattern.startswith("/"):
            anchored.append(pattern)
    matchers = []
    for whole in anchored:
        # The part before any wildcard may lead through a link, and the paths to match have none.
        start = len(str(root)) if whole.startswith(f"{root}/") else 0
        wild = re.search(r"/[^/]*[*?[\\]", whole[start:])
        fixed, rest = (whole[: start + wild.start()], whole[start + wild.start() :]) if wild else (whole, "")
        base = composed(f"{real(fixed or '/')}/".replace("//", "/"))
        matchers.append((base, Patterns([rest]) if rest else None))

    def matches(path: Path) -> bool:
        text = composed(str(path))
        for base, rest in matchers:
            if f"{text}/".startswith(base) and (not rest or rest.verdict(text[len(base) :])):
                return True
        return False

    return matches
