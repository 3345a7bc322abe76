import re
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from pith import Call, CodingAgent, Effects, Json, Plugin, Tool, ToolError, ToolSpec, Value
from pith.events import Event, State

PLUGIN = Plugin("todo", "The `todo` tool, whose list you see.", stage="context", after=["memory"])
KIND = "todo.list"
MOST_ITEMS = 50
LONGEST_ITEM = 300
MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_STATUSES = {"done": "completed", "complete": "completed", "todo": "pending", "not_started": "pending"}
ABOUT = "Keep a to-do list for a task of several steps; the user sees it. Send the whole list each time."
# Written out, since a derived schema has a $ref, which several chat templates and providers do not follow.
_FIELDS = {"text": {"type": "string"}, "status": {"type": "string", "enum": list(MARKS)}}
_ITEMS = {"type": "array", "items": {"type": "object", "properties": _FIELDS, "required": list(_FIELDS)}}
SPEC = ToolSpec("todo", ABOUT, {"type": "object", "properties": {"items": _ITEMS}, "required": ["items"]})


class Item(Value, omit_defaults=False):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


def setup(agent: CodingAgent) -> None:
    current: list[Item] = []

    @agent.on("session_start")
    @agent.on("branch")
    def load() -> None:
        current[:] = next((old.read(list[Item]) for old in reversed(agent.journal.branch()) if old.kind == KIND), [])
        agent.emit(State("todo", msgspec.to_builtins(current)))

    def drop_after_undo(event: Event) -> None:
        """What the list calls done may no longer be."""
        if isinstance(event, State) and event.key == "undone" and current:
            agent.record(KIND, [])
            load()

    agent.listen(drop_after_undo)

    async def todo(items: list[Item]) -> str:
        if len(items) > MOST_ITEMS or not all(0 < len(item.text.strip()) <= LONGEST_ITEM for item in items):
            raise ToolError(f"Not saved: give at most {MOST_ITEMS} items, each of 1 to {LONGEST_ITEM} characters.")
        agent.record(KIND, [replace(item, text=" ".join(item.text.split())) for item in items])
        load()
        left = [item for item in current if item.status != "completed"]
        now = next((item for item in left if item.status == "in_progress"), left[0] if left else None)
        return f"{len(current) - len(left)} of {len(current)} done." + (f" Now: {now.text}" if now else "")

    agent.add_tool(Tool(SPEC, todo, lambda items: Effects(read_only=True, alone=True), _validate, owner=PLUGIN.name))

    @agent.on("rewrite_call")
    def accept_other_agents_forms(call: Call) -> Call | None:
        lists = list(call.arguments.values())
        if call.name != "todo" or len(lists) != 1 or not isinstance(lists[0], list):
            return None
        return replace(call, arguments={"items": [_as_item(item) for item in lists[0]]})

    @agent.on("before_compact")
    def preserve_list() -> str | None:
        """What is left comes first, since the end may be cut."""
        ordered = sorted(current, key=lambda item: item.status == "completed")
        rows = [f"{MARKS[item.status]} {item.text}" for item in ordered]
        return "\n".join(["## Your to-do list", *rows]) if rows else None


def _validate(arguments: Json) -> Json:
    try:
        return {"items": msgspec.convert(arguments.get("items"), list[Item])}
    except msgspec.ValidationError as error:
        raise ToolError(f"Bad arguments: {error}. Call it again as todo(items).") from None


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
