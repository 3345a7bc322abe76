"""Adds the `permissions` of Claude Code's settings files to pith's own rules."""

import glob
import os
import re
from pathlib import Path

import msgspec

from pith import CodingAgent, Plugin, SettingsError
from pith.events import Notice
from pith.host.files.text import NotText, read_bytes
from pith.host.folders import real
from pith.host.git import repository
from pith.host.project_files import CLAUDE_SETTINGS, Trust, read_json
from pith.plugins.permissions import rules

PLUGIN = Plugin(
    "claude_rules",
    "Applies the `permissions` in Claude Code's settings, the project's and your own.",
    stage="guards",
    uses=["consent"],
    before=["consent"],
)
# Claude Code's tools, by what pith's rules call them.
_TOOLS = {name: name for name in ("Bash", "Read", "Edit", "WebFetch", "WebSearch", "Glob", "Grep", "Skill", "Agent")}
_TOOLS |= {"Write": "Edit", "MultiEdit": "Edit", "NotebookEdit": "Edit", "NotebookRead": "Read", "Task": "Agent"}
_TOOLS |= {"TodoWrite": "todo", "AskUserQuestion": "ask", "*": "*"}
_MODES = {"acceptEdits": "edits", "auto": "auto", "plan": "plan", "bypassPermissions": "yes"}


class _Permissions(msgspec.Struct):
    deny: list[str] | None = None
    ask: list[str] | None = None
    allow: list[str] | None = None
    additional_directories: list[str] | None = msgspec.field(default=None, name="additionalDirectories")
    default_mode: object = msgspec.field(default=None, name="defaultMode")
    no_bypass: object = msgspec.field(default=None, name="disableBypassPermissionsMode")


def setup(agent: CodingAgent) -> None:
    if agent.parent:  # it has the top agent's rules
        return
    origin, settings = agent.workspace.origin, agent.settings_of(rules.RuleSettings)
    own = real(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude") / "settings.json"
    # Each file, with the folder that its paths start in, and whether it may allow anything.
    files = {repository.project_of(origin) / name: (repository.project_of(origin), False) for name in CLAUDE_SETTINGS}
    files |= {origin / name: (origin, agent.state(Trust).allow_rules) for name in CLAUDE_SETTINGS} | {
        own: (origin, True)
    }
    for path, (folder, may_allow) in files.items():
        found, left_out = _read(path, runs_hooks=agent.trusted and folder == origin and path != own), []
        for kind in ("deny", "ask", "allow") if may_allow else ("deny", "ask"):
            for text in getattr(found, kind) or []:
                rule = _translate(text, kind, None if folder == origin else folder)
                if rule and "consent" in agent.plugins:
                    setattr(settings, kind, [*getattr(settings, kind), rule])
                else:
                    left_out.append(f"{kind} {text}")
        if folder != origin:  # trust is given to the folder that pith starts in
            left_out += [f"allow {text}" for text in found.allow or []]
        left_out += ["additionalDirectories (use --add-dir)"] if found.additional_directories else []
        left_out += ["disableBypassPermissionsMode"] if found.no_bypass else []
        if (
            found.default_mode not in (None, "default")
            and (mode := _MODES.get(str(found.default_mode))) != agent.settings.mode
        ):
            left_out.append(f"defaultMode {found.default_mode} (use --mode{f' {mode}' if mode else ''})")
        if left_out:
            name = os.path.relpath(path, origin) if path != own else path
            text = f"pith cannot use these permission rules in {name}: {', '.join(left_out)}."
            agent.emit(Notice("claude_rules", text, "warning"))


def _read(path: Path, *, runs_hooks: bool) -> _Permissions:
    try:
        return msgspec.convert(read_json(path).get("permissions") or {}, _Permissions)
    except ValueError as error:
        if not _may_hold_guards(path, runs_hooks):
            return _Permissions()
        cure = "Fix the file, or start without it: --set features.claude_rules=false."
        raise SettingsError(f"{path} may hold guards on the model, but {_fault(error)}. {cure}") from None


def _fault(error: ValueError) -> str:
    return f"its `permissions` are malformed: {error}" if isinstance(error, msgspec.ValidationError) else str(error)


def _may_hold_guards(path: Path, runs_hooks: bool) -> bool:
    try:
        data = read_bytes(path).replace(b"\0", b"")  # as in UTF-16
    except (OSError, NotText):
        return True
    return bool(re.search(rb"\b(deny|ask|PreToolUse|UserPromptSubmit)\b" if runs_hooks else rb"\b(deny|ask)\b", data))


def _translate(text: str, kind: str, folder: Path | None) -> str | None:
    """The rule as pith writes it, or None. `folder` is where its paths start, if not in the workspace."""
    name, bracket, rest = text.strip().partition("(")
    tool = name if name.startswith("mcp__") else _TOOLS.get(name)
    if bracket and tool in ("Glob", "Grep") and kind != "allow":
        tool = "Read"
    if bracket and tool in ("Read", "Edit") and not rest.startswith(("~/", "//", "!")):
        if folder:
            anywhere = "" if "/" in rest.rstrip("/)") else "**/"
            rest = f"/{glob.escape(str(folder))}/{anywhere}{re.sub(r'^[.]?/', '', rest)}"
        elif kind == "allow" and rest.startswith("/"):  # pith would also read it as an absolute path
            rest = f".{rest}"
    try:
        return rules.parse(f"{tool}{bracket}{rest}", "").text if tool else None
    except SettingsError:
        return None
