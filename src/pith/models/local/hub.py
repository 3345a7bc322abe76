"""Downloads a model from Hugging Face, and converts it if the repository has no GGUF file."""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2
from huggingface_hub import HfApi, constants, hf_hub_url, set_client_factory
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils._http import hf_request_event_hook
from huggingface_hub.utils.tqdm import tqdm
from socksio import SOCKSError

from pith.core.events import Notice, State
from pith.core.model import ModelError
from pith.host.folders import Folders, private_folder
from pith.host.proxy_transport import Transport
from pith.models import Emit
from pith.models.local import library, machine, ollama_import, programs, projector
from pith.models.local.library import Pulled, Source, Unavailable, gigabytes

SPARE_DISK = 200_000_000
SMALLEST_IN_4_BITS = 2_000_000_000  # bytes of safetensors: a smaller model loses much in 4 bits, and is fast in 8
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_USUAL_QUANTS = ("Q4_K_M", "UD-Q4_K_M", "Q4_K_S", "Q4_0", "MXFP4", "Q5_K_M", "Q8_0")
_PART = r"(-\d{5}-of-\d{5})?\.gguf"


class File(NamedTuple):
    repository: str
    name: str
    revision: str | None
    size: int  # 0 if unknown
    sha256: str


def files_for(source: Source) -> list[File]:
    """One GGUF model, in its parts and with its projector; or else the safetensors and what converting them needs."""
    with _hub(source.repository) as api:
        info = api.model_info(source.repository, files_metadata=True, timeout=30)
        listed = {file.rfilename: file for file in info.siblings or []}
        files = []
        names = pick(sorted(listed), source)
        if names[0].endswith(".gguf") and (vision := projector.choose(names[0], listed)):
            names.append(vision)
        for name in names:
            size, sha256 = listed[name].size, lfs.sha256 if (lfs := listed[name].lfs) else ""
            if size is None and name.endswith((".gguf", ".safetensors")):  # a mirror may list only names
                url = hf_hub_url(source.repository, name, revision=info.sha, endpoint=api.endpoint)
                head = api.get_hf_file_metadata(url=url, timeout=30)
                size, sha256 = head.size, head.etag if head.etag and len(head.etag) == 64 else ""
            files.append(File(source.repository, name, info.sha, size or 0, sha256))
    return files


def pick(names: Sequence[str], source: Source) -> list[str]:
    models = [name for name in names if name.endswith(".gguf") and not re.search("mmproj|imatrix", name.lower())]
    if not models:
        top = [name for name in names if "/" not in name]
        if not any(name.endswith(".safetensors") for name in top):
            raise Unavailable(f"{source.repository} holds neither GGUF nor safetensors weights. Choose another.")
        return [name for name in top if name.endswith((".safetensors", ".json", ".txt", ".model", ".jinja"))]
    stems = sorted({re.sub(f"{_PART}$", "", name) for name in models}, key=len)  # Q4_K_M before UD-Q4_K_M
    wanted = [source.quant] if source.quant else _USUAL_QUANTS
    matching = [stem for quant in wanted for stem in stems if re.search(rf"(?i)(^|[-._/]){re.escape(quant)}$", stem)]
    if not matching and (source.quant or len(stems) > 1):
        quants = ", ".join(sorted({re.split(r"[-.]", stem)[-1] for stem in stems}))
        raise Unavailable(
            f"{source.repository} has no {wanted[0]}. Name one as local:{source.repository}:QUANT: {quants}."
        )
    return [name for name in models if re.fullmatch(re.escape((matching or stems)[0]) + _PART, name)]


def pull(source: Source, files: Sequence[File], folders: Folders, emit: Emit) -> Pulled:
    folder = private_folder(library.folder_of(folders, source))
    try:
        with machine.locked(folders.cache / "local" / "download.lock"):
            if found := library.find(folders, source):  # another pith was quicker
                return found
            if not files[0].name.endswith(".gguf"):
                return library.add(folders, source, _converted(source, files, folders, emit))
            _check_disk(source, folder, sum(file.size for file in files))
            paths = [_download(file, folder, emit) for file in files]
            return library.add(folders, source, paths[0])
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        raise Unavailable(f"The disk of {folder} is full. Make room, or run: pith local remove {source.name}") from None


def _converted(source: Source, files: Sequence[File], folders: Folders, emit: Emit) -> Path:
    from pith.models.local import convert

    folder = library.folder_of(folders, source)
    weights, target = private_folder(folder / "safetensors"), folder / "model.gguf"
    large = [file for file in files if file.name.endswith(".safetensors")]
    for file in files:
        if file not in large:
            _download(file, weights, emit)
    size, known = sum(file.size for file in large), convert.knows(weights)
    offered = convert.QUANTS if known else ollama_import.QUANTS
    quant = source.quant if source.quant in offered else "Q8_0" if size < SMALLEST_IN_4_BITS else offered[0]
    if source.quant not in ("", quant):
        choices = ", ".join(offered)
        emit(Notice("local", f"This model can be converted to {choices}, so it gets {quant}.", "warning"))
    result = size * {"Q4": 0.32, "Q8": 0.54}.get(quant[:2], 1)
    _check_disk(source, folder, int(size + result + (0 if known else 2 * size)))  # Ollama copies, then converts
    ollama = None if known else programs.ollama(folders, emit)
    for file in large:
        _download(file, weights, emit)
    emit(Notice("local", f"Converting {source.repository} to GGUF in {quant}. This is done once."))
    if ollama:
        ollama_import.convert(ollama, weights, target, quant, emit)
    else:
        convert.convert(weights, target, quant, emit)
    shutil.rmtree(weights)
    return target


def _check_disk(source: Source, folder: Path, size: int) -> None:
    needed = size - library.size_of(folder)
    if needed + SPARE_DISK > (free := shutil.disk_usage(folder).free):
        with suppress(OSError):
            folder.rmdir()  # if it is empty
        raise Unavailable(
            f"{source.repository} needs {gigabytes(needed)} of disk, and {folder} has {gigabytes(free)} free."
        )


def _download(file: File, folder: Path, emit: Emit) -> Path:
    target, staging = folder / Path(file.name).name, folder / "downloading"

    class Progress(tqdm):
        furthest = 0  # Xet has two bars, for the network and for the disk

        def __init__(self, **_: object) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if Progress.furthest < self.n != file.size:
                Progress.furthest = self.n
                emit(State("download", {"name": target.name, "done": self.n, "total": file.size}))

    if target.exists():
        return target
    with _hub(file.repository) as api:
        try:
            options = {"revision": file.revision, "local_dir": staging, "tqdm_class": Progress}
            path = Path(api.hf_hub_download(file.repository, file.name, **options))  # type: ignore[call-overload]
            with path.open("rb") as saved:  # the library compares only the size
                if file.sha256 and hashlib.file_digest(saved, "sha256").hexdigest() != file.sha256:
                    raise ModelError(
                        f"{target.name} was corrupted in transit, and has been removed. Download it again."
                    )
                os.fsync(saved.fileno())
            size = path.rename(target).stat().st_size
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    emit(State("download", {"name": target.name, "done": size, "total": size}))
    return target


@contextmanager
def _hub(repository: str) -> Iterator[HfApi]:
    hooks = {"request": [hf_request_event_hook]}  # it enforces HF_HUB_OFFLINE
    set_client_factory(
        lambda: httpx2.Client(transport=Transport(), event_hooks=hooks, follow_redirects=True, timeout=None)
    )
    # Or the library would fetch a list of coding agents, and report which one runs it.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        # Our own user-agent leaves out the facts about this machine that the library would send.
        yield HfApi(os.environ.get("HF_ENDPOINT") or None, headers={"user-agent": "pith"})
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = (
            "Check the name; a gated model also needs HF_TOKEN." if status in (401, 403, 404) else "Try again later."
        )
        raise Unavailable(f"The download of {repository} was refused (HTTP {status}). {advice}") from None
    except (httpx2.HTTPError, SOCKSError, OSError, RuntimeError) as error:  # Xet raises the last
        if getattr(error, "errno", None) in _DISK_FULL:
            raise
        cause = str(error).partition("\n")[0] or "timed out"
        raise ModelError(f"Cannot download from Hugging Face ({cause}). Check the network, and try again.") from None
