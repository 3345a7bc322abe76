"""Plug-ins: Python modules with `setup(agent)`, `find_model(name)`, or both."""

from __future__ import annotations

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import partial
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from pith.coding_agent import CodingAgent
from pith.config import PROJECT_PLUGINS
from pith.core.events import Notice
from pith.core.model import Model, ModelError

ENTRY_POINT = "pith.plugins"
_FAULTS = (Exception, SystemExit)


class Plugin(NamedTuple):
    source: str  # its file, or its entry point
    setup: Callable[[CodingAgent], Any] | None = None
    find_model: Callable[[str], Model | None] | None = None
    fault: str = ""  # why it could not be imported


def setup(agent: CodingAgent) -> None:
    plugins: list[Plugin] = agent.maker.shared.get("plugins", [])
    for position, plugin in enumerate(plugins):
        fault = plugin.fault or _set_up(plugin, agent)
        if fault and not agent.parent:
            plugins[position] = Plugin(plugin.source, fault=fault)
            agent.emit(Notice("plugins", f"Skipped the plug-in {plugin.source}: {fault}", "warning"))
        elif fault and not plugin.fault:  # going on would free the child of what binds its parent
            raise RuntimeError(f"The plug-in {plugin.source} could not be set up on a sub-agent: {fault}")


def load(config: Path, trusted_project: Path | None) -> list[Plugin]:
    """Import them all. This happens once, so that a file that the model writes later is never run."""
    found: dict[str, Callable[[], object]] = dict(_installed())
    for folder in [config / "plugins", *([trusted_project / PROJECT_PLUGINS] if trusted_project else [])]:
        for path in sorted([*folder.glob("*.py"), *folder.glob("*/__init__.py")]):
            if not path.relative_to(folder).parts[0].startswith(("_", ".")):
                found[str(path)] = partial(_import, path)
    return [_inspect(source, importer) for source, importer in found.items()]


def find_model(plugins: list[Plugin], name: str | None) -> Model | None:
    """The model that a plug-in offers by this name. The last to load wins, as it does with tools."""
    for plugin in reversed(plugins):
        try:
            model: Model | None = plugin.find_model(name) if name and plugin.find_model else None
        except _FAULTS as error:
            raise ModelError(f"The plug-in {plugin.source} failed to make {name}: {_explain(error)}") from error
        if model is None:
            continue
        if not all(hasattr(model, part) for part in ("info", "stream")):
            raise ModelError(f"find_model in {plugin.source} must return None, or a model with `info` and `stream`.")
        return model
    return None


def _installed() -> Iterator[tuple[str, Callable[[], object]]]:
    if _some_package_has_one():
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group=ENTRY_POINT), key=lambda entry: entry.name):
            yield f"{entry.name} ({entry.value})", entry.load


def _some_package_has_one() -> bool:
    """Asking importlib.metadata takes ten times as long as this, and most people have none."""
    for folder in sys.path:
        try:
            names = [name for name in os.listdir(folder or ".") if name.endswith((".dist-info", ".egg-info"))]
        except OSError:
            continue
        for name in names:
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    if ENTRY_POINT.encode() in file.read():
                        return True
            except OSError:
                continue
    return False


class _FromSource(SourceFileLoader):
    """Leaves no __pycache__ in the workspace, and runs none that came with it: what was read is what runs."""

    def get_code(self, fullname: str) -> CodeType:
        if b"\0" in (source := self.get_data(self.path)):
            raise SyntaxError("it seems to be in UTF-16. Save it as UTF-8")
        return compile(source, self.path, "exec", dont_inherit=True)


def _import(path: Path) -> ModuleType:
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


def _inspect(source: str, importer: Callable[[], object]) -> Plugin:
    try:
        loaded = importer()
    except _FAULTS as error:
        return Plugin(source, fault=_explain(error))
    if inspect.isfunction(loaded):  # an entry point may name the function itself
        plugin = Plugin(source, loaded)
    else:
        plugin = Plugin(source, getattr(loaded, "setup", None), getattr(loaded, "find_model", None))
    if not plugin.setup and not plugin.find_model:
        return Plugin(source, fault="it has no setup(agent). If it is a helper, begin its name with _.")
    if inspect.iscoroutinefunction(plugin.setup):
        return Plugin(source, fault="setup must be a plain function. Do async work in a session_start hook.")
    return plugin


def _set_up(plugin: Plugin, agent: CodingAgent) -> str:
    """What went wrong, or nothing."""
    try:
        with _all_or_nothing(agent):
            if plugin.setup:
                plugin.setup(agent)
    except _FAULTS as error:
        return _explain(error)
    return ""


@contextmanager
def _all_or_nothing(agent: CodingAgent) -> Iterator[None]:
    """Lists and tables are put back in place, since features hold on to them."""
    owners = (agent, agent.hooks, agent.filter, agent.workspace, agent.workspace.shell)
    tables = [vars(owner) for owner in owners]
    held = [value for table in tables for value in table.values() if isinstance(value, list | dict)]
    containers: list[Any] = [*tables, *held, *agent.hooks.at.values()]
    saved = [copy(container) for container in containers]
    settings = deepcopy(agent.settings)
    try:
        yield
    except BaseException:
        for container, content in zip(containers, saved, strict=True):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(content)
        for key in settings.__struct_fields__:
            setattr(agent.settings, key, getattr(settings, key))
        raise


def _explain(error: BaseException) -> str:
    import traceback

    ours = str(Path(__file__).parents[1])
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((ours, "<"))]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{'' if isinstance(error, SyntaxError) else place}"
