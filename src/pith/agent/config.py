"""Gathers settings from their sources, and says exactly what is wrong with a bad one."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast, get_args, get_type_hints

import msgspec

from pith.agent import loader
from pith.agent.settings import Settings
from pith.core.messages import Json
from pith.host.files import structured
from pith.host.files.text import NotText, read_text
from pith.host.project_files import PROJECT_CONFIG
from pith.host.settings import Section, SettingsError

S = TypeVar("S", bound=Section)
# What a project's .env could use to choose the server, or who pays for it.
# Stored trust has a digest of just these, so those of any further provider are asked about apart.
_PROVIDERS = (
    "OPENAI",
    "ANTHROPIC",
    "DEEPSEEK",
    "MOONSHOT",
    "KIMI",
    "GEMINI",
    "GOOGLE",
    "MISTRAL",
    "OPENROUTER",
    "BRAVE",
)
PROVIDER_VARIABLES = {f"{name}_{end}" for name in _PROVIDERS for end in ("API_KEY", "BASE_URL")} | {"OLLAMA_HOST"}


class Gathered(NamedTuple):
    layers: dict[str, Json]  # what the user set, by source; the later win
    variables: dict[str, str]  # the environment, over a trusted project's .env

    @property
    def given(self) -> Json:
        return merge(*self.layers.values())

    def require_features(self, known: Collection[str]) -> None:
        for source, layer in self.layers.items():
            for table in (layer, *layer.get("profiles", {}).values()):
                for name in table.get("features", {}).keys() - set(known):
                    near = f"The nearest is 'features.{nearest(name, known)}'."
                    raise SettingsError(f"{source}: there is no setting 'features.{name}'. {near}")


@cache
def shape() -> type[Settings]:
    """`Settings`, with the fields that pith's own plug-ins declare."""
    sections = dict.fromkeys(one.plugin.settings for one in loader.builtin() if one.plugin.settings)
    fields = [
        (one.name, one.type, msgspec.field(default=one.default, default_factory=one.default_factory))  # type: ignore[call-overload]
        for section in sections
        for one in msgspec.structs.fields(section)
    ]
    return cast(type[Settings], msgspec.defstruct("Settings", fields, bases=(Settings,), kw_only=True))


def gather(flags: Json, root: Path, config_folder: Path, trusted: bool) -> Gathered:
    files = [config_folder / "config.toml", *([root / PROJECT_CONFIG] if trusted else [])]
    dotenv = project_variables(root, strict=True) if trusted else {}
    layers = {str(path): read_toml(path) for path in files}
    layers[str(root / ".env")] = _from_variables(dotenv, f"{root / '.env'}: ")
    layers["the environment"] = _from_variables(os.environ, "")
    layers["the options given"] = checked(flags, "the options given")
    return Gathered(layers, dotenv | dict(os.environ))


def resolve(given: Json, profile: str | None = None) -> Settings:
    """Settings from what was given, over a profile's defaults."""
    if profile:
        shipped = tomllib.loads(Path(__file__).with_name("profiles.toml").read_text())[profile]
        shipped["features"] = {one.name: False for one in loader.builtin() if profile not in one.plugin.profiles}
        given = merge(shipped, given.get("profiles", {}).get(profile, {}), given, {"profile": profile})
    return msgspec.convert(given, shape(), strict=False)


def section(table: Json, kind: type[S], source: str) -> S:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{source}: {_explain(str(error), kind)}") from None


def project_variables(root: Path, *, strict: bool = False, only: Collection[str] = ()) -> dict[str, str]:
    """The variables in the project's .env that pith would act on. The rest of that file is another program's."""
    try:
        text = read_text(root / ".env")
    except (OSError, NotText):  # it may be a virtual environment, or encrypted
        return {}
    found, damaged = parse_dotenv(text)
    # Only pith's own names: a provider's key may be written for a shell.
    if strict and (name := min(damaged.keys() & _variables().keys(), default="")):
        cure = f"Write {name}=value, and close any quote."
        raise SettingsError(f"{root / '.env'}, line {damaged[name]}, cannot be read. {cure}")
    wanted = only or _variables().keys() | PROVIDER_VARIABLES
    return {name: value for name, value in found.items() if name in wanted}


def parse_dotenv(text: str) -> tuple[dict[str, str], dict[str, int]]:
    """The variables, and the line of each one that cannot be read."""
    from dotenv.parser import parse_stream

    found, damaged = {}, {}
    for key, value, (source, line), error in parse_stream(StringIO(text)):
        if key and value:
            found[key] = value
        elif error and (start := re.match(r"(\s*)(?:export )?(\w+)", source)):
            damaged[start[2]] = line + start[1].count("\n")
    return found, damaged


def read_toml(path: Path) -> Json:
    try:
        return checked(structured.from_toml(read_text(path)), str(path))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except NotText as error:
        raise SettingsError(f"{path} {error}. It should be TOML text.") from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        cure = 'A line reads: model = "x", in plain quotes and spaces.'
        raise SettingsError(f"{path} is not valid TOML: {error}. {cure}") from None


def parse_assignment(text: str) -> Json:
    """`a.b=1` gives {"a": {"b": 1}}. A value is read as TOML, or else as plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise SettingsError(f"--set takes KEY=VALUE, such as max_steps=20, not {text!r}.")
    return _assigned(key, value, "--set")


def merge(*layers: Json) -> Json:
    """Later layers win. Tables merge by key, and the lists that guard or hook add up."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict) and isinstance(merged.get(key), dict):
                value = merge(merged[key], value)
            elif key in ("allow", "ask", "deny", "hooks") and isinstance(merged.get(key), list):
                value = merged[key] + value
            merged[key] = value
    return merged


def checked(layer: Json, source: str) -> Json:
    if not isinstance(version := layer.get("version", 1), int):
        raise SettingsError(f"{source}: bad value for 'version'. Write version = 1, without quotes.")
    if version != 1:
        raise SettingsError(f"{source} is in settings format {version}. Upgrade pith to read it.")
    layer = {key: value for key, value in layer.items() if key != "version"}
    settings = section(layer, shape(), source)
    for name, profile in settings.profiles.items():
        checked(profile, f"{source}, profiles.{name}")
    return layer


def nearest(word: str, choices: Iterable[str]) -> str:
    return get_close_matches(word.lower(), list(choices), 1, 0)[0]


def _assigned(key: str, text: str, source: str) -> Json:
    def nested(value: Any) -> Json:
        for part in reversed(key.split(".")):
            value = {part: value}
        return checked(value, source)

    try:
        return nested(structured.from_toml(f"value = {text}")["value"])
    except (ValueError, SettingsError):
        return nested(text)


@cache
def _variables() -> dict[str, str]:
    return {f"PITH_{key.upper()}": key for key in shape().__struct_fields__}


def _from_variables(variables: Mapping[str, str], where: str) -> Json:
    names = sorted(name for name in _variables().keys() & variables.keys() if variables[name])
    return merge(*(_assigned(_variables()[name], variables[name], where + name) for name in names))


def _explain(message: str, kind: type[Section]) -> str:
    fault, _, place = message.partition(" - at ")
    path = re.findall(r"\.(\w+)", place)
    shape: Any = kind
    for key in path:
        hint = get_type_hints(shape).get(key) if _is_section(shape) else None
        shape = next(filter(_is_section, get_args(hint)), hint)
    if unknown := re.search(r"unknown field `(.*)`", fault):
        key, near = (".".join([*path, k]) for k in (unknown[1], nearest(unknown[1], shape.__struct_fields__)))
        return f"there is no setting {key!r}. The nearest is {near!r}."
    choices = [word for arg in (shape, *get_args(shape)) for word in get_args(arg) if isinstance(word, str)]
    cure = f" Choose from: {', '.join(choices)}." if choices else ""
    return f"bad value for {'.'.join(path)!r}: {fault[0].lower()}{fault[1:]}.{cure}"


def _is_section(shape: Any) -> bool:
    return isinstance(shape, type) and issubclass(shape, Section)
