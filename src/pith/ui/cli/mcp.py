"""`pith mcp`: add, list and remove MCP servers, and log in to remote ones."""

import argparse
import asyncio
import os
import re
import shlex
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from pith import CommandError, Json, SettingsError
from pith.agent import config, trust
from pith.host.folders import Folders
from pith.host.project_files import FULL_TRUST, PROJECT_CONFIG, Trust
from pith.plugins.mcp import settings
from pith.plugins.mcp.settings import Found, McpServer
from pith.ui.cli import config as config_file
from pith.ui.lines import visible

_HOW_TO_ADD = "Write `pith mcp add NAME URL`, or `pith mcp add NAME -- COMMAND ARGUMENTS`."
_SECRET = re.compile(r"(?i)((?:key|token|secret|password)=|--[\w-]*(?:key|token|secret|password) |Bearer )[^\s&']+")


def main(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _parser()
    flags, rest = parser.parse_known_args(arguments[:split])
    if rest and flags.action != "add":
        parser.error(f"unrecognized arguments: {shlex.join(rest)}")
    folders, root = Folders.find(), Path.cwd().resolve()
    path = folders.config / "config.toml"
    match flags.action:
        case "add":
            _add(path, flags.name, _entry(flags, rest, arguments[split + 1 :]))
        case "remove" | "rm":
            _remove(folders, root, path, flags.name)
        case "login":
            trusted = FULL_TRUST if flags.trust else trust.decide(root, folders, None, None)
            return _log_in(folders, root, flags.name, trusted)
        case "logout":
            forgotten = _forget(folders, _named(_servers(folders, root, FULL_TRUST), flags.name))
            print(f"Removed the saved login for {flags.name}." if forgotten else f"{flags.name} has no saved login.")
        case _:
            _list(folders, root)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pith mcp", description="Manage MCP servers.")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    actions.add_parser("list", help="the servers that apply here, without starting them (the default)")
    usage = "pith mcp add [options] NAME URL\n       pith mcp add [options] NAME -- COMMAND [ARGUMENT ...]"
    add = actions.add_parser("add", help="add one to your config.toml", usage=usage).add_argument
    add("name", metavar="NAME")
    add("--url", help="the same as giving URL")
    add("-e", "--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for the command")
    add("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="a header for the URL")
    add("-t", "--transport", choices=("stdio", "http", "sse"), help="only sse needs naming")
    actions.add_parser("remove", aliases=["rm"], help="remove one from your config.toml").add_argument("name")
    login = actions.add_parser("login", help="log in to a remote one in your browser")
    login.add_argument("name")
    login.add_argument("--trust", action="store_true", help="use this project's servers too")
    actions.add_parser("logout", help="remove a saved login").add_argument("name")
    return parser


def _entry(flags: argparse.Namespace, rest: list[str], command: list[str]) -> Json:
    urls = [*filter(None, [flags.url]), *rest]
    if len(urls) + bool(command) != 1 or (urls and not urls[0].startswith(("http://", "https://"))):
        raise SettingsError(f"A server needs one URL or one command. {_HOW_TO_ADD}")
    if (flags.header if command else flags.env) or (flags.transport and (flags.transport == "stdio") != bool(command)):
        raise SettingsError("--env and stdio go with a command; --header, http and sse go with a URL.")
    if urls:
        headers = _pairs(flags.header, ":", "--header 'NAME: VALUE'")
        entry = {"url": urls[0], "type": "sse" if flags.transport == "sse" else None, "headers": headers}
    else:  # the server starts in each project's folder, where ./server would be another file
        paths = [os.path.abspath(word) if re.match(r"\.\.?/", word) else word for word in command]
        entry = {"command": paths[0], "args": paths[1:], "env": _pairs(flags.env, "=", "--env NAME=VALUE")}
    return {key: value for key, value in entry.items() if value}


def _pairs(texts: list[str], sign: str, form: str) -> dict[str, str]:
    parts = [text.partition(sign) for text in texts]
    if not all(found and re.fullmatch(r"[\w.-]+", name.strip()) for name, found, _ in parts):
        raise SettingsError(f"Write it as {form}.")
    return {name.strip(): value.strip() for name, _, value in parts}


def _add(path: Path, name: str, entry: Json) -> None:
    if not re.fullmatch(r"\w[\w .@-]*", name):
        raise SettingsError(f"{name!r} cannot be a server's name: use letters, digits, - and _. {_HOW_TO_ADD}")
    if name in _table(path):
        raise SettingsError(f"{path} already has a server {name}. First run `pith mcp remove {shlex.quote(name)}`.")
    config_file.put(path, ["mcp_servers", name], entry)
    print(f"Added {name} to {path}.")
    if "url" in entry and "headers" not in entry:
        print(f"If it needs a login, run `pith mcp login {shlex.quote(name)}`.")


def _remove(folders: Folders, root: Path, path: Path, name: str) -> None:
    if (entry := _table(path).get(name)) is None:
        source = _named(_servers(folders, root, FULL_TRUST), name).source
        raise SettingsError(f"{name} is not in your config.toml. It comes from {source}: remove it there.")
    config_file.put(path, ["mcp_servers", name], None)
    found = Found(msgspec.convert(entry, McpServer, strict=False), root)
    shared = any(one.server.url == found.server.url for one in _servers(folders, root, Trust()).values())
    print(f"Removed {name} from {path}{', with its login' if not shared and _forget(folders, found) else ''}.")


def _list(folders: Folders, root: Path) -> None:
    usable = _servers(folders, root, trust.decide(root, folders, None, None))
    servers = _servers(folders, root, FULL_TRUST) | usable
    for name, found in servers.items():
        server, file = found.server, _token_file(folders, found)
        notes = [] if name in usable else ["not trusted yet"]
        notes += [] if server.enabled else ["disabled"]
        notes += ["login saved"] if file and file.exists() else []
        print(visible(f"{name}: {_target(server)}\n  {'; '.join([found.source, *notes])}"))
    if not servers:
        print(f"There are no MCP servers. {_HOW_TO_ADD}")


def _target(server: McpServer) -> str:
    """Without the parts that often hold a key."""
    text = server.url or shlex.join([server.command or "", *server.args])
    text = re.sub(r"(?<=://)[^/\s]*(?=@)", "(hidden)", text)
    return _SECRET.sub(r"\1(hidden)", text)


def _log_in(folders: Folders, root: Path, name: str, trusted: Trust) -> int:
    servers = _servers(folders, root, trusted)
    if name not in servers and name in _servers(folders, root, FULL_TRUST):
        raise SettingsError(f"{name} comes with this project, which is not trusted yet. Add --trust to log in.")
    found = _named(servers, name)
    try:
        server = settings.for_login(name, found, config.gather({}, root, folders.config, trusted.project).variables)
        if not sys.stdin.isatty():
            raise CommandError("Logging in needs someone at a browser. Run this in a terminal.")
        from pith.plugins.mcp.oauth import Login

        asyncio.run(Login(name, server, folders).log_in(lambda text: print(visible(text), flush=True)))
    except CommandError as error:
        print(f"pith: {visible(str(error))}", file=sys.stderr)
        return 1
    print(f"Logged in to {name}.")
    return 0


@cache  # the files may be read twice
def _warn(text: str) -> None:
    print(f"pith: {visible(text)}", file=sys.stderr)


def _servers(folders: Folders, root: Path, trusted: Trust) -> dict[str, Found]:
    """As a session finds them. Nothing is started, so an untrusted project's may be read too."""

    servers = settings.from_project(root, root, trusted, _warn)
    layers = config.gather({}, root, folders.config, False).layers
    if trusted.project:
        own, *others = layers.items()
        with suppress(SettingsError):  # a session says what is wrong with it
            layers = dict([own, (PROJECT_CONFIG, config.read_toml(root / PROJECT_CONFIG)), *others])
    sources = {name: source for source, layer in layers.items() for name in layer.get("mcp_servers", {})}
    for name, entry in config.merge(*layers.values()).get("mcp_servers", {}).items():
        servers[name] = Found(msgspec.convert(entry, McpServer, strict=False), root, sources[name])
    return servers


def _table(path: Path) -> Json:
    return dict(config.read_toml(path).get("mcp_servers", {}))


def _named(servers: dict[str, Found], name: str) -> Found:
    if name not in servers:
        known = f"The servers are: {', '.join(servers)}." if servers else _HOW_TO_ADD
        raise SettingsError(f"There is no MCP server {name!r}. {known}")
    return servers[name]


def _token_file(folders: Folders, found: Found) -> Path | None:
    with suppress(ValueError):
        if url := settings.expanded(found, os.environ).url:
            return settings.token_file(folders, url)
    return None


def _forget(folders: Folders, found: Found) -> bool:
    if not (file := _token_file(folders, found)) or not file.exists():
        return False
    file.unlink()
    return True
