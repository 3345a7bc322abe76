import json
import re
from collections import Counter

import msgspec

from pith import CodingAgent, CommandError, Model, Plugin, Reply, Request, Result, Stream
from pith.events import Event, Replied
from pith.host import tokens
from pith.plugins.compaction import CompactionSettings, digest

PLUGIN = Plugin(
    "context", "`/context` shows what fills the window, and the exact request.", stage="model", before=["retry"]
)
_PICTURE = re.compile(r'(?<=[",])[A-Za-z0-9+/]{2000,}={0,2}(?=")')


class RecordingModel:
    """The innermost model, so that it sees a request as every other wrapper has left it."""

    def __init__(self, inner: Model, latest: list[Request]) -> None:
        self.inner, self.info, self.latest = inner, inner.info, latest

    def stream(self, request: Request) -> Stream:
        self.latest[:] = [request]
        return self.inner.stream(request)


def setup(agent: CodingAgent) -> None:
    latest: list[Request] = []
    sent: tuple[Request, object] | None = None  # a step's request, and the list of messages that it came from
    agent.wrap_model(lambda model: RecordingModel(model, latest))

    def listen(event: Event) -> None:
        nonlocal sent
        if isinstance(event, Replied):
            sent = (latest.pop(), agent.context.messages) if latest else None

    agent.listen(listen)

    @agent.command("/context")
    def context(words: str) -> str:
        """Show what fills the window; /context full shows the exact request."""
        if not words:
            return _breakdown(agent)
        if words != "full":
            raise CommandError("Use /context, or /context full.")
        if sent and sent[1] is agent.context.messages:
            return f"The last request, as it was sent:\n{_body(agent, sent[0])}"
        return f"Not sent yet. The next request builds on this:\n{_body(agent, agent.context.request())}"


def _body(agent: CodingAgent, request: Request) -> str:
    wire = getattr(agent.bare_model, "body", msgspec.to_builtins)
    text = json.dumps(wire(request), indent=2, ensure_ascii=False)
    return _PICTURE.sub(lambda picture: f"[{len(picture[0]):,} characters of base64]", text)


def _breakdown(agent: CodingAgent) -> str:
    request, window = agent.context.request(), agent.model.info.window
    parts = Counter({"System prompt, instructions, memory": tokens.of_text(request.system)})
    parts[f"Tool list ({len(request.tools)})"] = tokens.of_tools(request)
    for message in request.messages:
        if isinstance(message, Result):
            name = f"Results of {message.name}"
        elif isinstance(message, Reply):
            name = "The model's replies"
        else:
            name = "What compaction kept" if digest.is_digest(message) else "Your messages"
        parts[name] += tokens.of_message(message)

    used = tokens.used(request)
    source = "counted by the server; the parts are estimates" if tokens.measured_scale(request) else "estimated"
    rows = [f"{used:,} of {window:,} tokens ({used / window:.0%}), {source}."]
    width = max(map(len, parts))
    for name, size in parts.most_common():
        share = round(size * used / parts.total())
        rows.append(f"  {name:<{width}} {share:>9,} {share / window:>5.0%}")
    if "compaction" in agent.plugins:
        start = int(tokens.usable(window, agent.settings.max_output) * agent.settings_of(CompactionSettings).compact_at)
        count = sum(record.kind == "rewrite" for record in agent.journal.branch())
        rows.append(f"Compaction starts near {start:,}. Rewrites of history so far: {count}.")
    return "\n".join(rows)
