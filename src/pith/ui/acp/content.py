"""The protocol's pieces of content: what an editor sends as a prompt, and what it is given to show."""

import base64
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import RequestError, schema

from pith import Image, UserMessage
from pith.host.files import images
from pith.host.words import fenced
from pith.host.workspace import Workspace

BAD_REQUEST = -32602


def message(blocks: list[Any], workspace: Workspace) -> UserMessage:
    """A mention stays where it was typed, and the text that it brings goes at the end."""
    words, attached, pictures = [], [], []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text)
        elif isinstance(block, schema.ImageContentBlock):
            pictures.append(_picture(block.data))
        elif isinstance(block, schema.ResourceContentBlock):
            words.append(_name(block.uri, workspace))
        elif isinstance(block, schema.EmbeddedResourceContentBlock):
            words.append(name := _name(block.resource.uri, workspace))
            if isinstance(block.resource, schema.TextResourceContents):
                attached.append(f"{name}:\n{fenced(block.resource.text)}")
            elif (block.resource.mime_type or "").startswith("image/"):
                pictures.append(_picture(block.resource.blob))
        else:
            raise RequestError(BAD_REQUEST, f"pith cannot take {block.type} in a prompt.")
    typed = ""
    for piece in words:
        typed += piece if not typed[-1:].strip() or not piece[:1].strip() else f" {piece}"
    if not (typed.strip() or pictures):
        raise RequestError(BAD_REQUEST, "The prompt is empty.")
    return UserMessage("\n\n".join([typed, *attached]), tuple(pictures))


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def image(picture: Image) -> schema.ImageContentBlock:
    return schema.ImageContentBlock(data=picture.base64, mime_type=picture.media_type)


def as_markdown(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text(markdown))


def verbatim(words: str) -> schema.ContentToolCallContent:
    """Editors draw Markdown, which would hide or restyle parts of a command or its output."""
    return as_markdown(fenced(words))


def diffs(unified: str, path: Path | None) -> list[Any]:
    """One for each hunk. They come from the diff, not the file, so secrets stay masked and history can be shown."""
    if not path or not unified.startswith("--- "):
        return []
    found = []
    for old_start, hunk in re.findall(r"(?m)^@@ -(\d+).*((?:\n[-+ ].*)*)", unified):
        lines = hunk.split("\n")[1:]
        old = "".join(f"{line[1:]}\n" for line in lines if line[0] != "+")
        new = "".join(f"{line[1:]}\n" for line in lines if line[0] != "-")
        is_new_file = old_start == "0"
        found.append(
            schema.FileEditToolCallContent(path=str(path), old_text=None if is_new_file else old, new_text=new)
        )
    return found


def is_refusal(words: str) -> bool:
    return bool(re.match(r"no\b", words, re.IGNORECASE))


def option(number: int, words: str) -> schema.PermissionOption:
    kind: Any = "reject_once" if is_refusal(words) else "allow_always" if words.startswith("always") else "allow_once"
    return schema.PermissionOption(option_id=str(number), name=words, kind=kind)


def _picture(data: str) -> Image:
    try:
        if picture := images.from_bytes(base64.b64decode(data)):
            return picture
    except images.ImageTooLarge as error:
        raise RequestError(BAD_REQUEST, f"The attachment {error}.") from None
    except ValueError:
        pass
    raise RequestError(BAD_REQUEST, "An image must be a PNG, JPEG, GIF or WebP.")


def _name(uri: str, workspace: Workspace) -> str:
    if not uri.startswith("file:"):
        return uri
    parts = urlsplit(uri)
    return workspace.show(Path(unquote(parts.path))) + (f"#{parts.fragment}" if parts.fragment else "")
