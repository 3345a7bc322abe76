"""A project's own settings and code apply only once the user has seen them, and only as they were then."""

import hashlib
import json
import os
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from pith.agent import config
from pith.core.events import Answer, Event, Notice, Question
from pith.host import project_files
from pith.host.control_codes import visible
from pith.host.files import stored
from pith.host.files.text import NotText, decode, read_bytes
from pith.host.folders import Folders
from pith.host.project_files import Trust
from pith.host.settings import SettingsError
from pith.host.shell.named_paths import hook_scripts

YES, NO, NEVER = "yes, trust them until they change", "no", "no, and do not ask again until they change"
_FOLDERS = (project_files.PROJECT_PLUGINS, ".pith/agents", ".claude/agents")
_WITH_COMMANDS = (project_files.PROJECT_CONFIG, project_files.PROJECT_SERVERS)
MOST_FILES = 1000
REVISION = 2  # it also finds a script through a server's `cwd` or a variable's default
Ask = Callable[[Question], Answer | None]
Tell = Callable[[Event], None]


class Item(NamedTuple):
    name: str
    digest: str
    shown: str


class _TooManyFiles(Exception):
    """Names the folder."""


class _Stored(msgspec.Struct):
    accepted: dict[str, str] = {}  # digests, by name
    declined: dict[str, str] = {}
    revision: int = 1  # of what the digests cover


class _Part(NamedTuple):
    """Items that are accepted together, and the user's last answer about them."""

    items: list[Item]
    path: Path
    before: _Stored

    @property
    def accepted(self) -> bool:
        return _digests(self.items) == self.before.accepted

    @property
    def declined(self) -> bool:
        return bool(self.items) and _digests(self.items) == self.before.declined


def decide(root: Path, folders: Folders, ask: Ask | None, tell: Tell | None) -> Trust:
    """What of the project may be used. With nothing to see, nothing may: something could appear."""
    try:
        found = _gather(root, folders)
        parts = {name: _read(root, folders, name, items) for name, items in found.items() if items or not name}
        if (main := parts[""]).before.revision < REVISION and main.before.accepted:
            if main.before.accepted == _digests(_main_items(root, folders, main.before.revision)):
                parts[""] = _save(main, YES, None)
    except _TooManyFiles as error:
        _warn(tell, f"Skipped this project's settings: {error} holds too much to show. Use --trust to apply them.")
        return Trust()
    waiting = [name for name, part in parts.items() if part.items and not part.accepted]
    asked = [] if parts[""].declined else [name for name in waiting if not parts[name].declined]
    if ask and asked:
        answer = ask(_question(root, [parts[name] for name in asked]))
        option = answer.option if answer else NO
        if option.startswith("yes") and _gather(root, folders) != found:  # changed while the question was open
            return decide(root, folders, ask, tell)
        parts |= {name: _save(parts[name], option, tell) for name in asked}
    usable = {name for name, part in parts.items() if part.items and part.accepted}
    if parts[""].items and "" not in usable:
        usable.clear()
    _report_skipped([part for name, part in parts.items() if part.items and name not in usable], tell)
    return Trust(bool(usable), "allow" in usable, "servers" in usable)


def decide_variables(
    root: Path, folders: Folders, ask: Ask | None, tell: Tell | None, variables: Mapping[str, str], keys: Container[str]
) -> bool:
    """About the .env's variables for further providers, which are unknown until plug-ins have loaded."""
    shown = "\n".join(f"{name}={'(hidden)' if name in keys else value}" for name, value in variables.items())
    part = _read(root, folders, "keys", [Item("provider keys in .env", _digest(json.dumps(variables).encode()), shown)])
    if ask and not (part.accepted or part.declined) and (answer := ask(_question(root, [part]))):
        part = _save(part, answer.option, tell)
    _report_skipped([] if part.accepted else [part], tell)
    return part.accepted


def _read(root: Path, folders: Folders, name: str, items: list[Item]) -> _Part:
    path = folders.of_project("trust", root).with_suffix(f".{name}.json" if name else ".json")
    return _Part(items, path, stored.read(path, _Stored, SettingsError, strict=True) or _Stored())


def _save(part: _Part, option: str, tell: Tell | None) -> _Part:
    if not (option.startswith("yes") or option == NEVER):
        return part
    digests = _digests(part.items)
    record = _Stored({}, digests, REVISION) if option == NEVER else _Stored(digests, {}, REVISION)
    try:
        stored.write(part.path, record)
    except OSError as error:
        _warn(tell, f"Your answer holds only for now: cannot write {part.path}: {error}")
    return part._replace(before=record)


def _report_skipped(parts: list[_Part], tell: Tell | None) -> None:
    names = [item.name for part in parts for item in part.items if not item.name.endswith(")")]
    if names := [next((f"{top}/" for top in _FOLDERS if name.startswith(top)), name) for name in names]:
        changed = any(part.before.accepted and not part.accepted for part in parts)
        since = ", which changed since you accepted them" if changed else ""
        _warn(tell, f"Skipped this project's {', '.join(dict.fromkeys(names))}{since}. Use --trust to apply them.")


def _warn(tell: Tell | None, text: str) -> None:
    if tell:
        tell(Notice("trust", text, "warning"))


def _gather(root: Path, folders: Folders) -> dict[str, list[Item]]:
    """All that trust would switch on. A new kind of item gets a part of its own, so that earlier answers hold."""
    allow = [item for name in project_files.CLAUDE_SETTINGS for item in _allow_rules(root, name)]
    servers: list[Item] = []
    for folder in project_files.server_folders(root)[:-1]:
        file = folder / project_files.PROJECT_SERVERS
        servers += _file(root, os.path.relpath(file, root))
        servers += _scripts(root, hook_scripts(project_files.read_table(file), folder))
    return {"": _main_items(root, folders, REVISION), "allow": allow, "servers": servers}


def _main_items(root: Path, folders: Folders, revision: int) -> list[Item]:
    items: list[Item] = []
    if root / ".pith" != folders.config:  # else they are the user's own
        items += _file(root, project_files.PROJECT_CONFIG)
        for folder in _FOLDERS:
            items += [item for name in _names_under(root, folder) for item in _file(root, name)]
    if variables := config.project_variables(root):
        rows = (f"{key}={'(hidden)' if key.endswith('_KEY') else value}" for key, value in variables.items())
        items.append(Item("settings in .env", _digest(json.dumps(variables).encode()), "\n".join(rows)))
    items += _file(root, project_files.PROJECT_SERVERS)
    for name in project_files.CLAUDE_SETTINGS:
        items += _hooks(root, name)
        if revision == 1:  # it took an empty file for a damaged one
            items += [item for item in _file(root, name) if not item.shown.strip()]
    tables = [project_files.read_table(root / name) for name in _WITH_COMMANDS] + project_files.claude_hooks(root)
    return items + _scripts(root, hook_scripts(tables, root, plain_only=revision == 1)) if items else []


def _scripts(root: Path, paths: list[Path]) -> list[Item]:
    files = (item for path in paths for item in _file(root, os.path.relpath(path, root)))
    return [item._replace(name=f"{item.name} (run by a hook or a server)") for item in files]


def _question(root: Path, parts: list[_Part]) -> Question:
    items = [item for part in parts for item in part.items]
    accepted = {name: digest for part in parts for name, digest in part.before.accepted.items()}
    fresh = [item for item in items if accepted.get(item.name) != item.digest]
    gone = accepted.keys() - {item.name for item in items}
    rows = [f"--- {item.name}\n{item.shown.rstrip()}" for item in fresh] + [f"--- {name} was removed" for name in gone]
    if same := [item.name for item in items if item not in fresh]:
        rows.append(f"Unchanged: {', '.join(same)}")
    status = "have changed" if accepted else "come with it"
    text = (
        f"Settings and code for pith in {root} {status}. They can run programs with your rights, outside the "
        "sandbox, and choose the server that your code is sent to. Use them?"
    )
    return Question(visible(text), (YES, NO, NEVER), visible("\n\n".join(rows)))


def _file(root: Path, name: str) -> list[Item]:
    if not os.path.exists(path := root / name):
        return []
    try:
        data = read_bytes(path)
    except (OSError, NotText) as error:  # it cannot be recognised next time, so it is asked about each time
        return [Item(name, os.urandom(8).hex(), f"(cannot be read: {error})")]
    try:
        return [Item(name, _digest(data), decode(data).content.replace("\r\n", "\n"))]
    except NotText:
        return [Item(name, _digest(data), f"({len(data):,} bytes that are not text)")]


def _names_under(root: Path, folder: str) -> list[str]:
    names: list[str] = []
    seen: set[str] = set()
    for place, inner, files in os.walk(root / folder, followlinks=True):
        if os.path.realpath(place) in seen:
            inner.clear()
            continue
        seen.add(os.path.realpath(place))
        inner.sort()
        names += [os.path.relpath(os.path.join(place, file), root) for file in sorted(files)]
        if len(names) + len(seen) > MOST_FILES:  # too many to show, so only --trust can accept them
            raise _TooManyFiles(folder)
    return names


def _hooks(root: Path, name: str) -> list[Item]:
    """The rest of that file only limits the model, or is another program's."""
    try:
        return _json_item(f"hooks in {name}", project_files.read_json(root / name).get("hooks"))
    except ValueError:
        return _file(root, name)


def _allow_rules(root: Path, name: str) -> list[Item]:
    rules = project_files.read_table(root / name).get("permissions")
    return _json_item(f"allow rules in {name}", rules.get("allow") if isinstance(rules, dict) else None)


def _json_item(name: str, value: object) -> list[Item]:
    text = json.dumps(value, indent=2)
    return [Item(name, _digest(text.encode()), text)] if value else []


def _digests(items: list[Item]) -> dict[str, str]:
    return {item.name: item.digest for item in items}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
