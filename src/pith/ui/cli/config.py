"""`pith config`: show the settings, and change the user's config.toml without losing its comments."""

import argparse
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from pith import Json, Question, SettingsError
from pith.agent import config, loader, trust
from pith.host.files import atomic, structured, text
from pith.host.folders import Folders, private_folder
from pith.ui.cli import NotASubcommand
from pith.ui.lines import visible
from pith.ui.questions import ask_before_start

NEW_FILE = "version = 1\n"
_SECRET = re.compile(r"(?i)(?:key|token|secret|password)$|\.(?:env|headers)\.")
_ABSENT = object()


def main(arguments: list[str]) -> int:
    flags = _parser().parse_args(arguments)
    folders = Folders.find()
    path = folders.config / "config.toml"
    match flags.action:
        case "path":
            print(path)
        case "get":
            print(visible(_get(folders, _parts(flags.key))))
        case "set":
            if len(flags.value) > 1 and flags.key.partition(".")[0] not in config.shape().__struct_fields__:
                raise NotASubcommand  # such as `pith config set up the linter`
            _set(path, *_assignment(flags.key, flags.value))
        case "unset":
            _unset(path, _parts(flags.key))
        case "edit":
            _edit(path)
        case _:
            print(visible(_show(folders)))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pith config", description="Show or change your settings.")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    actions.add_parser("show", aliases=["list"], help="what is set here, and where (the default)")
    actions.add_parser("get", help="one setting's value here").add_argument("key")
    setting = actions.add_parser("set", help="set one in your config.toml")
    setting.add_argument("key", help="such as model or features.web")
    setting.add_argument("value", nargs="*", help="TOML, or plain text")
    actions.add_parser("unset", help="remove one from your config.toml").add_argument("key")
    actions.add_parser("path", help="where your config.toml is")
    actions.add_parser("edit", help="open it in $VISUAL or $EDITOR")
    return parser


def _gather(folders: Folders) -> config.Gathered:
    root = Path.cwd().resolve()
    return config.gather({}, root, folders.config, trust.decide(root, folders, None, None).project)


def _show(folders: Folders) -> str:
    blocks = ["\n".join([f"# {source}", *_rows(layer)]) for source, layer in _gather(folders).layers.items() if layer]
    return "\n\n".join(blocks) or "Nothing is set. To set something: pith config set KEY VALUE"


def _rows(table: Json, prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        name = prefix + tomlkit.key(key).as_string()
        if isinstance(value, dict) and value:
            yield from _rows(value, f"{name}.")
        else:
            yield f"{name} = {'(hidden)' if _SECRET.search(name) else _as_toml(value)}"


def _get(folders: Folders, parts: list[str]) -> str:
    """What holds before a model, and so a profile, is chosen."""
    gathered = _gather(folders)
    settings = msgspec.json.decode(msgspec.json.encode(config.resolve(gathered.given)))
    settings["features"] = {one.name: True for one in loader.builtin()} | settings["features"]
    value = _at(settings, parts)
    if value is _ABSENT:
        near = "" if parts[0] in settings else f" The nearest is {config.nearest(parts[0], settings)!r}."
        raise SettingsError(f"There is no setting {'.'.join(parts)!r}.{near}")
    return "" if value is None else value if isinstance(value, str) else _as_toml(value)


def _assignment(key: str, words: list[str]) -> tuple[list[str], str]:
    if not words and "=" in key:  # as --set takes it
        key, *words = key.split("=", 1)
    if len(words) != 1:
        raise SettingsError("pith config set takes a key and one value. Put a value with spaces in quotes.")
    return _parts(key), words[0]


def _set(path: Path, parts: list[str], words: str) -> None:
    """The value is read as TOML if that gives a valid setting, and else as plain text."""
    source, errors = _read(path), []
    readings: list[Any] = [words]
    with suppress(ValueError):
        readings.insert(0, structured.from_toml(f"value = {words}")["value"])
    for value in readings:
        changed = _changed(source, parts, value)
        try:
            _check(structured.from_toml(changed), path)
        except SettingsError as error:
            errors.append(error)
        else:
            return _write(path, changed)
    raise SettingsError(f"{errors[0]} Nothing was changed.")


def _unset(path: Path, parts: list[str]) -> None:
    source = _read(path)
    if _at(structured.from_toml(source), parts) is _ABSENT:
        raise SettingsError(f"{'.'.join(parts)} is not set in {path}. `pith config` shows what is set, and where.")
    changed = _changed(source, parts, _ABSENT)
    try:
        _check(structured.from_toml(changed), path)
    except SettingsError as error:
        if _is_valid(source, path):  # else the user is removing the mistakes one by one
            raise SettingsError(f"{error} Nothing was changed.") from None
    _write(path, changed)


def put(path: Path, parts: list[str], value: Any) -> None:
    """Set one key to a value, or remove it with None."""
    changed = _changed(_read(path), parts, _ABSENT if value is None else value)
    _check(structured.from_toml(changed), path)
    _write(path, changed)


def _edit(path: Path) -> None:
    """On a copy, so that a mistake never stops another pith from starting."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    descriptor, name = tempfile.mkstemp(".toml", "config-draft-", private_folder(path.parent))
    with open(descriptor, "wb") as file:
        file.write(path.read_bytes() if path.exists() else NEW_FILE.encode())
    draft, before = Path(name), Path(name).read_bytes()
    while True:
        try:
            if subprocess.run(f"{editor} {shlex.quote(name)}", shell=True).returncode:
                raise SettingsError(f"The editor ({editor}) failed. Set EDITOR to choose one.")
            _check(config.read_toml(draft), draft)
            break
        except SettingsError as error:
            if draft.read_bytes() == before:
                draft.unlink()
                raise SettingsError(str(error).replace(name, str(path))) from None
            answer = ask_before_start(Question("Edit it again?", ("yes", "no"), str(error)))
            if not answer or answer.option != "yes":
                raise SettingsError(f"{error} {path} is unchanged, and your edit is kept in that draft.") from None
    atomic.write(path, draft.read_bytes(), 0o600)
    draft.unlink()


def _check(table: Json, path: Path) -> None:
    gathered = config.Gathered({str(path): config.checked(table, str(path))}, {})
    try:
        gathered.require_features([one.name for one in loader.builtin()])
    except SettingsError:  # the user's plug-ins are run only when their names are needed
        gathered.require_features([one.name for one in loader.with_users([path.parent / "plugins"])])


def _is_valid(source: str, path: Path) -> bool:
    with suppress(SettingsError):
        _check(structured.from_toml(source), path)
        return True
    return False


def _changed(source: str, parts: list[str], value: Any) -> str:
    """The text with one key set or removed. It is read back, so that nothing else can have changed."""
    document, wanted = tomlkit.parse(source), structured.from_toml(source)
    with suppress(TypeError, AttributeError, ValueError, tomlkit.exceptions.TOMLKitError):
        for table in (document, wanted):
            inner: Any = table
            for part in parts[:-1]:
                if part not in inner:
                    inner[part] = {}
                inner = inner[part]
            if value is _ABSENT:
                del inner[parts[-1]]
            else:
                inner[parts[-1]] = deepcopy(value)
        changed = _with_next_heading(source, document.as_string())
        if _without_empty_tables(structured.from_toml(changed)) == _without_empty_tables(wanted):
            return changed
    raise SettingsError(f"Cannot change {'.'.join(parts)} in place. Use `pith config edit`.")


def _with_next_heading(source: str, changed: str) -> str:
    """tomlkit removes with a table the comments that follow it, which are about the next one."""
    old, new = source.splitlines(keepends=True), changed.splitlines(keepends=True)
    for kind, start, end, at, _ in reversed(SequenceMatcher(None, old, new, autojunk=False).get_opcodes()):
        if kind == "delete" and (comments := re.search(r"(?m)(?:^[ \t]*#.*\n\s*)+\Z", "".join(old[start:end]))):
            new.insert(at, comments[0])
    return "".join(new)


def _without_empty_tables(table: Json) -> Json:
    pruned = {key: _without_empty_tables(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in pruned.items() if value != {}}


def _read(path: Path) -> str:
    try:
        structured.from_toml(source := text.read_text(path))
    except FileNotFoundError:
        return NEW_FILE
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}. Fix it with `pith config edit`.") from None
    return source


def _write(path: Path, source: str) -> None:
    """In the encoding and with the line endings that the file has."""
    old = text.decode(path.read_bytes()) if path.exists() else text.Text("")
    source = source.replace("\n", "\r\n") if "\r\n" in old.content else source
    try:
        data = old.encode(source)
    except UnicodeEncodeError:
        data = source.encode()
    private_folder(path.parent)
    atomic.write(path, data, 0o600)


def _parts(key: str) -> list[str]:
    """A dotted key, read as TOML does: a part may be in quotes."""
    try:
        table, parts = structured.from_toml(f"{key} = 0"), []
        while table != 0:
            [(part, table)] = table.items()
            parts.append(part)
    except (ValueError, AttributeError):
        raise SettingsError(f"{key!r} is not a setting's name, such as model or features.web.") from None
    return parts


def _at(value: Any, parts: list[str]) -> Any:
    for part in parts:
        value = value.get(part, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{tomlkit.key(k).as_string()} = {_as_toml(v)}" for k, v in value.items() if v is not None)
        return f"{{{', '.join(pairs)}}}"
    return f"[{', '.join(map(_as_toml, value))}]" if isinstance(value, list) else tomlkit.item(value).as_string()
