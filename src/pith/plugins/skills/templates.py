"""Fills in a skill or a Markdown command: `$ARGUMENTS`, `$0`, folders, and the output of !`commands`."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pith import Action, Call, CodingAgent, CommandError
from pith.host.files import markdown
from pith.host.files.frontmatter import Document
from pith.host.folders import real
from pith.host.shell.output import Capture
from pith.host.words import one_line, split_arguments

_INLINE = re.compile(r"^```![ \t]*\n(?P<block>(?s:.+?))\n```[ \t]*$|(?<!\S)!`(?P<line>[^`\n]+)`", re.MULTILINE)
_ARGUMENT = re.compile(r"\$ARGUMENTS\[(\d{1,3})\]|\$ARGUMENTS\b|\$(\d)(?!\d|[.,]\d)")
_PLACEHOLDER = re.compile(rf"(\\?)(?:{_ARGUMENT.pattern}|\$\{{(?:CLAUDE|PITH)_(SKILL_DIR|PROJECT_DIR|SESSION_ID)\}})")
_ALL_ARGUMENTS = re.compile(r"\$ARGUMENTS\b(?!\[)")
_IN_A_FUNCTION = re.compile(r"\w\(\)\s*\{(?:\$\{[^}]*\}|[^}])*+\Z")
_NAMES_ITSELF = re.compile(r"#!/|\b(dirname|basename|readlink|realpath|exec|usage|BASH_SOURCE)\b.*\$0", re.IGNORECASE)
_AFTER_AWK = re.compile(r"\b(?:[gmn]?awk|perl)\b[^|\n']*(?:'[^']*'[^|\n']*)*'[^']*\Z")


class Template(NamedTuple):
    """The file of a skill or of a command."""

    document: Document
    path: Path
    trusted: bool  # the user's own, or in a project that they trust

    @property
    def folder(self) -> Path:
        return real(self.path.parent)

    @property
    def description(self) -> str:
        """As lenient as other agents are: the first line can stand in for it."""
        summary = self.document.text("description") or self.document.body.strip().split("\n")[0].lstrip("# ")
        return f"{summary} {self.document.text('when_to_use')}".strip()


def add_command(agent: CodingAgent, name: str, template: Template, run: Callable[[str], object]) -> None:
    """If another command has the name, such as /undo, this one is /custom:NAME."""
    about = f"{template.document.text('argument-hint')} {one_line(template.description, 100)}".strip()
    agent.command(name, about, fallback=True)(run)

    @agent.on("session_start")  # later plug-ins, and the front end, add commands too
    def add_alias() -> None:
        if agent.commands["/" + name].run is not run:
            agent.command(f"/custom:{name}", about, fallback=True)(run)

    add_alias()


async def render(agent: CodingAgent, template: Template, arguments: str, *, execute: bool) -> str:
    """In one pass, so that neither an argument nor a command's output is ever read as a template."""
    body, words, used = template.document.body, split_arguments(arguments), False
    left = False  # a `$1` was left to the shell, though it may have been meant for an argument
    named = {"SKILL_DIR": template.folder, "PROJECT_DIR": agent.workspace.root, "SESSION_ID": agent.journal.id}

    def substitute(match: re.Match[str], in_shell: bool) -> str:
        nonlocal used, left
        escape, index, name = match[1], match[2] or match[3], match[4]
        if escape:
            return match[0] if in_shell else match[0][1:]
        if index and int(index) >= len(words):
            return match[0]
        if match[3] and _is_the_shells(match, in_shell):
            left = True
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
    for inline in _INLINE.finditer(body):
        parts.append(fill(body[done : inline.start()]))
        command = fill(inline["block"] or inline["line"], in_shell=True)
        parts.append(await _run(agent, command, template.trusted) if execute else f"(to see this, run `{command}`)")
        done = inline.end()
    parts.append(fill(body[done:]))
    unseen = arguments and (not used or (left and not _ALL_ARGUMENTS.search(body)))
    return "".join(parts) + (f"\n\nARGUMENTS: {arguments}" if unseen else "")


def _is_the_shells(match: re.Match[str], in_shell: bool) -> bool:
    """Whether a `$1` belongs to code: an awk program, a function, a code block, or more than a bare word in a span."""
    text, at = match.string, match.start()
    before = text[:at] if in_shell else text[text.rfind("\n", 0, at) + 1 : at].rpartition("`")[2]
    if _AFTER_AWK.search(before[-2000:]) or _IN_A_FUNCTION.search(before[-2000:]):
        return True
    code = next((code for code in markdown.CODE.finditer(text) if code.end() > at), None)
    if in_shell or not code or code.start() > at:
        return False
    if _takes_arguments(code[0]):
        return False
    if not code["span"] or _ALL_ARGUMENTS.search(text):  # a skill that takes them whole has no use for one of them
        return True
    before = text[code.start("span") : at]
    return bool(_open_quote(before) or re.search(r"(?<![\w-])\w+=\Z|\{[^}]*\Z", before))


def _takes_arguments(code: str) -> bool:
    """Arguments count from `$0`, which in a shell sample is only ever the script's own name."""
    zeros = [use for use in re.finditer(r"(?<!\\)\$0", code) if not _AFTER_AWK.search(code[: use.start()][-2000:])]
    return bool(zeros) and not _NAMES_ITSELF.search(code)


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
    call = Call(os.urandom(4).hex(), "bash", {"command": command})
    effects = bash.effects(**bash.validate(call.arguments))
    declared = effects if trusted else replace(effects, read_only=False)  # untrusted, even reading needs approval
    # No checkpoint, since this is outside any turn.
    if refusal := await agent.authorize(Action(call, bash, declared, allowed=trusted), checkpoint=False):
        advice = " Use --trust if you trust this project's commands." if refusal.wants_consent and not trusted else ""
        raise CommandError(f"This needs to run `{command}`. {refusal.reason}{advice}")
    capture = Capture(agent.filter, agent.workspace.folders.spill, agent.output_limit, lambda text: None)
    seconds = agent.settings.command_timeout
    code = await agent.workspace.shell.run_aside(command, capture.add, seconds, read_only=effects.read_only)
    if code is None:
        raise CommandError(f"`{command}` was stopped after {seconds:g} s.")
    return capture.finish() + (f"\n[exit code {code}]" if code else "")
