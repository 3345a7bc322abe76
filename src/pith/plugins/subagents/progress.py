"""How a sub-agent's progress reaches its parent's front end."""

from __future__ import annotations

from pith.events import Event


class SubagentEvent(Event, tag="subagent_event"):
    """One of a sub-agent's own events. It is wrapped, so that its TurnEnded is never taken for the parent's."""

    call_id: str  # of the parent's `agent` call
    name: str  # such as "explorer", or "worker 2" when several run
    event: Event
