"""The to-do list: a tool for the model, a State for the user, and kept through compaction and resume."""

from __future__ import annotations

import re
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from pith import Call, CodingAgent, Effects, Plugin, ToolError, Value
from pith.events import Event, State, TurnStarted
from pith.host.trail import Trail

KIND = "todo.list"
MOST_ITEMS = 50
LONGEST_ITEM = 300
MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_STATUSES = {"done": "completed", "complete": "completed", "todo": "pending", "not_started": "pending"}


class Item(Value, omit_defaults=False):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


PLUGIN = Plugin("todo", "The `todo` tool, whose list you see.", stage="context", after=["memory"])


def setup(agent: CodingAgent) -> None:
    current: list[Item] = []
    shown: list[Item] | None = None
    trail = Trail(agent, current.clear)

    def catch_up() -> None:
        nonlocal shown
        for record in [record for record in trail.news() if record.kind == KIND][-1:]:
            current[:] = record.read(list[Item])
        if current != shown:
            shown = list(current)
            agent.emit(State("todo", msgspec.to_builtins(current)))

    def listen(event: Event) -> None:
        if isinstance(event, TurnStarted) or (isinstance(event, State) and event.key == "branch"):
            catch_up()

    agent.on("session_start")(catch_up)
    agent.listen(listen)

    @agent.tool(effects=lambda items: Effects(read_only=True, alone=True))
    async def todo(items: list[Item]) -> str:
        """Keep a to-do list for a task of several steps; the user sees it. Send the whole list each time."""
        if len(items) > MOST_ITEMS or not all(0 < len(item.text.strip()) <= LONGEST_ITEM for item in items):
            raise ToolError(f"Not saved: give at most {MOST_ITEMS} items, each of 1 to {LONGEST_ITEM} characters.")
        agent.record(KIND, [replace(item, text=" ".join(item.text.split())) for item in items])
        catch_up()
        left = [item for item in current if item.status != "completed"]
        now = next((item for item in left if item.status == "in_progress"), left[0] if left else None)
        return f"{len(current) - len(left)} of {len(current)} done." + (f" Now: {now.text}" if now else "")

    # Written out in place, since several chat templates and providers do not follow a $ref.
    tool = agent.tools["todo"]
    fields = {"text": {"type": "string"}, "status": {"type": "string", "enum": list(MARKS)}}
    array = {"type": "array", "items": {"type": "object", "properties": fields, "required": list(fields)}}
    schema = {"type": "object", "properties": {"items": array}, "required": ["items"]}
    agent.tools["todo"] = replace(tool, spec=replace(tool.spec, parameters=schema))

    @agent.on("rewrite_call")
    def accept_other_agents_forms(call: Call) -> Call | None:
        lists = list(call.arguments.values())
        if call.name != "todo" or len(lists) != 1 or not isinstance(lists[0], list):
            return None
        return replace(call, arguments={"items": [_as_item(item) for item in lists[0]]})

    @agent.on("before_compact")
    def survive() -> str | None:
        """What is left comes first, since the end may be cut."""
        catch_up()
        ordered = sorted(current, key=lambda item: item.status == "completed")
        rows = [f"{MARKS[item.status]} {item.text}" for item in ordered]
        return "\n".join(["## Your to-do list", *rows]) if rows else None


def _as_item(item: Any) -> Any:
    if isinstance(item, str):
        box = re.match(r"(?:[-*] )?(\[[ >xX]\]) *", item)
        status = next((name for name, mark in MARKS.items() if box and mark == box[1].lower()), "pending")
        return {"text": item[box.end() if box else 0 :], "status": status}
    if not isinstance(item, dict):
        return item
    text = next((item[key] for key in ("text", "content", "task", "step", "title") if key in item), None)
    status = re.sub(r"[ -]", "_", str(item.get("status") or ("done" if item.get("done") else "pending")).lower())
    return item if text is None else {"text": text, "status": _STATUSES.get(status, status)}
