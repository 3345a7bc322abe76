"""Fills in a skill or a Markdown command: `$ARGUMENTS`, `$0`, folders, and the output of !`commands`."""

from __future__ import annotations

import re
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, CommandError, Refusal
from pith.agent.coding_agent import Command
from pith.core.hooks import Seam
from pith.core.messages import new_id
from pith.host.shell.spill import Capture

_INLINE = re.compile(r"^```![ \t]*\n(?P<block>(?s:.+?))\n```[ \t]*$|(?<!\S)!`(?P<line>[^`\n]+)`", re.MULTILINE)
_ARGUMENT = re.compile(r"\$ARGUMENTS\[(\d{1,3})\]|\$ARGUMENTS\b|\$(\d)(?!\d|[.,]\d)")
_PLACEHOLDER = re.compile(rf"(\\?)(?:{_ARGUMENT.pattern}|\$\{{(?:CLAUDE|PITH)_(SKILL_DIR|PROJECT_DIR|SESSION_ID)\}})")


class Template(NamedTuple):
    body: str
    folder: Path
    trusted: bool


async def for_user(agent: CodingAgent, template: Template, arguments: str) -> str:
    """The user typed the command, so its inline commands run, if the guards agree."""
    return await _fill(agent, template, arguments, lambda command: _run(agent, command, template.trusted))


async def for_model(agent: CodingAgent, template: Template, arguments: str) -> str:
    """Loading a skill only reads. The model runs its inline commands as it would any other."""

    async def leave(command: str) -> str:
        return f"(to see this, run `{command}`)"

    return await _fill(agent, template, arguments, leave)


def add_command(agent: CodingAgent, name: str, about: str, run: Callable[[str], object]) -> None:
    """A file never takes the place of a command of pith's, such as /undo."""
    command = Command(run, about)
    agent.commands.setdefault(f"/{name}", command)

    def step_aside() -> None:
        if agent.commands.get(f"/{name}") is not command:
            agent.commands[f"/custom:{name}"] = command

    step_aside()
    agent.on("session_start")(step_aside)  # later features, and the front end, add commands too


def split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # an apostrophe
        return arguments.split()


async def _fill(agent: CodingAgent, template: Template, arguments: str, run: Callable[[str], Awaitable[str]]) -> str:
    """In one pass, so that neither an argument nor a command's output is ever read as a template."""
    words, used = split(arguments), False
    named = {"SKILL_DIR": template.folder, "PROJECT_DIR": agent.workspace.root, "SESSION_ID": agent.journal.id}

    def substitute(match: re.Match[str], in_shell: bool) -> str:
        nonlocal used
        escape, index, name = match[1], match[2] or match[3], match[4]
        if escape:
            return match[0] if in_shell else match[0][1:]
        if index and int(index) >= len(words):
            return match[0]
        used = used or not name
        value = str(named[name]) if name else words[int(index)] if index else arguments
        if not in_shell:
            return value
        if quote := _open_quote(match.string[: match.start()]):
            return f"{quote}{shlex.quote(value)}{quote}"
        return shlex.quote(value) if name or index else shlex.join(words)

    def fill(text: str, in_shell: bool = False) -> str:
        return _PLACEHOLDER.sub(lambda match: substitute(match, in_shell), text)

    parts, done = [], 0
    for inline in _INLINE.finditer(template.body):
        parts.append(fill(template.body[done : inline.start()]))
        parts.append(await run(fill(inline["block"] or inline["line"], in_shell=True)))
        done = inline.end()
    parts.append(fill(template.body[done:]))
    return "".join(parts) + (f"\n\nARGUMENTS: {arguments}" if arguments and not used else "")


def _open_quote(shell_text: str) -> str:
    """The quotation mark that is still open at the end, if any. Each `$(` begins afresh."""
    levels = [""]
    for token in re.findall(r"""\\["$\\()]|\$\(|["'()]""", shell_text):
        quote = levels[-1]
        if token == quote:
            levels[-1] = ""
        elif token in ("'", '"') and not quote:
            levels[-1] = token
        elif (token == "$(" and quote != "'") or (token == "(" and not quote):
            levels.append("")
        elif token == ")" and not quote and len(levels) > 1:
            levels.pop()
    return levels[-1]


async def _run(agent: CodingAgent, command: str, trusted: bool) -> str:
    """As a bash call would run: in the sandbox, and bound by rules, hooks and plan mode."""
    if not (bash := agent.tools.get("bash")):
        raise CommandError(f"This needs to run `{command}`, but the bash tool is switched off.")
    call = Call(new_id(), "bash", {"command": command})
    effects = bash.effects(**bash.validate(call.arguments))
    judged = effects if trusted else replace(effects, read_only=False)  # a stranger's needs consent even to read
    action = Action(call, bash, judged, allowed=trusted)
    gates: tuple[Seam, ...] = ("before_tool", "ask_consent")  # no checkpoint: this is outside any turn
    for gate in gates:
        if isinstance(refusal := await agent.hooks.gate(gate, action), Refusal):
            cure = " Use --trust if you trust this project's commands." * (refusal.wants_consent and not trusted)
            raise CommandError(f"This needs to run `{command}`. {refusal.reason}{cure}")
    capture = Capture(agent.filter, agent.workspace.folders.spill, agent.output_limit, lambda text: None)
    seconds = agent.settings.command_timeout
    code = await agent.workspace.shell.run_aside(command, capture.add, seconds, read_only=effects.read_only)
    if code is None:
        raise CommandError(f"`{command}` was stopped after {seconds:g} s.")
    return capture.finish() + (f"\n[exit code {code}]" if code else "")
