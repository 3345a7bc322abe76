"""xllamacpp, a Python wheel around llama.cpp's real server. It is built with AVX2 on x86, and with Metal on a Mac."""

import platform
import sys
from pathlib import Path

from pith.core.events import Notice
from pith.host import own_python
from pith.host.folders import private_folder
from pith.models import Emit
from pith.models.local import machine
from pith.models.local.library import Unavailable
from pith.models.local.program import Program
from pith.models.local.sizing import Machine

VERSION = "2026.10.11549"
TITLE = f"xllamacpp {VERSION}"
FOLDER = f"xllamacpp-{VERSION}"
SHA256 = (
    "c54e7d13520ecc989c63dc99d55de3065e2f343a91f43f053d16b5e62077c261",  # Linux, x86-64
    "e2a3e79e775515de4ad197e667f874070446ef9ac9cf2044bc9866bc4c72289e",  # Linux, Arm
    "4ecda27a308b2403aa13c9d04b270befab95edc556c24ed00b2f8a98bd7f6781",  # macOS, Arm
    "1f2a08052bb653659bcf1bedbbaf86b97f41dd46aa2763d596d7f27c5d89a689",  # macOS, x86-64
)


def install(prefix: Path, here: Machine, emit: Emit) -> None:
    if (sys.platform, platform.machine()) == ("linux", "x86_64") and not machine.has_avx2():
        raise Unavailable("It needs AVX2, which this CPU lacks.")
    emit(Notice("local", f"Installing {TITLE}, a build of llama.cpp's server, into {prefix}."))
    requirements = private_folder(prefix) / "requirements.txt"
    requirements.write_text(f"xllamacpp=={VERSION} " + " ".join(f"--hash=sha256:{digest}" for digest in SHA256))
    command = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input"]
    command += ["--no-deps", "--no-user", "--only-binary", ":all:", "--retries", "2", "--require-hashes"]
    command += ["--requirement", str(requirements), "--target", str(prefix)]
    if (done := machine.run(command)).returncode:
        detail = " ".join(done.stderr.rpartition("ERROR:")[2].split())[:200]
        raise Unavailable(f"pip could not install it ({detail}).")


def program(prefix: Path) -> Program:
    command = (*own_python.command(f"{__package__}.wheel_server"), str(prefix))
    return Program(command, str(prefix), inspect=False)
