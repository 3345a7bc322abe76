"""A project's own settings and code apply only once the user has seen them, and only as they were then."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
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
from pith.host.settings import SettingsError
from pith.host.shell.named_paths import hook_scripts

YES, NO, NEVER = "yes, trust them until they change", "no", "no, and do not ask again until they change"
_FOLDERS = (project_files.PROJECT_PLUGINS, ".pith/agents", ".claude/agents")
_WITH_COMMANDS = (project_files.PROJECT_CONFIG, project_files.PROJECT_SERVERS)
MOST_FILES = 1000


class Item(NamedTuple):
    name: str
    digest: str
    shown: str


class _TooManyFiles(Exception):
    """Names the folder."""


class _Stored(msgspec.Struct):
    accepted: dict[str, str] = {}  # digests, by name
    declined: dict[str, str] = {}


def decide(
    root: Path,
    folders: Folders,
    ask: Callable[[Question], Answer | None] | None,
    tell: Callable[[Event], None] | None,
    keys: Mapping[str, str] | None = None,
) -> bool:
    """Whether the project's own settings and code may be used. With none to see, they may not: some could appear.

    With `keys`, it is about those alone: the .env's keys for plug-ins' providers, unknown until plug-ins have loaded.
    """

    def warn(text: str) -> None:
        if tell:
            tell(Notice("trust", text, "warning"))

    try:
        if not (items := [_keys_item(keys)] if keys else gather(root, folders)):
            return False
    except _TooManyFiles as error:
        warn(f"Skipped this project's settings: {error} holds too much to show. Use --trust to apply them.")
        return False
    path = folders.of_project("trust", root).with_suffix(".keys.json" if keys else ".json")
    before = stored.read(path, _Stored, SettingsError, strict=True) or _Stored()
    digests = {item.name: item.digest for item in items}
    if digests == before.accepted:
        return True
    answer = ask(_question(root, items, before.accepted)) if ask and digests != before.declined else None
    option = answer.option if answer else NO
    if option.startswith("yes") and not keys and gather(root, folders) != items:  # changed while the question was open
        return decide(root, folders, ask, tell)
    if option.startswith("yes") or option == NEVER:
        try:
            stored.write(path, _Stored(declined=digests) if option == NEVER else _Stored(accepted=digests))
        except OSError as error:
            warn(f"Your answer holds only for now: cannot write {path}: {error}")
    if not option.startswith("yes"):
        names = [next((f"{top}/" for top in _FOLDERS if name.startswith(top)), name) for name in digests]
        skipped = ", ".join(dict.fromkeys(name for name in names if not name.endswith(")")))
        since = ", which changed since you accepted them" if before.accepted else ""
        warn(f"Skipped this project's {skipped}{since}. Use --trust to apply them.")
    return option.startswith("yes")


def gather(root: Path, folders: Folders) -> list[Item]:
    """All that trust would switch on."""
    items: list[Item] = []
    if root / ".pith" != folders.config:  # else they are the user's own
        items += _file(root, project_files.PROJECT_CONFIG)
        for folder in _FOLDERS:
            items += [item for name in _names_under(root, folder) for item in _file(root, name)]
    if variables := config.project_variables(root):
        rows = (f"{key}={'(hidden)' if key.endswith('_KEY') else value}" for key, value in variables.items())
        items.append(Item("settings in .env", _digest(json.dumps(variables).encode()), "\n".join(rows)))
    server_files = [folder / project_files.PROJECT_SERVERS for folder in project_files.server_folders(root)]
    items += [item for path in server_files for item in _file(root, os.path.relpath(path, root))]
    for name in project_files.CLAUDE_SETTINGS:
        items += _claude_settings(root, name)
    tables = [project_files.read_table(root / name) for name in _WITH_COMMANDS] + project_files.claude_hooks(root)
    scripts = hook_scripts(tables, root) if items else []
    scripts += [
        path for file in server_files[:-1] for path in hook_scripts(project_files.read_table(file), file.parent)
    ]
    for path in dict.fromkeys(scripts):
        for script in _file(root, os.path.relpath(path, root)):
            items.append(script._replace(name=f"{script.name} (run by a hook or a server)"))
    return items


def _keys_item(keys: Mapping[str, str]) -> Item:
    shown = "\n".join(f"{name}=(hidden)" for name in keys)
    return Item("provider keys in .env", _digest(json.dumps(keys).encode()), shown)


def _question(root: Path, items: list[Item], accepted: dict[str, str]) -> Question:
    fresh = [item for item in items if accepted.get(item.name) != item.digest]
    gone = accepted.keys() - {item.name for item in items}
    parts = [f"--- {item.name}\n{item.shown.rstrip()}" for item in fresh] + [f"--- {name} was removed" for name in gone]
    if same := [item.name for item in items if item not in fresh]:
        parts.append(f"Unchanged: {', '.join(same)}")
    status = "have changed" if accepted else "come with it"
    text = (
        f"Settings and code for pith in {root} {status}. They can run programs with your rights, outside the "
        "sandbox, and choose the server that your code is sent to. Use them?"
    )
    return Question(visible(text), (YES, NO, NEVER), visible("\n\n".join(parts)))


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


def _claude_settings(root: Path, name: str) -> list[Item]:
    """The rest of that file only limits the model, or is another program's."""
    try:
        file = project_files.read_json(root / name)
    except ValueError:
        return _file(root, name)
    allowed = rules.get("allow") if isinstance(rules := file.get("permissions"), dict) else None
    parts = {"hooks": file.get("hooks"), "allow rules": allowed}
    texts = {part: json.dumps(value, indent=2) for part, value in parts.items() if value}
    return [Item(f"{part} in {name}", _digest(text.encode()), text) for part, text in texts.items()]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
