"""Which model suits a machine, and how it is laid out. No hardware is needed."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith.core.model import ModelError
from pith.models.local import gguf, hub, library, machine, sizing, tuning
from pith.models.local.library import Source, parse
from pith.models.local.sizing import GIB, Machine, Shape
from support import hub as fake

BIG, MIDDLE, SMALL, SMOL, CHECK = library.catalogue()


def having(ram, video=0):
    return Machine(int(ram * GIB * 0.96), video * GIB)  # the kernel keeps some for itself


@pytest.mark.parametrize(
    ("ram", "video", "best"),
    [
        (4, 0, CHECK),
        (8, 0, SMALL),
        (16, 0, MIDDLE),
        (24, 0, MIDDLE),
        (32, 0, BIG),
        (32, 8, BIG),
        (16, 8, MIDDLE),
        (16, 24, BIG),
        (8, 8, MIDDLE),
    ],
)
def test_the_best_that_fits_is_proposed(ram, video, best):
    assert library.fitting(having(ram, video))[0] == best


def test_a_mac_is_planned_within_metals_working_set():
    mac = Machine(16 * GIB, gpu="metal")
    best = library.fitting(mac)[0]
    used = best.shape.weights + sizing.BUFFERS + sizing.window_in_ram(best.shape, mac) * best.shape.per_token
    assert best == MIDDLE and used < sizing.room(mac) < 10.7 * GIB
    assert library.fitting(Machine(32 * GIB, gpu="metal"))[0] == MIDDLE
    assert library.fitting(Machine(36 * GIB, gpu="metal"))[0] == BIG


def test_the_window_in_ram_is_the_largest_that_fits_up_to_a_limit():
    window = sizing.window_in_ram(SMOL.shape, here := having(6))
    spare = sizing.room(here) - SMOL.shape.weights - sizing.BUFFERS - window * SMOL.shape.per_token
    assert 0 <= spare < 1024 * SMOL.shape.per_token
    assert sizing.window_in_ram(SMALL.shape, having(64)) == 32_768
    assert sizing.window_in_ram(SMALL.shape, Machine(64 * GIB, free=GIB)) == 16_384
    assert sizing.window_in_ram(CHECK.shape, having(8)) == 8192


@given(st.sampled_from(library.catalogue()), st.integers(2, 256))
def test_a_window_never_overfills_memory(entry, ram):
    shape, here = entry.shape, having(ram)
    window = sizing.window_in_ram(shape, here)
    assert min(16_384, shape.window) <= window <= shape.window
    assert shape.weights + sizing.BUFFERS + window * shape.per_token <= sizing.room(here) or not sizing.fits(
        shape, here
    )


def test_flags_suit_the_build_the_machine_and_the_model(monkeypatch):
    def flags(shape=SMOL.shape, here=None, wish=None, known=("--fit-ctx", *tuning.SPECULATION[::2]), sees_gpu=True):
        chosen = tuning.flags(SimpleNamespace(flags=set(known), sees_gpu=sees_gpu), shape, here or having(16), wish)
        return dict(zip(chosen[::2], chosen[1::2], strict=True))

    monkeypatch.setattr(machine, "cores_are_limited", lambda: False)
    monkeypatch.delenv("LLAMA_ARG_THREADS", raising=False)
    assert flags()["--spec-type"] == "ngram-simple"
    assert flags(known=["--spec-type"]) == flags(MIDDLE.shape) == {"--ctx-size": "32768"}
    for here in (having(16, 8), Machine(16 * GIB, gpu="metal")):
        assert flags(MIDDLE.shape, here) == {"--fit-ctx": "16384"}
        assert flags(MIDDLE.shape, here, wish=20_000) == {"--ctx-size": "20000"}
        assert (
            flags(MIDDLE.shape, here, sees_gpu=False) == flags(MIDDLE.shape, here, known=[]) == {"--ctx-size": "32768"}
        )
    monkeypatch.setattr(machine, "cores_are_limited", lambda: True)
    assert flags()["--threads"] == str(machine.cores())
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")
    monkeypatch.setenv("LLAMA_ARG_SPEC_TYPE", "none")
    assert flags() == {"--ctx-size": "32768"}


def test_threads_are_the_physical_cores_that_may_be_used(work, monkeypatch):
    monkeypatch.setattr(machine.sys, "platform", "linux")
    monkeypatch.setattr(machine.os, "cpu_count", lambda: 8)
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    work.put({f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": f"{n % 4},{n % 4 + 4}" for n in range(8)})
    work.put({"sys/fs/cgroup/cpu.max": "max 100000"})
    assert (machine.cores(work.path), machine.cores_are_limited(work.path)) == (4, False)
    work.put({"sys/fs/cgroup/cpu.max": "250000 100000"})
    assert (machine.cores(work.path), machine.cores_are_limited(work.path)) == (2, True)


def test_gpus_and_container_limits_are_read(work, monkeypatch):
    monkeypatch.setattr(machine.sys, "platform", "linux")
    monkeypatch.setattr(machine, "output_of", lambda command: "")
    work.put({"sys/fs/cgroup/memory.max": str(GIB), "proc/meminfo": "MemAvailable:   1000 kB\n"})
    assert machine.detect(work.path) == Machine(GIB, free=1_024_000)
    card = "sys/class/drm/renderD128/device"
    work.put({f"{card}/vendor": "0x1002\n", f"{card}/mem_info_vram_total": f"{16 * GIB}\n"})
    assert machine.detect(work.path) == Machine(GIB, 16 * GIB, "vulkan", 1_024_000)
    monkeypatch.setattr(machine, "output_of", lambda command: "8192\n4096\n")
    assert machine.detect(work.path) == Machine(GIB, 12 * GIB, "cuda", 1_024_000)


def test_a_shape_is_read_from_a_gguf_file(work):
    attention = {"attention.head_count": 16, "attention.head_count_kv": 2, "embedding_length": 2048}
    hybrid = attention | {"attention.key_length": 256, "attention.value_length": 256, "full_attention_interval": 4}
    content = fake.gguf(hybrid | {"block_count": 40}, [("blk.0.ffn_up_exps.weight", 640), ("output", 64)])
    work.put({"a.gguf": content, "b.gguf": fake.gguf(attention | {"attention.head_count_kv": [0, 2, 0, 2]})})
    assert gguf.shape_of(work / "a.gguf") == Shape(len(content), BIG.shape.per_token, 8192, hybrid=True)
    assert gguf.shape_of(work / "b.gguf").per_token == 4 * 2 * 256
    assert not gguf.shape_of(work / "b.gguf").hybrid


def test_a_damaged_gguf_file_is_refused_plainly(work):
    whole = fake.gguf()
    for content in (b"<html>", b"GGUF" + b"\xff" * 99, *(whole[:at] for at in range(0, len(whole) - 64, 7))):
        work.put({"a.gguf": content})
        with pytest.raises(ModelError, match="damaged"):
            gguf.shape_of(work / "a.gguf")


@pytest.mark.parametrize(
    ("quant", "files"),
    [
        ("", ["m-Q4_K_M.gguf"]),
        ("UD-Q4_K_M", ["m-UD-Q4_K_M.gguf"]),
        ("F16", ["m-f16.gguf"]),
        ("BF16", ["BF16/m-BF16-00001-of-00002.gguf", "BF16/m-BF16-00002-of-00002.gguf"]),
    ],
)
def test_a_quant_picks_its_files(quant, files):
    names = ["README.md", "m-UD-Q4_K_M.gguf", "m-Q4_K_M.gguf", "m-f16.gguf", "mmproj-F16.gguf"]
    names += [f"BF16/m-BF16-0000{part}-of-00002.gguf" for part in (1, 2)]
    assert hub.pick(names, Source("a/b", quant)) == files
    with pytest.raises(ModelError, match="BF16, Q4_K_M, f16"):
        hub.pick(names, Source("a/b", "Q2_K"))


def test_names():
    assert parse("local:qwen3.5-9b") == parse("local:unsloth/Qwen3.5-9B-GGUF") == parse(MIDDLE.name)
    assert parse("local:https://huggingface.co/a/b:q8_0") == Source("a/b", "Q8_0")
    for wrong in ("local:../..", "local:a/b/c", "local:qwen", "local:a/b:../x"):
        with pytest.raises(ModelError, match="names no model"):
            parse(wrong)
