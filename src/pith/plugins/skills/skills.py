"""Agent Skills. The prompt has their names and descriptions; `skill` or /name brings a body."""

import re
from functools import partial

from pith import CodingAgent, Plugin, ToolError, UserMessage
from pith.host.files.text import composed
from pith.host.words import one_line
from pith.plugins.skills import discovery
from pith.plugins.skills.templates import Template, add_command, render

PLUGIN = Plugin("skills", "Agent Skills: the `skill` tool, and a slash command for each skill.", stage="extensions")
HEADING = "Skills. When one fits the task, first load it with the skill tool, and then follow it:"
MAX_DESCRIPTION = 1024
MIN_DESCRIPTION = 40
MAX_CATALOGUE = 16_000  # characters
MAX_FILES_NAMED = 20


class Skills(dict[str, Template]):
    """By name. Found once, and shared with sub-agents."""


def setup(agent: CodingAgent) -> None:
    skills = agent.top.state(Skills, lambda: _discover(agent))
    agent.workspace.boundary.readable += [skill.folder for skill in skills.values()]

    @agent.command("/skills")
    def list_skills(_: str) -> str:
        """List the skills, and where each comes from."""
        relative = agent.workspace.relative
        rows = (f"{name}: {one_line(s.description, 100)}\n  {relative(s.path)}" for name, s in skills.items())
        return "\n".join(rows) or "There are no skills. Put one in .agents/skills/NAME/SKILL.md, here or at home."

    async def invoke(name: str, arguments: str) -> UserMessage:
        body = await render(agent, skills[name], arguments, execute=True)
        return UserMessage(_present(agent, name, skills[name], body, None))

    for name, skill in skills.items():
        if skill.document.flag("user-invocable", True):
            add_command(agent, name, skill, partial(invoke, name))
    if for_model := {name: s for name, s in skills.items() if not s.document.flag("disable-model-invocation")}:
        _add_tool(agent, for_model)

    @agent.on("before_compact")
    def remind() -> str | None:
        loaded = dict.fromkeys(agent.records("skills.loaded", str))
        files = [f"{name} ({skills[name].path})" for name in loaded if name in skills]
        return f"Skills that were loaded; read one again if you still need it: {', '.join(files)}" if files else None


def _add_tool(agent: CodingAgent, skills: dict[str, Template]) -> None:
    descriptions = {name: skill.description for name, skill in skills.items()}

    @agent.tool(read_only=True)
    async def skill(name: str, arguments: str = "") -> str:
        """Load a skill's instructions. Any other word as the name lists the skills that mention it."""
        if (key := name.strip().lstrip("/")) in skills:
            # Loading only reads. The model runs a skill's inline commands as it would any other.
            body = await render(agent, skills[key], arguments, execute=False)
            return _present(agent, key, skills[key], body, agent.output_limit)
        matching = {key: about for key, about in descriptions.items() if name.lower() in f"{key} {about}".lower()}
        listing = catalogue(matching or descriptions, agent.output_limit // 2)
        raise ToolError(f"There is no skill {name!r}. Choose from:\n{listing}")

    @agent.on("session_start")
    def add_instructions() -> None:
        if "skill" in agent.tools:  # the `tools` setting may have taken it away
            budget = min(agent.model.info.window * 4 // 50, MAX_CATALOGUE)  # a fiftieth of the window
            agent.instructions.append(f"{HEADING}\n{catalogue(descriptions, budget)}")


def catalogue(descriptions: dict[str, str], budget: int) -> str:
    """At most `budget` characters. The longest descriptions shrink first; then all go; then the last names."""
    longest = MAX_DESCRIPTION
    while longest >= MIN_DESCRIPTION:
        text = "\n".join(f"- {name}: {one_line(about, longest)}" for name, about in descriptions.items())
        if len(text) <= budget:
            return text
        longest = longest * 9 // 10
    names = ", ".join(descriptions)
    if len(names) <= budget:
        return names
    rest = " and more: give the skill tool a word to search for"
    return names[: max(budget - len(rest), 0)].rpartition(", ")[0] + rest


def _present(agent: CodingAgent, name: str, skill: Template, body: str, limit: int | None) -> str:
    """A long skill is cut at its end, not in its middle as other output is: it is read from the top."""
    agent.record("skills.loaded", name)
    head = f"Follow the skill {name}."
    if files := _bundled_files(skill):
        head += f" Its relative paths start at {skill.folder}, which holds: {one_line(', '.join(files), 600)}"
    room = len(body) if limit is None else max(limit - len(head) - len(str(skill.path)) - 100, 0)
    if len(body) > room:
        body = body[:room].rpartition("\n")[0]
        line = body.count("\n") + 1
        body += f"\n[The skill goes on: read {skill.path} from line {line}.]"
    return f"{head}\n\n{body}"


def _bundled_files(skill: Template) -> list[str]:
    try:
        paths = sorted(path for path in skill.folder.iterdir() if path.name[0] != "." and path != skill.path)
    except OSError:
        return []
    return [f"{path.name}/" if path.is_dir() else path.name for path in paths[:MAX_FILES_NAMED]]


def _discover(agent: CodingAgent) -> Skills:
    skills = Skills()
    for _, skill in discovery.find(agent, "skills", "skill.md"):
        name = skill.document.text("name")
        if not re.fullmatch(r"\w[\w.:-]{0,63}", name):  # as in other agents, the folder's name will do
            name = re.sub(r"\s+", "-", composed(skill.path.parent.name))
        skills.setdefault(name, skill._replace(path=skill.folder / skill.path.name))
    return skills
