"""Stand-ins for Hugging Face, GitHub and a user who answers offers, and GGUF files that have only a header."""

import hashlib
import io
import struct
import tarfile

from pith.core.events import Answer, Notice
from pith.host.folders import Folders
from pith.models.local.installer import Installer
from pith.models.local.sources import release
from support.server import Raw, document, failure

COMMIT = "a" * 40


def gguf(facts=None, tensors=(("blk.0.attn", 64),)):
    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    def value(item):
        if isinstance(item, list):
            return struct.pack(f"<IIQ{len(item)}I", 9, 4, len(item), *item)
        return struct.pack("<I", 8) + string(item) if isinstance(item, str) else struct.pack("<II", 4, item)

    own = {f"q.{key}": item for key, item in ({"block_count": 4, "context_length": 8192} | (facts or {})).items()}
    pairs = {"general.architecture": "q"} | own
    content = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(pairs))
    content += b"".join(string(key) + value(item) for key, item in pairs.items())
    offset = 0
    for name, size in tensors:
        content += string(name) + struct.pack("<IQIQ", 1, size, 0, offset)
        offset += size
    return content + bytes(range(256)) * (offset // 256) + bytes(offset % 256)


class Hub:
    def __init__(self, server):
        self.server = server
        self.ranges = []  # where each download began
        self.drop_after = []  # bytes, for each of the next downloads

    def publish(self, repository, files, **facts):
        siblings = []
        for name, content in files.items():
            lfs = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest(), "pointerSize": 1} | facts
            siblings.append({"rfilename": name, "size": lfs["size"], "lfs": lfs})
            self.server.routes[f"/{repository}/resolve/{COMMIT}/{name}"] = lambda _, content=content: self._send(
                content
            )
        listing = {"id": repository, "sha": COMMIT, "siblings": siblings}
        self.server.routes[f"/api/models/{repository}"] = lambda _: document(listing)

    def refuse(self, repository):
        self.server.routes[f"/api/models/{repository}"] = lambda _: failure(403, "gated")

    def _send(self, content):
        if self.server.method == "HEAD":
            etag = hashlib.sha256(content).hexdigest()
            return Raw([], 200, {"X-Repo-Commit": COMMIT, "ETag": etag, "X-Linked-Size": str(len(content))})
        start = int(self.server.headers[-1].get("Range", "bytes=0-")[6:-1])
        self.ranges.append(start)
        end = start + self.drop_after.pop(0) if self.drop_after else None
        return Raw([content[start:end]], 206 if start else 200, {}, drop=end is not None)


class User:
    def __init__(self, *words, yes=False):
        self.words, self.asked, self.events = list(words), [], []
        self.installer = Installer(Folders.find(), self.events.append, self.answer if words else None, yes)

    def answer(self, question):
        self.asked.append(question.text)
        word = self.words.pop(0)
        return Answer(next(option for option in question.options if option.startswith(word)))

    def told(self):
        return " ".join(event.text for event in self.events if isinstance(event, Notice))


def publish_release(server, folder, name, **facts):
    """Serves `folder` as llama.cpp's archive `name`, as GitHub does. Returns the value for PITH_LLAMA_RELEASES."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        archive.add(folder, release.FOLDER)
    content = packed.getvalue()
    asset = {"name": name, "browser_download_url": f"{server.origin}/{name}", "size": len(content)}
    asset |= {"digest": f"sha256:{hashlib.sha256(content).hexdigest()}"} | facts
    server.routes[f"/releases/tags/{release.TAG}"] = lambda _: document({"assets": [asset]})
    server.routes[f"/{name}"] = lambda _: Raw([content], 200, {})
    return f"{server.origin}/releases"
