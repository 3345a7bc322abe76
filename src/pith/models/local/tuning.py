"""The flags that fit llama-server to a machine and a model. benchmarks/local_server.py measures them."""

import os

from pith.models.local import machine, sizing
from pith.models.local.program import Program
from pith.models.local.sizing import Machine, Shape

# After 12 tokens that occurred before, guess the 31 that followed. Fewer also match prose that quotes code.
# With the token just sampled the batch is 32, and the CPU kernels are fastest on a multiple of 16.
SPECULATION = ("--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "12", "--spec-ngram-simple-size-m", "31")


def flags(program: Program, shape: Shape, here: Machine, requested: int | None) -> tuple[str, ...]:
    """The user's LLAMA_ARG_THREADS and LLAMA_ARG_SPEC_TYPE hold, since a flag would override them."""
    chosen: list[str] = []
    if not requested and here.has_strong_gpu and program.sees_gpu and "--fit-ctx" in program.flags:
        chosen += ["--fit-ctx", str(min(shape.window, sizing.LEAST_WINDOW))]  # --fit acts only on what is not given
    else:
        chosen += ["--ctx-size", str(requested or sizing.window_in_ram(shape, here))]
    if machine.cores_are_limited() and "LLAMA_ARG_THREADS" not in os.environ:
        chosen += ["--threads", str(machine.cores())]
    # An interrupt takes effect between batches, and the usual 2,048 tokens take a CPU over a minute.
    if not here.has_strong_gpu and "--batch-size" in program.flags and "LLAMA_ARG_BATCH" not in os.environ:
        chosen += ["--batch-size", "512"]
    # A hybrid model's state must be copied before each guess, and computed again after a wrong one.
    if not shape.hybrid and program.flags.issuperset(SPECULATION[::2]) and "LLAMA_ARG_SPEC_TYPE" not in os.environ:
        chosen += SPECULATION
    return tuple(chosen)
