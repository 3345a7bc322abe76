"""A suite's data, downloaded once and checked against its SHA-256."""

from __future__ import annotations

import hashlib
import sys
from pathlib import Path

from platformdirs import user_cache_path

from pith.evals.task import EvalError
from pith.host.files import atomic
from pith.host.folders import private_folder


def folder() -> Path:
    """It holds solutions, so agents are not shown it."""
    return private_folder(user_cache_path("pith-eval").resolve() / "data")


def has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def fetch(url: str, name: str, sha256: str) -> Path:
    path = folder() / name
    if has_hash(path, sha256):
        return path
    import httpx2

    print(f"Downloading {url}", file=sys.stderr)
    cure = "Check the network, or name your own copy with --data DIR."
    try:
        content = httpx2.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx2.HTTPError as error:
        raise EvalError(f"Cannot download {url}: {str(error).partition(chr(10))[0]}. {cure}") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise EvalError(f"{url} does not have the expected SHA-256. {cure}")
    atomic.write(path, content)
    return path
