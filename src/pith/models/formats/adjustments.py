"""When a server rejects something that pith chose to send, pith changes or drops it, says so once, and goes on.

Only what is sent changes. The session keeps everything, so a resumed one or another model starts afresh. No I/O.
"""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from pith.core.messages import Image, Json, Message, Reply
from pith.core.model import ModelInfo, Request, ToolSpec
from pith.models import effort
from pith.models.errors import Rejected
from pith.models.formats import tool_schemas
from pith.models.providers import PROVIDERS, UNKNOWN, find_in_error

_ABOUT_IMAGES = re.compile(r"\bimages?\b|image_url|input_image|multi-?modal", re.IGNORECASE)
_ABOUT_THINKING = re.compile(r"reasoning|think|effort", re.IGNORECASE)
_TOOL_NUMBER = re.compile(r"(?:tools|function_declarations)[.\[](\d+)(?!\d*\]\.function_declarations)")
_CANNOT_SEE = "[An image is left out: this model cannot see it.]"
_NO_ROOM = "[An image is left out, to keep the request within the server's size limit.]"


class Adjustments:
    def __init__(self, info: ModelInfo) -> None:
        self.info = info
        self.provider = PROVIDERS.get(info.server, UNKNOWN)  # with what its errors have taught since
        self.refused_fields: set[str] = set()
        self.stale: list[Json] = []  # native parts that the server no longer honours
        self._refused_images: set[str] = set()
        self._refused_levels: set[str | int | None] = set()
        self._levels: dict[str | int | None, str | None] = {}  # what is sent for each value of `think`
        self._refused_tools: Counter[str] = Counter()  # after once its schema goes in words; after twice it is left out
        self._unsaid: dict[str, str] = {}  # by topic, so that of several tries only the one that worked is reported
        self._said: set[str] = set()

    def apply(self, request: Request) -> tuple[Request, dict[str, dict[str, str]]]:
        """The request as this server takes it. Also, for each tool, the real names of parameters that got others."""
        tools: list[ToolSpec] = []
        names: dict[str, dict[str, str]] = {}
        for tool in request.tools:
            if self._refused_tools[tool.name] == 1:
                tools.append(tool_schemas.in_words(tool))
            elif not self._refused_tools[tool.name]:
                sent, table = tool_schemas.plain(tool) if self.provider.plain_schemas else (tool, {})
                tools.append(sent)
                names |= {tool.name: table} if table else {}
        messages = self._within_size([self._without_refused_images(message) for message in request.messages])
        if names:
            messages = [tool_schemas.renamed(m, names) if isinstance(m, Reply) else m for m in messages]
        think = self._levels.get(request.think, request.think)
        real = {tool: {name: key for key, name in table.items()} for tool, table in names.items()}
        return replace(request, tools=tuple(tools), messages=tuple(messages), think=think), real

    def learn(self, error: Rejected, wanted: Request, sent: Request, signed: list[Json], optional: list[str]) -> bool:
        """Whether the next request will differ. `signed` is the reasoning sent back; `optional`, the fields sent."""
        if error.fault == "overflow":
            return self._fewer_images(sent)
        return (
            self._reasoning(error, signed)
            or self._tools(error, sent)
            or self._no_images(error, sent)
            or self._effort(error, wanted.think, sent.think)
            or self._field(error, optional)
        )

    def take_notices(self) -> list[str]:
        notices = [text for topic, text in self._unsaid.items() if topic not in self._said]
        self._said |= self._unsaid.keys()
        self._unsaid = {}
        return notices

    def _say(self, topic: str, change: str, error: Rejected | None = None) -> bool:
        self._unsaid[topic] = f"{change}, as the server said: {error.detail}." if error else f"{change}."
        return True

    def _reasoning(self, error: Rejected, signed: list[Json]) -> bool:
        if find_in_error("needs_reasoning", error.whole) and not self.provider.needs_reasoning:
            self.provider = replace(self.provider, needs_reasoning=True)
            return self._say("needs_reasoning", "Sending reasoning with every reply", error)
        if signed and find_in_error("bad_reasoning", error.whole):
            self.stale += signed
            return self._say("reasoning", "The model's earlier reasoning is no longer sent back", error)
        return False

    def _tools(self, error: Rejected, sent: Request) -> bool:
        if not find_in_error("bad_schema", error.whole):
            return False
        odd = [] if self.provider.plain_schemas else [t.name for t in sent.tools if tool_schemas.plain(t)[0] != t]
        named = _tool_in(error.whole, sent.tools)
        if odd:
            self.provider = replace(self.provider, plain_schemas=True)
            return self._say("schemas", f"Sending a simpler schema for {', '.join(odd)}", error)
        if not named:
            return False
        self._refused_tools[named] += 1
        if self._refused_tools[named] == 1:
            return self._say(f"schema {named}", f"Sending the schema of {named} in its description", error)
        self._unsaid.pop(f"schema {named}", None)
        return self._say(f"tool {named}", f"Continuing without the tool {named}", error)

    def _no_images(self, error: Rejected, sent: Request) -> bool:
        if not (images := _images(sent.messages)) or not _ABOUT_IMAGES.search(error.detail):
            return False
        self._refused_images |= {image.base64 for image in images}
        self.info.vision = self.info.vision or False
        return self._say(f"images {len(self._refused_images)}", "Continuing without the images", error)

    def _fewer_images(self, sent: Request) -> bool:
        if size := sum(len(image.base64) for image in _images(sent.messages)):
            self.provider = replace(self.provider, image_bytes=size * 3 // 4)
        return bool(size)

    def _effort(self, error: Rejected, wanted: str | int | None, sent: str | int | None) -> bool:
        named = effort.levels_in(error.detail)
        demanded = wanted is None and None not in self._refused_levels and named and "effort" in error.detail
        refused = find_in_error("bad_effort", error.whole) or (named and _ABOUT_THINKING.search(error.detail))
        if not (demanded if sent is None else refused):
            return False
        self._refused_levels.add(sent)
        level = self._levels[wanted] = effort.nearest(wanted or "medium", named, self._refused_levels)
        return self._say(f"think {wanted}", f"Thinking is {level or 'auto'} instead of {wanted or 'auto'}", error)

    def _field(self, error: Rejected, optional: list[str]) -> bool:
        if not (field := next((field for field in optional if _mentions(field, error.detail)), None)):
            return False
        self.refused_fields.add(field)
        return self._say(f"field {field}", f"Continuing without `{field}`", error)

    def _without_refused_images(self, message: Message) -> Message:
        if isinstance(message, Reply) or not message.images:
            return message
        kept = [i for i in message.images if self.info.vision is not False and i.base64 not in self._refused_images]
        if len(kept) == len(message.images):
            return message
        return replace(message, text=f"{message.text}\n{_CANNOT_SEE}", images=tuple(kept))

    def _within_size(self, messages: list[Message]) -> list[Message]:
        if self.provider.image_bytes is None:
            return messages
        sizes = [len(image.base64) for image in _images(messages)]
        if not (count := _oldest_to_drop(sizes, self.provider.image_bytes)):
            return messages
        self._say("size", "The request is too large for the server, so its oldest images are left out")
        kept: list[Message] = []
        for message in messages:
            if count > 0 and not isinstance(message, Reply) and message.images:
                kept.append(replace(message, text=f"{message.text}\n{_NO_ROOM}", images=message.images[count:]))
                count -= len(message.images)
            else:
                kept.append(message)
        return kept


def _images(messages: Sequence[Message]) -> list[Image]:
    return [image for message in messages if not isinstance(message, Reply) for image in message.images]


def _oldest_to_drop(sizes: Sequence[int], limit: int) -> int:
    """Each time the images passed the limit they went down to half of it, so that the cached prefix seldom changes."""
    count = 0
    for end, newest in enumerate(sizes, 1):
        if sum(sizes[count:end]) > limit:
            while sum(sizes[count:end]) > max(limit // 2, newest if newest <= limit else 0):
                count += 1
    return count


def _tool_in(text: str, tools: Sequence[ToolSpec]) -> str | None:
    """The tool that an error names, by its place in the list or in quotes."""
    if (number := _TOOL_NUMBER.search(text)) and int(number[1]) < len(tools):
        return tools[int(number[1])].name
    return next((tool.name for tool in tools if f"'{tool.name}'" in text), None)


def _mentions(field: str, detail: str) -> bool:
    """A field's name that is also a plain word counts only when it is quoted, or starts the message."""
    if field in ("think", "thinking"):
        return bool(re.search(r"\bthink(ing)?\b", detail, re.IGNORECASE))
    if "_" in field or field == "temperature":
        return bool(re.search(rf"\b{re.escape(field)}\b", detail, re.IGNORECASE))
    return bool(re.search(rf"(^|['\"`]){re.escape(field)}['\"`.:]", detail))
