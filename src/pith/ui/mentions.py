"""`@path` in a message attaches that file, picture or folder."""

import os
import re
from pathlib import Path

from pith import CodingAgent, Image, Output, ToolError, UserMessage
from pith.events import Notice
from pith.host.files import images
from pith.host.files.named_files import ATTACHED

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')


def mention(path: str) -> str:
    return f'@"{path}"' if re.search(r"\s", path) else f"@{path}"


def without_attachments(text: str) -> str:
    return text.partition(ATTACHED)[0]


async def attach(agent: CodingAgent, typed: str, text: str) -> UserMessage:
    """`text`, and the files that `typed` names. So an @ inside a long paste attaches nothing."""
    pictures: tuple[Image, ...] = ()
    for name, path in _named(agent, typed).items():
        try:
            output = await _read(agent, name, path)
        except ToolError as error:
            agent.emit(Notice("attach", f"Not attached: {error}", "warning"))
            continue
        text += f"{ATTACHED}{name}]\n{output.text}"
        pictures += output.images
        agent.emit(Notice("attach", f"Attached {name}."))
    return UserMessage(text, pictures)


def _named(agent: CodingAgent, typed: str) -> dict[str, Path]:
    """A mention that names no file, such as a decorator, is only a word."""
    found = {}
    for quoted, bare in _MENTION.findall(typed.replace("\0", " ")):
        for name in filter(None, (quoted, bare, bare.rstrip(".,;:!?)'\"`"))):
            if os.path.exists(path := agent.workspace.resolve(name)):
                found[name] = path
                break
    return found


async def _read(agent: CodingAgent, name: str, path: Path) -> Output:
    """With the model's own tool, so that limits and masking apply, and the file counts as read."""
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
    output: Output = await tool.run(**tool.validate({"path": str(path)}))
    return output
