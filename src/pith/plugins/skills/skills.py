"""Agent Skills. The prompt has their names and descriptions; `skill` or /name brings a body."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent, Plugin, ToolError, UserMessage
from pith.host.files.frontmatter import BadFrontMatter
from pith.host.files.text import composed
from pith.host.words import one_line
from pith.plugins.skills import places, templates

HEADING = "Skills. When one fits the task, first load it with the skill tool, and then follow it:"
LONGEST_DESCRIPTION = 1024
SHORTEST_DESCRIPTION = 40
LARGEST_CATALOGUE = 16_000  # characters
MOST_FILES_NAMED = 20


class Skill(NamedTuple):
    name: str
    description: str
    hint: str  # the arguments that it takes
    template: templates.Template
    file: Path
    for_model: bool
    for_user: bool


class Skills(dict[str, Skill]):
    """By name. Found once, and shared with sub-agents."""


PLUGIN = Plugin("skills", "Agent Skills: the `skill` tool, and a slash command for each skill.", stage="extensions")


def setup(agent: CodingAgent) -> None:
    skills = agent.top.state(Skills, lambda: Skills(_discover(agent)))
    agent.workspace.boundary.readable += [skill.template.folder for skill in skills.values()]

    @agent.command("/skills")
    def list_skills(_: str) -> str:
        """List the skills, and where each comes from."""
        rows = (
            f"{s.name}: {one_line(s.description, 100)}\n  {agent.workspace.relative(s.file)}" for s in skills.values()
        )
        return "\n".join(rows) or "There are no skills. Put one in .agents/skills/NAME/SKILL.md, here or at home."

    for skill in skills.values():
        if skill.for_user:
            about = f"{skill.hint} {one_line(skill.description, 100)}".strip()
            templates.add_command(agent, skill.name, about, partial(_invoke, agent, skill))
    if offered := {name: skill for name, skill in skills.items() if skill.for_model}:
        _offer(agent, offered)

    @agent.on("before_compact")
    def remind() -> str | None:
        loaded = dict.fromkeys(agent.records("skills.loaded", str))
        files = [f"{name} ({skills[name].file})" for name in loaded if name in skills]
        return f"Skills that were loaded; read one again if you still need it: {', '.join(files)}" if files else None


def _offer(agent: CodingAgent, skills: dict[str, Skill]) -> None:
    @agent.tool(read_only=True)
    async def skill(name: str, arguments: str = "") -> str:
        """Load a skill's instructions. Any other word as the name lists the skills that mention it."""
        if chosen := skills.get(name.strip().lstrip("/")):
            body = await templates.for_model(agent, chosen.template, arguments)
            return _present(agent, chosen, body, agent.output_limit)
        near = [s for s in skills.values() if name.lower() in f"{s.name} {s.description}".lower()]
        listing = catalogue(near or list(skills.values()), agent.output_limit // 2)
        raise ToolError(f"There is no skill {name!r}. Choose from:\n{listing}")

    @agent.on("session_start")
    def introduce() -> None:
        if "skill" in agent.tools:  # the `tools` setting may have taken it away
            budget = min(agent.model.info.window * 4 // 50, LARGEST_CATALOGUE)  # a fiftieth of the window
            agent.instructions.append(f"{HEADING}\n{catalogue(list(skills.values()), budget)}")


def catalogue(skills: list[Skill], budget: int) -> str:
    """At most `budget` characters. The longest descriptions shrink first; then all go; then the last names."""
    longest = LONGEST_DESCRIPTION
    while longest >= SHORTEST_DESCRIPTION:
        text = "\n".join(f"- {skill.name}: {one_line(skill.description, longest)}" for skill in skills)
        if len(text) <= budget:
            return text
        longest = longest * 9 // 10
    names = ", ".join(skill.name for skill in skills)
    if len(names) <= budget:
        return names
    rest = " and more: give the skill tool a word to search for"
    return names[: max(budget - len(rest), 0)].rpartition(", ")[0] + rest


async def _invoke(agent: CodingAgent, skill: Skill, arguments: str) -> UserMessage:
    body = await templates.for_user(agent, skill.template, arguments)
    return UserMessage(_present(agent, skill, body, None))


def _present(agent: CodingAgent, skill: Skill, body: str, limit: int | None) -> str:
    """A long skill is cut at its end, not in its middle as other output is: it is read from the top."""
    agent.record("skills.loaded", skill.name)
    head = f"Follow the skill {skill.name}."
    if files := _bundled(skill):
        head += f" Its relative paths start at {skill.template.folder}, which holds: {one_line(', '.join(files), 600)}"
    room = len(body) if limit is None else max(limit - len(head) - len(str(skill.file)) - 100, 0)
    if len(body) > room:
        body = body[:room].rpartition("\n")[0]
        line = body.count("\n") + 1
        body += f"\n[The skill goes on: read {skill.file} from line {line}.]"
    return f"{head}\n\n{body}"


def _bundled(skill: Skill) -> list[str]:
    folder = skill.template.folder
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        return []
    return [path.name + "/" * path.is_dir() for path in paths if path.name != skill.file.name][:MOST_FILES_NAMED]


def _discover(agent: CodingAgent) -> dict[str, Skill]:
    skills: dict[str, Skill] = {}
    for place in places.find(agent, "skills"):
        for path in places.walk(place.folder, marker="skill.md"):
            try:
                skill = _load(agent, place, path)
                skills.setdefault(skill.name, skill)
            except BadFrontMatter as fault:
                places.skip(agent, "skills", path, fault)
    return skills


def _load(agent: CodingAgent, place: places.Place, path: Path) -> Skill:
    """As lenient as other agents are: the folder can stand in for a name, and the first line for a description."""
    document = places.read(agent, place, path)
    name = document.text("name")
    if not re.fullmatch(r"\w[\w.:-]{0,63}", name):
        name = re.sub(r"\s+", "-", composed(path.parent.name))
    description = document.text("description") or document.body.strip().split("\n")[0].lstrip("# ")
    if not description:
        raise BadFrontMatter("has neither a description nor any text")
    folder = Path(os.path.realpath(path.parent))
    return Skill(
        name=name,
        description=f"{description} {document.text('when_to_use')}".strip(),
        hint=document.text("argument-hint"),
        template=templates.Template(document.body, folder, place.trusted),
        file=folder / path.name,
        for_model=not document.flag("disable-model-invocation"),
        for_user=document.flag("user-invocable", True),
    )
