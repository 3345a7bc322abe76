"""Spreads jobs over a Ray cluster that is already running. Its nodes need pith and the toolchains."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

from pith.evals.attempt import attempt
from pith.evals.runner import Attempt
from pith.evals.task import EvalError, Job, Journals, Row
from pith.host import installing

RETRIES = 3  # after a worker or its node has died


@contextmanager
def joined(address: str) -> Iterator[tuple[Attempt, int]]:
    """A way to run a job there, and how many it can run at once."""
    try:
        ray = import_module("ray")
    except ImportError:
        raise EvalError(f"--ray needs Ray. Add it with: {installing.extra('ray')}") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise EvalError(f"Cannot join a Ray cluster at {address}: {error}. Start one with `ray start`.") from None
    remote = ray.remote(num_cpus=1, max_retries=RETRIES, scheduling_strategy="SPREAD")(_attempt_here)

    async def attempt_there(job: Job, known_sound: bool) -> tuple[Row, Journals]:
        try:
            done: tuple[Row, Journals] = await remote.remote(job)
        except ray.exceptions.RayError as error:
            return Row(*job.key, "fault", f"Ray: {error}"), {}
        return done

    with redirect_stdout(sys.stderr):  # Ray prints news of a dead node whenever it comes, and the score must be last
        try:
            yield attempt_there, max(1, int(ray.cluster_resources().get("CPU", 1)))
        finally:
            ray.shutdown()


def _attempt_here(job: Job) -> tuple[Row, Journals]:
    return asyncio.run(attempt(job, known_sound=False))  # toolchains differ from node to node
