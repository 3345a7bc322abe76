"""`pith completion SHELL`: a completion script, made from the flags that the command line really has."""

from __future__ import annotations

import argparse
import shlex
from typing import NamedTuple, get_args, get_type_hints

from pith.agent.settings import Settings
from pith.ui import cli

USAGE = """\
Add the line for your shell to its start-up file:
  bash   eval "$(pith completion bash)"
  zsh    eval "$(pith completion zsh)"      (after compinit)
  fish   pith completion fish | source"""
SESSION_IDS = "pith sessions 2>/dev/null | cut -d' ' -f1"
SHELLS = ("bash", "zsh", "fish")
ACTIONS = {"sessions": "list show remove", "completion": " ".join(SHELLS)}


class Flag(NamedTuple):
    names: list[str]
    help: str
    takes_a_value: bool
    values: str  # those that are known, with spaces between


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="pith completion", epilog=USAGE, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shell", choices=SHELLS)
    shell = parser.parse_args(arguments).shell
    script = _fish() if shell == "fish" else _bash()
    print("autoload -U +X bashcompinit && bashcompinit\n" * (shell == "zsh") + script, flush=True)
    return 0


def _flags() -> list[Flag]:
    hints, found = get_type_hints(Settings), []
    for action in cli.parser()._actions:
        if action.option_strings:
            values = list(action.choices or _literals(hints.get(action.dest)))
            if action.dest == "set":
                values = [f"{key}=" for key in hints]
            found.append(Flag(list(action.option_strings), action.help or "", action.nargs != 0, " ".join(values)))
    return found


def _literals(hint: object) -> list[str]:
    return [hint] if isinstance(hint, str) else [word for part in get_args(hint) for word in _literals(part)]


def _bash() -> str:
    flags = _flags()
    after = {"|".join(flag.names): f"'{flag.values}'" for flag in flags if flag.takes_a_value}
    after |= {"-r|--resume": f'"$({SESSION_IDS})"'}
    cases = "".join(f"    {names}) known={words} ;;\n" for names, words in after.items())
    actions = "".join(f"      {name}:2) known='{words}' ;;\n" for name, words in ACTIONS.items())
    return f"""\
_pith() {{
  local typed="${{COMP_WORDS[COMP_CWORD]}}" known=
  case "${{COMP_WORDS[COMP_CWORD-1]}}" in
{cases}    *) case "${{COMP_WORDS[1]}}:$COMP_CWORD" in
{actions}      sessions:*) known="$({SESSION_IDS})" ;;
      *) case "$COMP_CWORD:$typed" in
        *:-*) known='{" ".join(name for flag in flags for name in flag.names)}' ;;
        1:*) known='{" ".join(cli.SUBCOMMANDS)}' ;;
      esac ;;
    esac ;;
  esac
  COMPREPLY=($(compgen -W "$known" -- "$typed"))
  case "${{COMPREPLY[0]}}" in *=) compopt -o nospace 2>/dev/null ;; esac
  return 0
}}
complete -o default -F _pith pith"""


def _fish() -> str:
    rules = [
        f"-f -n __fish_use_subcommand -a {name} -d {shlex.quote(about)}" for name, (_, about) in cli.SUBCOMMANDS.items()
    ]
    for name, words in (ACTIONS | {"show remove": f"({SESSION_IDS})"}).items():
        when = f"__fish_seen_subcommand_from {name}; and not __fish_seen_subcommand_from {ACTIONS.get(name, 'list')}"
        rules.append(f"-f -n '{when}' -a \"{words}\"")
    for flag in _flags():
        names = " ".join(f"-l {name[2:]}" if name.startswith("--") else f"-s {name[1:]}" for name in flag.names)
        values = f"({SESSION_IDS})" if "--resume" in flag.names else flag.values
        value = (f' -x -a "{values}"' if values else " -r") if flag.takes_a_value else ""
        rules.append(f"{names}{value} -d {shlex.quote(flag.help)}")
    return "\n".join(f"complete -c pith {rule}" for rule in rules)
