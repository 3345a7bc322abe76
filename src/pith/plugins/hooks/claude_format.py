"""Claude Code's hook format: its settings file, and its names for pith's tools, fields and modes."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from pith import Call, Json, Result
from pith.host.project_files import CLAUDE_SETTINGS, read_json
from pith.host.workspace import Workspace
from pith.plugins.hooks.common import bash, matcher

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
BLOCKING_EVENTS = (*TOOL_EVENTS, "UserPromptSubmit", "Stop", "SubagentStop")  # where an objection has an effect
EVENTS = (*BLOCKING_EVENTS, "SessionStart", "SubagentStart", "PreCompact", "SessionEnd")
MODES = {"ask": "default", "edits": "acceptEdits", "auto": "auto", "yes": "bypassPermissions", "plan": "plan"}
_CAMEL_CASED = ("bash", "read", "write", "edit", "glob", "grep", "web_fetch", "web_search", "skill")
_TOOLS = {name: [name.title().replace("_", "")] for name in _CAMEL_CASED}
_TOOLS |= {"agent": ["Agent", "Task"], "todo": ["TodoWrite"], "ask": ["AskUserQuestion"]}
_FIELDS = {
    "bash": {"background": "run_in_background"},
    "read": {"path": "file_path"},
    "write": {"path": "file_path"},
    "edit": {"path": "file_path"},
    "grep": {"ignore_case": "-i", "context": "-C"},
    "agent": {"task": "prompt"},
    "skill": {"name": "skill", "arguments": "args"},
}


class Handler(msgspec.Struct):
    type: str = "command"
    command: str = ""
    args: list[str] | None = None  # with these, the command is a program and no shell is used
    timeout: float | None = None
    condition: str = msgspec.field(default="", name="if")
    background: bool = msgspec.field(default=False, name="async")


class Group(msgspec.Struct):
    hooks: list[Handler]
    matcher: str | None = None


class Hook(NamedTuple):
    event: str
    pattern: re.Pattern[str]
    handler: Handler
    argv: list[str]
    variables: dict[str, str]


def load(project: Path, warn: Callable[[str], None]) -> list[Hook]:
    """An invalid hook is skipped with a warning."""
    hooks: list[Hook] = []
    variables = {"CLAUDE_PROJECT_DIR": str(project)}
    for name in CLAUDE_SETTINGS:
        try:
            file = read_json(project / name)
            events = msgspec.convert(file.get("hooks") or {}, dict[str, list[Any]])
            variables |= {key: str(value) for key, value in msgspec.convert(file.get("env") or {}, Json).items()}
        except ValueError as error:
            warn(f"Skipped the hooks in {name}: {error}.")
            continue
        if file.get("disableAllHooks"):
            return []
        for event in sorted(events.keys() - set(EVENTS)):
            warn(f"Skipped the {event} hooks in {name}: pith has no such event.")
        for event, entry in [(key, item) for key in EVENTS for item in events.get(key, ())]:
            try:
                group = msgspec.convert(entry, Group, strict=False)
                pattern = matcher(group.matcher or "")
            except (ValueError, re.error) as error:
                warn(f"Skipped a {event} hook in {name}: {error}.")
                continue
            for handler in group.hooks:
                if handler.type != "command":
                    warn(f"Skipped a {event} hook of type {handler.type!r}: pith runs only commands.")
                elif not handler.command.strip():
                    warn(f"Skipped a {event} hook in {name}: it has no `command`.")
                else:
                    words = (handler.command, *(handler.args or ()))
                    argv = [word.replace("${CLAUDE_PROJECT_DIR}", str(project)) for word in words]
                    argv = bash(handler.command) if handler.args is None else argv
                    hooks.append(Hook(event, pattern, handler, argv, variables))
    return hooks


def tool_names(call: Call) -> list[str]:
    """The present name first, then any older one."""
    return _TOOLS.get(call.name, [call.name])


def tool_input(call: Call, workspace: Workspace) -> Json:
    names = _FIELDS.get(call.name, {})
    fields = {names.get(key, key): value for key, value in call.arguments.items()}
    if "path" in names and isinstance(path := fields.get("file_path"), str):
        fields["file_path"] = str(workspace.resolve(path))
    if call.name == "bash" and isinstance(seconds := fields.get("timeout"), int | float):
        fields["timeout"] = round(seconds * 1000)
    return fields


def arguments(call: Call, updated_input: Json) -> Json:
    """The reverse of `tool_input`, for a hook's `updatedInput`."""
    names = {theirs: ours for ours, theirs in _FIELDS.get(call.name, {}).items()}
    fields = {names.get(key, key): value for key, value in updated_input.items()}
    if call.name == "bash":
        fields.pop("description", None)
        if isinstance(milliseconds := fields.get("timeout"), int | float):
            fields["timeout"] = milliseconds / 1000
    return fields


def tool_response(call: Call, result: Result, workspace: Workspace) -> Json:
    if call.name == "bash":
        output = result.text[: result.details.get("output_chars")]
        return {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    path = tool_input(call, workspace).get("file_path")
    return {"success": True, "content": result.text} | ({"filePath": path} if path else {})


def applies(condition: str, call: Call, workspace: Workspace) -> bool:
    """A handler's `if`, such as `Bash(git push *)` or `Edit(*.ts)`. In doubt, the hook runs."""
    if not (rule := re.fullmatch(r"([\w*-]+)(?:\((.*)\))?", condition.strip(), re.DOTALL)):
        return True
    names = ["Write", "Edit"] if call.name == "write" else tool_names(call)
    if not any(fnmatchcase(name, rule[1]) for name in names):
        return False
    fields = tool_input(call, workspace)
    if rule[2] and call.name == "bash":  # anywhere in the line, so that no `&&`, `$(` or `sudo` hides it
        pattern = " ".join(rule[2].split()).removesuffix(":*").removesuffix(" *")
        return fnmatchcase(" ".join(re.sub(r"""["'\\]""", "", str(fields.get("command"))).split()), f"*{pattern}*")
    if rule[2] and "file_path" in fields:
        return fnmatchcase(str(fields["file_path"]), "*/" + re.sub(r"^[.~]?/+|\*\*/", "", rule[2]))
    return True
