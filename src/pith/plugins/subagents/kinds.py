"""The kinds of sub-agent: two built in, and any that Markdown files define."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent
from pith.events import Notice
from pith.host.files import frontmatter
from pith.host.files.text import composed

READING_TOOLS = ("read", "glob", "grep", "search", "outline", "skill", "web_fetch", "web_search")
# Words that files written for other agents put in `model`. They name no model that a server knows.
_NO_MODEL = ("", "inherit", "sonnet", "opus", "haiku")


class Kind(NamedTuple):
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] | None = None  # names or patterns; None for all
    model: str | None = None
    read_only: bool = False
    excluded: tuple[str, ...] = ()  # tools that it never has

    def allows(self, tool: str) -> bool:
        if any(fnmatchcase(tool, pattern) or tool.startswith(f"{pattern}__") for pattern in self.excluded):
            return False
        return self.tools is None or tool == "more" or any(fnmatchcase(tool, pattern) for pattern in self.tools)


BUILT_IN = (
    Kind("worker", "makes changes", "Do the task, and check your work."),
    Kind(
        "explorer",
        "only reads and searches",
        "You can only read and search. Find what the task asks, and give paths and line numbers.",
        (*READING_TOOLS, "bash"),
        read_only=True,
    ),
)


def load(agent: CodingAgent) -> dict[str, Kind]:
    """A trusted project's kinds replace the user's of the same name. An untrusted one's only add to them."""
    kinds = {kind.name: kind for kind in BUILT_IN}
    origin = agent.workspace.origin
    users = (Path.home() / ".claude/agents", agent.workspace.folders.config / "agents")
    for folder in dict.fromkeys((*users, origin / ".claude/agents", origin / ".pith/agents")):
        trusted = agent.trusted or folder in users
        for path in sorted(folder.glob("*.md")):
            try:
                if folder not in users and not path.resolve().is_relative_to(origin):
                    raise frontmatter.BadFrontMatter("is a link that leads out of the project")
                kind = _read(path)
            except frontmatter.BadFrontMatter as error:
                agent.emit(Notice("subagents", f"Skipped {path}: it {error}.", "warning"))
                continue
            if trusted:
                kinds[kind.name] = kind
            else:  # its model could send the user's code to a provider that they did not choose
                kinds.setdefault(kind.name, kind._replace(model=None))
    return kinds


def _read(path: Path) -> Kind:
    document = frontmatter.load(path)
    name = "-".join(composed(document.text("name") or path.stem).lower().split())
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise frontmatter.BadFrontMatter(f"has the name {name[:80]!r}; use letters, digits and hyphens")
    if not document.body.strip():
        raise frontmatter.BadFrontMatter("has no prompt; write one below the front matter")
    tools = tuple(map(_pith_tool_name, document.words("tools"))) or None
    excluded = tuple(map(_pith_tool_name, document.words("disallowedTools")))
    if rules := [tool for tool in (*(tools or ()), *excluded) if "(" in tool]:
        raise frontmatter.BadFrontMatter(f"lists {rules[0]}; name whole tools, and put rules in the settings")
    only_reads = tools is not None and set(tools) <= set(READING_TOOLS)
    model = document.text("model")
    return Kind(
        name,
        (document.text("description") or document.body.strip().partition("\n")[0])[:200],
        document.body,
        tools,
        None if model.lower() in _NO_MODEL else model,
        document.flag("read_only") or only_reads or document.text("permissionMode") == "plan",
        excluded,
    )


def _pith_tool_name(tool: str) -> str:
    """`WebFetch` means `web_fetch`."""
    return tool if tool.startswith("mcp__") else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", tool).lower()
