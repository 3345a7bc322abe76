"""`@path` in a message attaches that file, picture or folder, and `@path:10-20` those lines."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pith import CodingAgent, Image, Output, ToolError, UserMessage
from pith.events import Notice
from pith.host.files import images
from pith.host.files.named_files import ATTACHED

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"((?::|#L)[\dL-]+)?|(\S+))')
_WITH_LINES = re.compile(r"(.+)(?::|#L)(\d{1,9})(?:-L?(\d{1,9}))?")
_DECORATOR = re.compile(
    r"(?m)^[ \t]*@[\w.]+(?:\(.*|[ \t]*\r?$(?=\s*(?:@[\w.]+[(\r\n]|(?:def|async|class|export|fun|func|function|public"
    r"|private|protected|static|override|void|var)\b)))"
)
_CODE = re.compile(r"(?ms)^```.*?(?:^```|\Z)|`[^`\n]+`|^(?: {4}|\t| \* )[^\n]*")


class _Mention(NamedTuple):
    name: str
    path: Path | None = None  # None if there is no such file
    lines: tuple[int, int] | None = None


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def without_attachments(text: str) -> str:
    return text.partition(ATTACHED)[0]


async def attach(agent: CodingAgent, typed: str, text: str) -> UserMessage:
    """`text`, and the files that `typed` names. So an @ inside a long paste attaches nothing."""
    pictures: tuple[Image, ...] = ()
    for name, path, lines in dict.fromkeys(_mentions(agent, typed)):
        try:
            output = await _read(agent, name, path, lines)
        except ToolError as error:
            agent.emit(Notice("attach", f"Not attached: {error}", "warning"))
            continue
        text += f"{ATTACHED}{name}]\n{output.text}"
        pictures += output.images
        agent.emit(Notice("attach", f"Attached {name}."))
    return UserMessage(text, pictures)


def _mentions(agent: CodingAgent, typed: str) -> Iterator[_Mention]:
    """A decorator is no mention. Elsewhere in code, a word is one only if it names a file."""
    typed = _DECORATOR.sub("", typed.replace("\0", " "))
    code = [block.span() for block in _CODE.finditer(typed)]
    for match in _MENTION.finditer(typed):
        quoted, lines, bare = match.groups("")
        names = [quoted + lines] if quoted else [bare, bare.rstrip(".,;:!?)'\"`")]
        if found := next(filter(None, (_find(agent, name) for name in names if name)), None):
            yield found
        elif re.match(r"(?![\w.]+\()[\w.~/]", names[-1]) and not any(a <= match.start() < b for a, b in code):
            yield _Mention(names[-1])


def _find(agent: CodingAgent, name: str) -> _Mention | None:
    if os.path.exists(path := agent.workspace.resolve(name)):
        return _Mention(name, path)
    if (parts := _WITH_LINES.fullmatch(name)) and os.path.isfile(path := agent.workspace.resolve(parts[1])):
        return _Mention(name, path, (int(parts[2]), int(parts[3] or parts[2])))
    return None


async def _read(agent: CodingAgent, name: str, path: Path | None, lines: tuple[int, int] | None) -> Output:
    """With the model's own tool, so that limits and masking apply, and the file counts as read."""
    if not path:
        raise ToolError(f"@{name} matches no file.")
    if lines and not 1 <= lines[0] <= lines[1]:
        raise ToolError(f"@{name} names no lines. Give the first and then the last, as in :10-20.")
    if not agent.can_ask and agent.workspace.boundary.hides(path):  # a script's task may quote a stranger
        raise ToolError(f"{name} is in a place that is hidden from the model.")
    if agent.workspace.hidden(path):
        raise ToolError(f"{name} is hidden from the model, by .pithignore or a rule.")
    try:
        picture = images.load(path)
    except images.ImageTooLarge as error:
        raise ToolError(f"{name} {error}.") from None
    except OSError as error:
        raise ToolError(f"cannot read {name}: {error.strerror}.") from None
    if picture:
        if agent.model.info.vision is False:
            raise ToolError(f"{name} is a picture, and {agent.model.info.name} cannot see pictures.")
        return Output("(a picture)", (picture,))
    if not (tool := agent.tools.get("read")):
        raise ToolError("the read tool is switched off.")
    page = {"offset": lines[0], "limit": lines[1] - lines[0] + 1} if lines else {}
    output: Output = await tool.run(**tool.validate({"path": str(path)} | page))
    return output
