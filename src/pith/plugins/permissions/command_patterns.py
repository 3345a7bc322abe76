"""The forms of a command that deny and ask rules are matched against, and the pattern to offer for "always"."""

import os
import re
from collections.abc import Iterator

from pith.host.shell.syntax import Part, parse
from pith.plugins.permissions.rules import exact_pattern

# Each runs the command that follows its own options.
_WRAPPERS = {"sudo", "doas", "env", "command", "builtin", "exec", "nohup", "nice", "ionice", "time", "timeout"}
_WRAPPERS |= {"xargs", "stdbuf", "setsid", "watch", "find", "flock", "busybox", "strace", "parallel", "uvx", "bunx"}
_RUNNERS = {"npx", "uv", "poetry", "pdm", "pipenv", "bundle", "conda"}
_RUN_TEXT = {"bash", "sh", "zsh", "dash", "ksh", "fish", "eval", "su", "ssh", "trap"}
# With any arguments, these could do anything, so "always" covers only the very same command.
_EXACT_ONLY = _WRAPPERS | _RUN_TEXT | {"rm", "rmdir", "mv", "dd", "chmod", "chown", "kill", "pkill", "killall"}
_EXACT_ONLY |= {"curl", "wget", "scp", "rsync", "sed", "awk", "source", ".", "export", "cp", "tee", "cat", "ln", "cd"}
_INTERPRETER = r"(python|node|ruby|perl|php|deno|lua)[\d.]*"
_HAVE_SUBCOMMANDS = _RUNNERS | {"git", "npm", "pnpm", "yarn", "bun", "cargo", "go", "make", "just", "pip", "pip3"}
_HAVE_SUBCOMMANDS |= {"docker", "kubectl", "gh", "dotnet", "mvn", "gradle", "ruff"}
_DESTRUCTIVE = r"git (reset|clean|checkout|restore|push|config|rebase|branch|stash)"


def all_forms(command: str, depth: int = 0) -> Iterator[str]:
    """More than bash would run, rather than less."""
    script = parse(command)
    yield command.strip()
    commands = [[word.unquoted for word in part.words] for part in script.parts if part.kind == "command"]
    yield from (part.text for part in script.parts if part.kind == "command")
    if not script.clear:
        for piece in re.split(r"[;&|()`{}\n]", re.sub(r"""\\\n|["'\\]|\d*[<>]+&?\s*\S+""", "", command)):
            words = piece.split()
            commands += [words[at:] for at in range(min(len(words), 8))]
    for words in filter(None, commands):
        wraps = os.path.basename(words[0]) in _WRAPPERS | _RUNNERS
        for at in range(min(len(words), 30) if wraps else 1):
            name, rest = os.path.basename(words[at]), words[at + 1 :]
            yield " ".join([name, *rest])
            yield " ".join([name, *_skip_options(rest)])
            if name == "git":
                yield re.sub(r"^git( -[Cc] \S+| --(git-dir|work-tree) \S+| -\S+)+", "git", " ".join([name, *rest]))
            if name in _RUN_TEXT and depth < 3:
                for text in (*rest, " ".join(rest)):
                    yield from all_forms(text, depth + 1)


def pattern_for(part: Part) -> str:
    """The program and its subcommand, such as `npm run build *`, where that is narrow enough to mean something."""
    words, exact = [word.source for word in part.words], exact_pattern(part.text)
    if part.assignments or not words or os.path.basename(words[0]) in _EXACT_ONLY:
        return exact
    name, length = os.path.basename(words[0]), 1
    if re.fullmatch(_INTERPRETER, name):
        length = 3 if words[1:2] == ["-m"] else 2
    elif name in _HAVE_SUBCOMMANDS:
        length = 3 if words[1:2] in (["run"], ["exec"], ["compose"], ["pip"]) or name == "gh" else 2
    head = words[:length]
    plain = all(re.fullmatch(r"[\w./][\w./:@+-]*|-m", word) for word in head)
    open_ended = length > 1 and (head[-1] in _EXACT_ONLY or re.fullmatch(_INTERPRETER, head[-1]))
    if len(head) < length or not plain or open_ended or re.fullmatch(_DESTRUCTIVE, " ".join(head)):
        return exact
    return f"{' '.join(head)} *"


def unsandboxed_pattern_for(part: Part) -> str:
    """What usually needs the user's credentials is remembered with any arguments."""
    usual = re.match(r"(git (push|pull|fetch)|gh)(?= |$)", part.text)
    return f"{usual[0]} *" if usual else pattern_for(part)


def _skip_options(words: list[str]) -> list[str]:
    return next((words[at:] for at, word in enumerate(words) if not word.startswith("-")), [])
