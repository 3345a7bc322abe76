"""Converts the architectures that `convert` does not know, with a private Ollama that lives only for this."""

import json
import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from pith.core.events import State
from pith.models import Emit
from pith.models.local.library import Unavailable, size_of
from pith.models.local.program import free_port
from pith.models.probe import Probe

QUANTS = ("Q4_K_M", "Q4_K_S", "Q8_0", "F16")  # the first is the default


def convert(ollama: Path, weights: Path, target: Path, quant: str, emit: Emit) -> None:
    scratch = target.parent / "converting"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    (scratch / "Modelfile").write_text(f'FROM "{weights}"\n')
    host = f"127.0.0.1:{free_port()}"
    own = {"OLLAMA_HOST": host, "OLLAMA_MODELS": str(scratch / "models"), "OLLAMA_NO_CLOUD": "1", "HOME": str(scratch)}
    environment, quiet = os.environ | own, subprocess.DEVNULL
    try:
        with subprocess.Popen([ollama, "serve"], env=environment, stdin=quiet, stdout=quiet, stderr=quiet) as server:
            try:
                deadline = time.monotonic() + 120
                while not Probe(f"http://{host}/v1", {}).identify().answered:
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise Unavailable(f"{ollama} does not start, and is needed to convert the model.")
                    time.sleep(0.1)
                error = _create(ollama, quant, scratch, environment, emit)
            finally:
                server.terminate()
        if error:
            raise Unavailable(f"Ollama cannot convert this model ({error}). Choose a repository that has GGUF files.")
        manifest = next(path for path in (scratch / "models" / "manifests").rglob("*") if path.is_file())
        model = max(json.loads(manifest.read_text())["layers"], key=lambda layer: layer["size"])
        (scratch / "models" / "blobs" / model["digest"].replace(":", "-")).rename(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _create(ollama: Path, quant: str, scratch: Path, environment: dict[str, str], emit: Emit) -> str:
    """Ollama's error, if it fails. It tells no total, so the progress shown is the bytes that it has written."""
    command = [str(ollama), "create", "converted", *([] if quant == "F16" else ["--quantize", quant])]
    written = 0
    with (
        (scratch / "log").open("wb") as log,
        subprocess.Popen(
            command, cwd=scratch, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as run,
    ):
        while run.poll() is None:
            time.sleep(0.5)
            with suppress(FileNotFoundError):  # it renames files as it goes
                written = max(written, size_of(scratch))
            emit(State("download", {"name": f"converting to {quant}", "done": written, "total": 0}))
    emit(State("download", {"name": f"converting to {quant}", "done": written, "total": written}))
    detail = (scratch / "log").read_text(errors="replace").rpartition("Error:")[2].strip()[-200:]
    return (detail or f"exit status {run.returncode}") if run.returncode else ""
