"""Markdown commands: `.claude/commands/review.md` gives /review."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from pith import CodingAgent, CommandError, Plugin, UserMessage
from pith.host.files.frontmatter import BadFrontMatter
from pith.host.files.text import composed
from pith.plugins.skills import places, templates
from pith.plugins.skills.skills import Skills

PLUGIN = Plugin("commands", "Slash commands that are written in Markdown.", stage="extensions", after=["skills"])


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    taken = set(agent.state(Skills))  # a skill beats a command of its name
    for place in places.find(agent, "commands"):
        for path in places.walk(place.folder):
            name = re.sub(r"\s+", "-", composed(":".join(path.relative_to(place.folder).with_suffix("").parts)))
            if name in taken:
                continue
            try:
                document = places.read(agent, place, path)
                if not document.body.strip():
                    raise BadFrontMatter("has no text")
            except BadFrontMatter as fault:
                places.skip(agent, "commands", path, fault)
                continue
            taken.add(name)
            about = document.text("description") or document.body.strip().split("\n")[0].lstrip("# ")
            template = templates.Template(document.body, path.parent, place.trusted)
            hint = document.text("argument-hint")
            templates.add_command(agent, name, f"{hint} {about[:100]}".strip(), partial(_run, agent, template, path))


async def _run(agent: CodingAgent, template: templates.Template, path: Path, arguments: str) -> UserMessage:
    text = await templates.for_user(agent, template, arguments)
    if not text.strip():
        raise CommandError(f"{agent.workspace.relative(path)} came to nothing. It may need arguments.")
    return UserMessage(text)
