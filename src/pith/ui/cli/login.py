"""`pith login`: save, list or forget a provider's key or a server's address."""

import argparse
import re
import sys
from pathlib import Path

from pith import Answer, Question, SettingsError
from pith.agent.create import make_factory
from pith.events import Event
from pith.host import credentials
from pith.host.folders import Folders
from pith.host.workspace import Workspace
from pith.models import SecretQuestion, discover, providers
from pith.models.http import normalize_url
from pith.models.login import Login
from pith.ui.cli import NotASubcommand
from pith.ui.lines import progress, visible
from pith.ui.questions import ask_before_start


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="pith login",
        usage="pith login [PROVIDER | ADDRESS]\n       pith login list\n       pith login forget PROVIDER | ADDRESS",
        description="Check and save a provider's key or a server's address. The newest is used unless a model is set. "
        "The key is asked for, or read from piped input.",
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    words = parser.parse_args(arguments).words
    if any(" " in word for word in words):
        raise NotASubcommand
    folders = Folders.find()
    factory = make_factory({}, Workspace(Path.cwd(), folders), False, None, None)
    login = Login(folders, factory.variables, factory.providers, _show, _ask)
    match words:
        case ["list"]:
            print(visible(_list(login)))
            return 0
        case ["forget", name]:
            print(visible(_forget(login, name)))
            return 0
        case [name] if name != "forget":
            target = _target(login, name)
            if isinstance(target, str):
                login.server(target)
            else:
                login.provider(target)
        case [] if not sys.stdin.isatty():
            login.provider(None)
        case []:
            if not login.offer(download=False):
                return 1
        case _:
            parser.error("give one provider or address")
    if name := next((key for key in ("base_url", "model") if factory.given.get(key)), None):
        print(f"The setting {name} still decides which model is used. `pith config` shows where it is set.")
    return 0


def _target(login: Login, name: str) -> providers.Provider | str:
    provider = providers.split_name(f"{name.rstrip('/').lower()}/", login.known)[0]
    if provider and provider.url and provider.key_variables:
        return provider
    if not provider and re.search(r"[.:]|^localhost$", name):
        return normalize_url(name)
    names = ", ".join(one.name for one in login.known if one.url and one.key_variables)
    # The word is not repeated, as it may be a key.
    raise SettingsError(f"pith login takes a server's address, or one of: {names}. It then asks for the key.")


def _list(login: Login) -> str:
    saved = credentials.read(login.folders)
    names = {discover.address_of(one, login.variables): one.name for one in login.known if one.url}
    rows = []
    for url in dict.fromkeys(filter(None, [saved.server, *saved.keys])):
        key = saved.keys.get(url, "")
        about = f"key ending in {key[-4:]}" if len(key) >= 20 else "a key" if key else "no key"
        rows.append(f"{names.get(url, 'server'):<12}{url}  {about}{', the default' if url == saved.server else ''}")
    return "\n".join(rows) or "Nothing is saved. `pith login` saves a key or a server's address."


def _forget(login: Login, name: str) -> str:
    target, saved = _target(login, name), credentials.read(login.folders)
    url = target if isinstance(target, str) else discover.address_of(target, login.variables)
    if url != saved.server and url not in saved.keys:
        raise SettingsError(f"Nothing is saved for {url}. `pith login list` shows what is.")
    keys = {at: key for at, key in saved.keys.items() if at != url}
    credentials.write(login.folders, credentials.Credentials(keys, "" if url == saved.server else saved.server))
    return f"Forgot {url}."


def _ask(question: Question) -> Answer | None:
    if isinstance(question, SecretQuestion) and not sys.stdin.isatty():
        return Answer(text=sys.stdin.buffer.readline(1 << 16).decode("utf-8-sig", "replace"))
    return ask_before_start(question)


def _show(event: Event) -> None:
    print(visible(progress(event) or ""), file=sys.stderr)
