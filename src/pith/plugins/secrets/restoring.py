"""A mask in a call becomes its secret again in the file that it came from. Anywhere else, the call is refused."""

from __future__ import annotations

import json
import re

from msgspec.structs import replace

from pith import Action, Call, Refusal
from pith.host.files.text import LARGEST_FILE
from pith.host.workspace import Workspace
from pith.plugins.secrets.shapes import MASK
from pith.plugins.secrets.sources import Sources

_ALTERED = r"(?i)secret(?:%3A|\W{1,4})([0-9a-f]{8})"  # without its brackets, escaped for sed, or URL-encoded


def restore(workspace: Workspace, sources: Sources, action: Action) -> Call | Refusal | None:
    call, effects = action.call, action.effects
    if effects.read_only and not effects.command and not effects.network:
        return None
    paths = () if effects.command or effects.network else effects.writes
    texts = {key: value for key, value in call.arguments.items() if paths and isinstance(value, str) and key != "path"}
    rest = [[value for key, value in call.arguments.items() if key not in texts], effects.command, *map(str, paths)]
    if mask := _first_mask(sources, json.dumps(rest)):
        advice = "Use the variable that holds it, such as $NAME, or change its file with edit."
        return Refusal(f"Not run: {mask} is only a mask, and works in no command, path or argument. {advice}")

    content = "\n".join(texts.values())
    masks = re.findall(MASK, content)
    origins = [sources.study(path, LARGEST_FILE) if masks else sources.study(path) for path in paths]
    if altered := _first_mask(sources, re.sub(MASK, " ", content)):
        return Refusal(f"Nothing was changed: {altered} is an altered mask. Copy it exactly, with its brackets.")
    for mask in masks:
        if not all(mask in known for known in origins):
            return Refusal(
                f"Nothing was changed: {mask} hides a secret that is not in {workspace.relative(paths[0])}, and works"
                " only in the file it came from. Refer to the variable or write a stand-in, and tell the user."
            )
    restored = {key: re.sub(MASK, lambda mask: origins[0][mask[0]], value) for key, value in texts.items()}
    return replace(call, arguments=call.arguments | restored) if masks else None


def _first_mask(sources: Sources, text: str) -> str | None:
    if whole := re.search(MASK, text):
        return whole[0]
    return next((match[0] for match in re.finditer(_ALTERED, text) if sources.was_issued(match[1].lower())), None)
