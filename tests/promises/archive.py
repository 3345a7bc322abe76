"""A folder as one text file, with placeholders for whatever depends on where it stands.

Each entry is a line `=== KIND MODE NAME`, then its content and a line break.
"""

import base64
import hashlib
import os
import re
import sqlite3
import stat
from contextlib import closing

# How a project's name is spelled in a stored file's name is part of the format, so one has a space and an accent.
APP, REPOSITORY = "my café app", "repository"
_HEAD = re.compile(r"(?m)^=== (text|base64|link|folder) ([0-7]+) (.+)\n")


def placeholders(base, server_url):
    digests = {name: hashlib.sha256(os.fsencode(base / name)).hexdigest()[:16] for name in (APP, REPOSITORY)}
    return {
        "<BASE>": str(base),
        "<APP-DIGEST>": digests[APP],
        "<REPOSITORY-DIGEST>": digests[REPOSITORY],
        "<SERVER>": server_url,
    }


def pack(base, paths, values):
    entries = []
    for path in sorted(paths):
        if path.is_symlink():
            kind, content = "link", os.readlink(path)
        elif path.is_dir():
            if any(path.iterdir()):
                continue
            kind, content = "folder", ""
        else:
            _relocate(path, str(base), "<BASE>")
            kind, content = _written(path.read_bytes())
        entries.append(f"=== {kind} {stat.S_IMODE(path.lstat().st_mode):o} {path.relative_to(base)}\n{content}\n")
    text = "".join(entries)
    for placeholder, value in values.items():
        text = text.replace(value, placeholder)
    return text


def unpack(text, base, values):
    for placeholder, value in values.items():
        text = text.replace(placeholder, value)
    parts = _HEAD.split(text)[1:]
    for kind, mode, name, content in zip(*(parts[at::4] for at in range(4)), strict=True):
        path, content = base / name, content.removesuffix("\n")
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "link":
            path.symlink_to(content)
            continue
        if kind == "folder":
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(base64.b64decode(content) if kind == "base64" else content.encode())
            _relocate(path, "<BASE>", str(base))
        path.chmod(int(mode, 8))


def state_of(folder):
    """All that undo must bring back."""
    found = {}
    for path in sorted(folder.rglob("*")):
        if path.is_symlink():
            found[str(path.relative_to(folder))] = f"-> {os.readlink(path)}"
        elif path.is_file():
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
            found[str(path.relative_to(folder))] = f"{stat.filemode(path.stat().st_mode)} {digest}"
    return found


def _relocate(path, old, new):
    """The search index holds absolute paths, where replacing text would break it. Small pages keep it short."""
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            for table in ("files", "passages"):
                db.execute(f"UPDATE {table} SET path = replace(path, ?, ?)", (old, new))
            db.executescript("PRAGMA page_size = 512; VACUUM")


def _written(data):
    text = data.decode(errors="replace")
    if re.search("[\0-\x08\x0b-\x1f\ufffd]", text) or _HEAD.search(text):
        return "base64", base64.encodebytes(data).decode().rstrip()
    return "text", text
