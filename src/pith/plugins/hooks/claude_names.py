"""pith's tools, fields and modes under the names that hooks written for Claude Code expect."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from pith import Call, Json, Result
from pith.host.workspace import Workspace

MODES = {"ask": "default", "edits": "acceptEdits", "yes": "bypassPermissions", "plan": "plan"}
_TOOLS = {
    "bash": ["Bash"],
    "read": ["Read"],
    "write": ["Write"],
    "edit": ["Edit"],
    "glob": ["Glob"],
    "grep": ["Grep"],
    "web_fetch": ["WebFetch"],
    "web_search": ["WebSearch"],
    "agent": ["Agent", "Task"],
    "todo": ["TodoWrite"],
    "skill": ["Skill"],
    "ask": ["AskUserQuestion"],
}
_FIELDS = {
    "bash": {"background": "run_in_background"},
    "read": {"path": "file_path"},
    "write": {"path": "file_path"},
    "edit": {"path": "file_path"},
    "grep": {"ignore_case": "-i", "context": "-C"},
    "agent": {"task": "prompt"},
    "skill": {"name": "skill", "arguments": "args"},
}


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
    """The way back, for a hook's `updatedInput`."""
    names = {theirs: ours for ours, theirs in _FIELDS.get(call.name, {}).items()}
    fields = {names.get(key, key): value for key, value in updated_input.items()}
    if call.name == "bash":
        fields.pop("description", None)
        if isinstance(milliseconds := fields.get("timeout"), int | float):
            fields["timeout"] = milliseconds / 1000
    return fields


def tool_response(call: Call, result: Result, workspace: Workspace) -> Json:
    if call.name == "bash":
        output = re.sub(r"(?:\A\(no output\))?\n\[exit code 0[^\n]*\]\Z", "", result.text)
        return {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
    path = tool_input(call, workspace).get("file_path")
    return {"success": True, "content": result.text} | ({"filePath": path} if path else {})


def meets(condition: str, call: Call, workspace: Workspace) -> bool:
    """A handler's `if`, such as `Bash(git push *)` or `Edit(*.ts)`. In doubt, the hook runs."""
    if not (rule := re.fullmatch(r"([\w*-]+)(?:\((.*)\))?", condition.strip(), re.DOTALL)):
        return True
    names = tool_names(call) + ["Edit"] * (call.name == "write")
    if not any(fnmatchcase(name, rule[1]) for name in names):
        return False
    fields = tool_input(call, workspace)
    if rule[2] and call.name == "bash":  # anywhere in the line, so that no `&&`, `$(` or `sudo` hides it
        pattern = " ".join(rule[2].split()).removesuffix(":*").removesuffix(" *")
        return fnmatchcase(" ".join(re.sub(r"""["'\\]""", "", str(fields.get("command"))).split()), f"*{pattern}*")
    if rule[2] and "file_path" in fields:
        return fnmatchcase(str(fields["file_path"]), "*/" + re.sub(r"^[.~]?/+|\*\*/", "", rule[2]))
    return True
