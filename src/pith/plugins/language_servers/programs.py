"""Which language server serves a file, and whether it may be run."""

import os
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent, Json, Section, SettingsError
from pith.host.boundary import within
from pith.host.folders import real
from pith.host.git import repository
from pith.plugins.permissions import modes

TYPESCRIPT = "typescript-language-server"
# Commands, of which the first that is installed is used, and LSP's language id for each extension.
_KNOWN = {
    ("basedpyright-langserver --stdio", "pyright-langserver --stdio"): {"py": "python", "pyi": "python"},
    (f"{TYPESCRIPT} --stdio",): dict.fromkeys(("ts", "mts", "cts"), "typescript")
    | dict.fromkeys(("js", "mjs", "cjs"), "javascript")
    | {"tsx": "typescriptreact", "jsx": "javascriptreact"},
    ("rust-analyzer",): {"rs": "rust"},
    ("gopls",): {"go": "go"},
    ("clangd",): {"c": "c", "h": "c"} | dict.fromkeys(("cc", "cpp", "cxx", "hh", "hpp"), "cpp"),
}
_LANGUAGE_IDS = {extension: name for ids in _KNOWN.values() for extension, name in ids.items()}


class ServerSettings(Section):
    language_servers: dict[str, str] = {}
    """A server's command by file extension, such as `language_servers.zig = "zls"`. An empty one means none."""


class Unavailable(Exception):
    """No server can answer. The message says why."""


class Program(NamedTuple):
    words: tuple[str, ...]  # the first is an absolute path, if it is installed

    @property
    def name(self) -> str:
        return os.path.basename(self.words[0])


def extension(path: Path) -> str:
    return path.suffix.removeprefix(".").lower()


def language_id(path: Path) -> str:
    return _LANGUAGE_IDS.get(extension(path), extension(path))


def by_extension(agent: CodingAgent) -> dict[str, Program]:
    """The known servers that are installed, and all that the settings name."""
    found: dict[str, Program] = {}
    for commands, ids in _KNOWN.items():
        installed = [one for command in commands if os.path.isabs((one := _locate(agent, command)).words[0])]
        found |= dict.fromkeys(ids, installed[0]) if installed else {}
    for key, command in agent.settings_of(ServerSettings).language_servers.items():
        found.pop(name := key.lstrip("*.").lower(), None)
        try:
            found |= {name: _locate(agent, command)} if command.strip() else {}
        except ValueError as error:
            raise SettingsError(f"The setting language_servers.{key} is not a command: {error}.") from None
    return found


def check_allowed(agent: CodingAgent, program: Program) -> None:
    """Servers run a project's code: its build scripts, macros or interpreter. Nobody is asked about that."""
    if not os.path.isfile(program.words[0]):
        raise Unavailable(f"{program.name} is not installed. Install it, or change the setting language_servers.")
    if _is_untrusted(agent, Path(program.words[0])):
        raise Unavailable(f"{program.name} is not started, since it lies in the project. Use --trust to allow it.")
    if not agent.workspace.shell.sandbox and modes.current(agent) != "yes":
        raise Unavailable(f"{program.name} is not started, as it can run the project's code and there is no sandbox.")


def options(agent: CodingAgent, program: Program) -> Json | None:
    """A server's `initializationOptions`."""
    if program.name != TYPESCRIPT:
        return None
    # The second process answers while the project loads, but knows only the open file.
    tsserver = {"useSyntaxServer": "never"}
    if not agent.trusted:  # it would run the tsserver in the project's node_modules
        beside = (folder / "node_modules/typescript/lib/tsserver.js" for folder in real(program.words[0]).parents)
        if not (own := next((path for path in beside if path.is_file() and not _is_untrusted(agent, path)), None)):
            raise Unavailable(f"{TYPESCRIPT} needs typescript installed beside it, or --trust to use the project's.")
        tsserver["path"] = str(own)
    return {"tsserver": tsserver, "disableAutomaticTypingAcquisition": True}


def _locate(agent: CodingAgent, command: str) -> Program:
    """A program that may be run is preferred to one that is earlier on the PATH."""
    name, *arguments = shlex.split(command)
    root, name = agent.workspace.root, os.path.expanduser(name)
    folders = [""] if "/" in name else os.get_exec_path()
    found = [path for folder in folders if shutil.which(path := root / folder / name)]
    return Program((str(min(found, key=lambda path: _is_untrusted(agent, path), default=name)), *arguments))


def _is_untrusted(agent: CodingAgent, path: Path) -> bool:
    workspace = agent.workspace
    projects = [repository.project_of(folder) for folder in (workspace.root, workspace.origin)]
    folders = [folder for folder in projects if not Path.home().is_relative_to(folder)] + [workspace.root]
    return not agent.trusted and (within(real(path), folders) or within(real(path.parent), folders))
