"""`pith completion SHELL`: a completion script, made from the flags that the command line really has."""

import argparse
import shlex
from typing import get_args, get_type_hints

from pith.agent import config
from pith.models import providers
from pith.ui import cli

USAGE = """\
Add the line for your shell to its start-up file:
  bash   eval "$(pith completion bash)"
  zsh    eval "$(pith completion zsh)"      (after compinit)
  fish   pith completion fish | source"""
SESSION_IDS = "pith sessions list --words 2>/dev/null"
ACTIONS = {name: one.actions for name, one in cli.SUBCOMMANDS.items() if one.actions}
PROVIDERS = " ".join(provider.name for provider in providers.HOSTED)
ACTIONS["login"] += f" {PROVIDERS}"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="pith completion", epilog=USAGE, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shell", choices=ACTIONS["completion"].split())
    shell = parser.parse_args(arguments).shell
    if shell == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    print(_fish() if shell == "fish" else _bash(), flush=True)
    return 0


def _flags() -> dict[argparse.Action, str]:
    """Each flag, and its known values with spaces between."""
    hints = get_type_hints(config.shape())
    values = {key: _literals(hint) for key, hint in hints.items()} | {"set": [f"{key}=" for key in hints]}
    flags = [flag for flag in cli.parser()._actions if flag.option_strings]
    return {flag: " ".join(flag.choices or values.get(flag.dest, ())) for flag in flags}


def _literals(hint: object) -> list[str]:
    return [hint] if isinstance(hint, str) else [word for part in get_args(hint) for word in _literals(part)]


def _bash() -> str:
    flags = _flags()
    after = {"|".join(flag.option_strings): f"'{values}'" for flag, values in flags.items() if flag.nargs != 0}
    after |= {"-r|--resume": f'"$({SESSION_IDS})"'}
    cases = "".join(f"    {names}) known={words} ;;\n" for names, words in after.items())
    actions = "".join(f"      {name}:2) known='{words}' ;;\n" for name, words in ACTIONS.items())
    return f"""\
_pith() {{
  local typed="${{COMP_WORDS[COMP_CWORD]}}" known=
  case "${{COMP_WORDS[COMP_CWORD-1]}}" in
{cases}    *) case "${{COMP_WORDS[1]}}:$COMP_CWORD" in
{actions}      config:3) known='{" ".join(get_type_hints(config.shape()))}' ;;
      login:3) known='{PROVIDERS}' ;;
      sessions:*) known="$({SESSION_IDS})" ;;
      *) case "$COMP_CWORD:$typed" in
        *:-*) known='{" ".join(name for flag in flags for name in flag.option_strings)}' ;;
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
        f"-f -n __fish_use_subcommand -a {name} -d {shlex.quote(one.about)}" for name, one in cli.SUBCOMMANDS.items()
    ]
    seen, keys = "__fish_seen_subcommand_from", " ".join(get_type_hints(config.shape()))
    offers = {f"{seen} {name}; and not {seen} {words}": words for name, words in ACTIONS.items()}
    offers[f"{seen} sessions; and {seen} show remove"] = f"({SESSION_IDS})"
    offers[f"{seen} config; and {seen} get set unset"] = keys
    offers[f"{seen} login; and {seen} forget"] = PROVIDERS
    rules += [f"-f -n '{when}' -a \"{words}\"" for when, words in offers.items()]
    for flag, known in _flags().items():
        names = " ".join(f"-l {name[2:]}" if name[:2] == "--" else f"-s {name[1:]}" for name in flag.option_strings)
        values = f"({SESSION_IDS})" if "--resume" in flag.option_strings else known
        value = (f' -x -a "{values}"' if values else " -r") if flag.nargs != 0 else ""
        rules.append(f"{names}{value} -d {shlex.quote(flag.help or '')}")
    return "\n".join(f"complete -c pith {rule}" for rule in rules)
