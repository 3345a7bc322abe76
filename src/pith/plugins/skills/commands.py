import re
from functools import partial

from pith import CodingAgent, CommandError, Plugin, UserMessage
from pith.host.files.text import composed
from pith.plugins.skills import discovery, templates
from pith.plugins.skills.skills import Skills

PLUGIN = Plugin("commands", "Slash commands that are written in Markdown.", stage="extensions", after=["skills"])


def setup(agent: CodingAgent) -> None:
    if agent.parent:
        return
    taken = set(agent.state(Skills))  # a skill beats a command of its name
    for path, template in discovery.find(agent, "commands"):
        name = re.sub(r"\s+", "-", composed(":".join(path.with_suffix("").parts)))
        if name not in taken:
            taken.add(name)
            templates.add_command(agent, name, template, partial(_run, agent, template))


async def _run(agent: CodingAgent, template: templates.Template, arguments: str) -> UserMessage:
    text = await templates.render(agent, template, arguments, execute=True)
    if not text.strip():
        raise CommandError(f"{agent.workspace.relative(template.path)} gave an empty task. It may need arguments.")
    return UserMessage(text)
