"""Finds and imports plug-ins: pith's own, those of installed packages, and the user's files."""

import hashlib
import inspect
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, get_args

from msgspec.structs import replace

from pith.agent.plugin import Loaded, Plugin, Stage, in_order

ENTRY_POINT = "pith.plugins"
ERRORS = (Exception, SystemExit)
_PACKAGE = Path(__file__).parents[1]
_USERS_SWITCH = Loaded(Plugin("plugins", "Loads your own plug-ins."), __name__)


@cache
def builtin() -> list[Loaded]:
    names = [f"pith.plugins.{folder.name}" for folder in pkgutil.iter_modules([str(_PACKAGE / "plugins")])]
    return in_order([_USERS_SWITCH, *(one for name in names for one in _declared(import_module(name), name, name))])


def with_users(folders: Iterable[Path]) -> list[Loaded]:
    """pith's own and the user's. They are imported once, so that a file that the model writes later never runs."""
    plugins = {one.name: one for one in builtin()}
    for position, (name, source, importer) in enumerate(_find(folders), 1):
        try:
            found = _declared(importer(), name, source)
        except ERRORS as error:
            found = [Loaded(Plugin(name), source, error=explain(error))]
        for one in found:
            name = one.name
            while name in plugins:  # a user's memory.py adds to pith, and does not replace its memory
                name = f"my_{name}"
            plugins[name] = one._replace(plugin=replace(one.plugin, name=name), position=position)
    return in_order(plugins.values())


def explain(error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((str(_PACKAGE), "<"))]
    text = f"{type(error).__name__}: {error}"
    if frames and not isinstance(error, SyntaxError):
        text += f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    return text


def _find(folders: Iterable[Path]) -> Iterator[tuple[str, str, Callable[[], object]]]:
    for entry in sorted(entry_points(group=ENTRY_POINT), key=lambda entry: entry.name):
        yield entry.name, f"{entry.name} ({entry.value})", entry.load
    for folder in dict.fromkeys(folders):
        for path in sorted([*folder.glob("*.py"), *folder.glob("*/__init__.py")]):
            if not (name := path.relative_to(folder).parts[0]).startswith(("_", ".")):
                yield name.removesuffix(".py"), str(path), partial(_import_file, path)


def _declared(module: Any, name: str, source: str) -> list[Loaded]:
    """A module's own plug-in, and those of the submodules that it lists in `PLUGINS`."""
    setup = module if inspect.isfunction(module) else getattr(module, "setup", None)  # an entry point may name it
    find_model, declared = getattr(module, "find_model", None), getattr(module, "PLUGIN", None)
    plugin = declared if isinstance(declared, Plugin) else Plugin(name)
    found = [Loaded(plugin, source, setup, find_model)] if setup or find_model or plugin is declared else []
    if plugin is declared or not found:  # beside a bare setup(), PLUGINS may be the module's own business
        for part in getattr(module, "PLUGINS", ()):
            if isinstance(part, Plugin):  # only a switch, which the module's code looks for in `agent.plugins`
                found.append(Loaded(part, source))
            else:
                found += _declared(import_module(f"{module.__name__}.{part}"), part, f"{source}.{part}")
    if not found:
        error = "it has no setup(agent). If it is a helper, begin its name with _."
    elif inspect.iscoroutinefunction(setup):
        error = "setup must be a plain function. Do async work in a session_start hook."
    elif plugin.stage not in get_args(Stage):
        error = f"its stage must be one of {', '.join(get_args(Stage))}."
    else:
        return found
    return [Loaded(Plugin(plugin.name), source, error=error)]


class _FromSource(SourceFileLoader):
    """Leaves no __pycache__ in the workspace, and runs none that came with it: what was read is what runs."""

    def get_code(self, fullname: str) -> CodeType:
        if b"\0" in (source := self.get_data(self.path)):
            raise SyntaxError("it seems to be in UTF-16. Save it as UTF-8")
        return compile(source, self.path, "exec", dont_inherit=True)


def _import_file(path: Path) -> ModuleType:
    """Under a name of its own, so that a plug-in called json.py hides nothing."""
    name = f"pith_plugin_{path.stem}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    for stale in [key for key in list(sys.modules) if key.startswith(f"{name}.")]:
        sys.modules.pop(stale, None)
    for folder, _, _ in os.walk(path.parent) if path.stem == "__init__" else ():
        sys.path_importer_cache[folder] = FileFinder(folder, (_FromSource, [".py"]))
    loader = _FromSource(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module
