"""One build of llama.cpp's server, and what it can do."""

import re
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pith.models.local import machine

# vpmaddubsw on 256-bit registers, the AVX2 instruction at the heart of ggml's quantised dot products.
_AVX2_MULTIPLY = re.compile(
    b"\xc4[%b][%b]\x04" % (re.escape(bytes(range(0x02, 0x100, 0x20))), re.escape(bytes(range(0x05, 0x80, 0x08))))
)
LEAST_AVX2_MULTIPLIES = 50  # chance gives about 3 in 100 MB


@dataclass
class Program:
    command: tuple[str, ...]
    name: str  # for people
    inspect: bool = True  # false for a build that is known to be fast, or that the user chose

    @cached_property
    def flags(self) -> frozenset[str]:
        """They change between builds."""
        return frozenset(re.findall(r"--[a-z][a-z0-9-]*", machine.output_of([*self.command, "--help"])))

    @property
    def failure(self) -> str:
        """Why it does not run at all, such as a missing system library. Empty if it runs."""
        done = self._listing
        if not done.returncode:
            return ""
        lines = [line for line in done.stderr.splitlines() if line.strip() and not re.match(r"\s*\d+:", line)]
        return lines[-1].strip()[-200:] if lines else f"exit status {done.returncode}"

    @property
    def sees_gpu(self) -> bool:
        return bool(re.search(r"\([1-9]\d* MiB", self._listing.stdout))  # BLAS is listed too, with 0 MiB

    @cached_property
    def is_slow(self) -> bool:
        """Whether the CPU does the work, and has AVX2 that this build's machine code does not use."""
        if not self.inspect or not machine.has_avx2() or self.sees_gpu:
            return False
        loaded = [Path(path) for path in re.findall(r"calling init: (.+)", self._listing.stderr)]
        count = avx2_multiplies([Path(self.command[0]), *(path for path in loaded if "ggml" in path.name)])
        return count is not None and count < LEAST_AVX2_MULTIPLIES

    @cached_property
    def _listing(self) -> subprocess.CompletedProcess[str]:
        """LD_DEBUG has the system's loader name each library, including the kernels that are chosen at run time."""
        return machine.run([*self.command, "--list-devices"], 120, LD_DEBUG="libs")


def avx2_multiplies(files: Sequence[Path]) -> int | None:
    """None if ggml's CPU kernels are in none of the files, as with a launcher for a program elsewhere."""
    counts = []
    for file in files:
        with suppress(OSError):
            code = file.read_bytes()
            if code.startswith(b"\x7fELF") and b"ggml-cpu" in code:
                counts.append(len(_AVX2_MULTIPLY.findall(code)))
    return sum(counts) if counts else None


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
