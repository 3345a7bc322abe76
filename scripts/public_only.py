"""A mypy plug-in: pith's own plug-ins may use only those parts of an agent that are promised to everyone's."""

import re
from pathlib import Path

from mypy.plugin import Plugin

SURFACE = Path(__file__).parents[1] / "tests/promises/surface.txt"
# Each class, and how the list of promises names one of its objects.
CLASSES = {
    "pith.agent.coding_agent.CodingAgent": "agent",
    "pith.core.agent.Agent": "agent",
    "pith.core.session.Session": "agent",
    "pith.core.session.Turn": "agent.turn",
    "pith.core.journal.Journal": "agent.journal",
    "pith.core.context.Context": "agent.context",
    "pith.core.filter.Filter": "agent.filter",
    "pith.host.workspace.Workspace": "agent.workspace",
}
PUBLIC = set(re.findall(r"(?m)^library (agent[\w.]*)$", SURFACE.read_text(encoding="utf-8")))


class PublicOnly(Plugin):
    def get_attribute_hook(self, fullname):
        return _refuse(fullname, "default_attr_type")

    def get_method_hook(self, fullname):
        return _refuse(fullname, "default_return_type")

    def report_config_data(self, context):
        return sorted(PUBLIC) if context.id.startswith("pith.plugins") else None


def _refuse(fullname, result):
    owner, _, member = fullname.rpartition(".")
    if owner not in CLASSES or member.startswith("__") or (name := f"{CLASSES[owner]}.{member}") in PUBLIC:
        return None

    def check(context):
        if "pith/plugins/" in Path(context.api.path).as_posix():
            context.api.fail(f"{name} is not public, so a plug-in may not use it", context.context)
        return getattr(context, result)

    return check


def plugin(_version):
    return PublicOnly
