"""llama.cpp's own release. It holds kernels for every CPU generation, and picks one when it loads."""

import hashlib
import os
import platform
import sys
import tarfile
from pathlib import Path

import httpx2
import msgspec

from pith.core.events import Notice, State
from pith.host.folders import private_folder
from pith.models import Emit
from pith.models.http import client, fetch
from pith.models.local.library import Unavailable
from pith.models.local.program import Program
from pith.models.local.sizing import Machine

TAG = "b12651"
TITLE = f"llama.cpp's release {TAG}"
FOLDER = f"llama-{TAG}"
RELEASES = "https://api.github.com/repos/ggml-org/llama.cpp/releases"
_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64", "arm64": "arm64"}
_CUDA = {"x64": "cuda-12.8", "arm64": "cuda-13.5"}


class _Asset(msgspec.Struct):
    name: str
    browser_download_url: str
    size: int = 0
    digest: str | None = None


class _Release(msgspec.Struct):
    assets: list[_Asset]


def archives(system: str, processor: str, gpu: str) -> list[str]:
    if system not in ("linux", "darwin") or not (kind := _PROCESSORS.get(processor)):
        raise Unavailable(f"It has no build for {system} on {processor}.")
    if system == "darwin":
        return [f"llama-{TAG}-bin-macos-{kind}.tar.gz"]
    backend = {"cuda": f"{_CUDA[kind]}-", "vulkan": "vulkan-"}.get(gpu, "")
    name = f"llama-{TAG}-bin-ubuntu-{backend}{kind}.tar.gz"
    return [name, f"cudart-{name}"] if gpu == "cuda" else [name]


def install(prefix: Path, here: Machine, emit: Emit) -> None:
    names, assets = archives(sys.platform, platform.machine(), here.gpu), _assets()
    for name in names:
        if not (asset := assets.get(name)) or not (asset.digest or "").startswith("sha256:"):
            raise Unavailable(f"It lists no {name} with a SHA-256.")
    emit(Notice("local", f"Installing {TITLE} into {prefix}."))
    for name in names:
        _unpack(_download(assets[name], private_folder(prefix.parent / "downloads"), emit), prefix)


def program(prefix: Path) -> Program:
    return Program((str(prefix / "llama-server"),), str(prefix / "llama-server"), inspect=False)


def _assets() -> dict[str, _Asset]:
    url = f"{(os.environ.get('PITH_LLAMA_RELEASES') or RELEASES).rstrip('/')}/tags/{TAG}"
    status, listing = fetch(url, {}, 15)
    if status != 200:
        raise Unavailable(f"{url} answered HTTP {status}." if status else f"{url} cannot be reached.")
    try:
        return {asset.name: asset for asset in msgspec.convert(listing, _Release).assets}
    except msgspec.ValidationError:
        raise Unavailable(f"{url} does not describe a release.") from None


def _download(asset: _Asset, folder: Path, emit: Emit) -> Path:
    url, path, sha256 = asset.browser_download_url, folder / asset.name, hashlib.sha256()
    try:
        web = client(httpx2.Client, url, follow_redirects=True, timeout=60)
        with web, web.stream("GET", url) as response, path.open("wb") as file:
            for piece in response.raise_for_status().iter_bytes(1 << 20):
                sha256.update(piece)
                file.write(piece)
                emit(State("download", {"name": asset.name, "done": file.tell(), "total": asset.size}))
    except httpx2.HTTPError as error:
        raise Unavailable(f"{asset.name} cannot be downloaded ({type(error).__name__}).") from None
    if asset.digest != f"sha256:{sha256.hexdigest()}":
        raise Unavailable(f"{asset.name} was corrupted in transit.")
    return path


def _unpack(archive: Path, prefix: Path) -> None:
    """Without each archive's top folder, since the programs look for CUDA's libraries beside themselves."""

    def flatten(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        name = member.name.partition("/")[2]
        return tarfile.data_filter(member.replace(name=name), destination) if name else None

    if not hasattr(tarfile, "data_filter"):
        raise Unavailable("Unpacking it safely needs Python 3.11.4 or newer.")
    try:
        with tarfile.open(archive) as opened:
            opened.extractall(prefix, filter=flatten)
    except (tarfile.TarError, OSError, EOFError) as error:
        raise Unavailable(f"{archive.name} cannot be unpacked ({str(error).splitlines()[0]}).") from None
