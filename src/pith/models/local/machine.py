"""This machine: its memory, GPU and cores, and running programs and taking locks on it."""

import fcntl
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pith.host.folders import private_folder
from pith.models.local.sizing import GIB, Machine

_VULKAN_VENDORS = ("0x1002", "0x8086", "0x10de")  # AMD, Intel, and NVIDIA without its own driver
LEAST_OWN_VIDEO = 3 * GIB  # less is a slice of RAM that an integrated GPU has set aside


def detect(root: Path = Path("/")) -> Machine:
    ram = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if sys.platform == "darwin":
        return Machine(ram, gpu="metal" if platform.machine() == "arm64" else "")
    for limit in ("sys/fs/cgroup/memory.max", "sys/fs/cgroup/memory/memory.limit_in_bytes"):  # in a container
        ram = min(ram, _number(root / limit) or ram)
    available = re.search(r"MemAvailable:\s+(\d+) kB", _text(root / "proc/meminfo"))
    free = min(ram, int(available[1]) * 1024) if available else None

    listed = output_of(["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]).split("\n")
    if sizes := [line.strip() for line in listed if re.fullmatch(r"\d+|\[N/A\]", line.strip())]:  # N/A: shared with RAM
        return Machine(ram, sum(int(size) << 20 for size in sizes if size.isdigit()), "cuda", free)
    cards = [card for card in root.glob("sys/class/drm/renderD*/device") if _text(card / "vendor") in _VULKAN_VENDORS]
    video = sum(size for card in cards if (size := _number(card / "mem_info_vram_total")) >= LEAST_OWN_VIDEO)
    return Machine(ram, video, "vulkan" if cards else "", free)


def has_avx2(root: Path = Path("/")) -> bool:
    """Known only on Linux."""
    return bool(re.search(r"\bavx2\b", _text(root / "proc/cpuinfo")))


def cores(root: Path = Path("/")) -> int:
    """The physical cores that this process may use. More threads than that wait for each other."""
    if sys.platform == "darwin":
        return int(output_of(["sysctl", "-n", "hw.perflevel0.physicalcpu"]) or os.cpu_count() or 1)
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    physical = len({_text(root / siblings.format(cpu)) or cpu for cpu in os.sched_getaffinity(0)})
    return min(physical, _quota(root) or physical)


def cores_are_limited(root: Path = Path("/")) -> bool:
    """By an affinity mask or a container's quota, neither of which llama.cpp reads."""
    return sys.platform == "linux" and (bool(_quota(root)) or len(os.sched_getaffinity(0)) < (os.cpu_count() or 1))


def _quota(root: Path) -> int | None:
    limit = re.fullmatch(r"(\d+) (\d+)", _text(root / "sys/fs/cgroup/cpu.max"))
    return max(1, int(limit[1]) // int(limit[2])) if limit else None


def describe(machine: Machine) -> str:
    video = f" and {machine.video / GIB:.0f} GB of video memory" if machine.video else ""
    return f"{machine.ram / GIB:.0f} GB of RAM{video}"


def run(command: Sequence[str], timeout: float | None = None, **variables: str) -> subprocess.CompletedProcess[str]:
    """A program that is missing or too slow counts as one that failed."""
    try:
        return subprocess.run(
            command, env=os.environ | variables, input="", capture_output=True, errors="replace", timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def output_of(command: Sequence[str]) -> str:
    done = run(command, 30)
    return "" if done.returncode else done.stdout


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    with (private_folder(path.parent) / path.name).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _number(path: Path) -> int:
    return int(text) if (text := _text(path)).isdigit() else 0
