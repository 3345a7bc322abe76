"""Runs jobs in parallel, here or on a Ray cluster, and saves each row as it comes."""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

from msgspec.structs import replace
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pith.evals.attempt import attempt
from pith.evals.results import Results
from pith.evals.task import Artifacts, EvalError, Job, Row
from pith.host import installing
from pith.ui.lines import visible

RAY_RETRIES = 3  # after a worker or its node has died
Attempt = Callable[[Job, bool], Awaitable[tuple[Row, Artifacts]]]


async def run(jobs: Sequence[Job], results: Results, run_one: Attempt, slots: Sequence[str | None]) -> None:
    """`slots` holds a server's address once for each job that it may be given at a time."""
    finished = {key for key, row in results.rows.items() if row.result != "fault"}
    waiting = [job for job in reversed(jobs) if job.key not in finished]
    checked = {task for _, task, _ in finished}
    tally = Counter(results.rows[job.key].result for job in jobs if job.key in finished)
    console = Console(stderr=True)

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as progress:
        bar = progress.add_task("", total=len(jobs), completed=tally.total())

        async def work(server: str | None) -> None:
            while waiting:
                job = waiting.pop()
                here = replace(job, settings=job.settings | {"base_url": server}) if server else job
                row, journals = await run_one(here, job.task.id in checked)
                results.add(row, journals)
                tally[row.result] += 1
                if row.result != "fault":
                    checked.add(row.task)
                progress.update(bar, advance=1, description=f"{tally['pass']} passed, {tally['fail']} failed")
                line = visible(f"[{tally.total()}/{len(jobs)}] {row.result} {row.task} ({row.variant})")
                if row.result == "fault":
                    print(line, visible(row.detail.partition("\n")[0]), sep=": ", file=sys.stderr, flush=True)
                elif not console.is_terminal:
                    remark = ", false success" if row.false_success else ""
                    print(f"{line} {row.seconds:.0f} s{remark}", file=sys.stderr, flush=True)

        async with asyncio.TaskGroup() as group:
            for server in slots:
                group.create_task(work(server))


@contextmanager
def ray_cluster(address: str) -> Iterator[tuple[Attempt, int]]:
    """A way to run a job on a running cluster, and its core count. Its nodes need pith and the toolchains."""
    try:
        ray = import_module("ray")
    except ImportError:
        raise EvalError(f"--ray needs Ray. Add it with: {installing.extra('ray')}") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise EvalError(f"Cannot join a Ray cluster at {address}: {error}. Start one with `ray start`.") from None
    remote = ray.remote(num_cpus=1, max_retries=RAY_RETRIES, scheduling_strategy="SPREAD")(_attempt_on_node)

    async def attempt_remotely(job: Job, toolchain_checked: bool) -> tuple[Row, Artifacts]:
        try:
            done: tuple[Row, Artifacts] = await remote.remote(job)
        except ray.exceptions.RayError as error:
            return Row(*job.key, "fault", f"Ray: {error}"), {}
        return done

    with redirect_stdout(sys.stderr):  # Ray reports a dead node at any time, and the score must be last
        try:
            yield attempt_remotely, max(1, int(ray.cluster_resources().get("CPU", 1)))
        finally:
            ray.shutdown()


def _attempt_on_node(job: Job) -> tuple[Row, Artifacts]:
    return asyncio.run(attempt(job, toolchain_checked=False))  # toolchains differ from node to node
