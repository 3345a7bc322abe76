"""One job, from a fresh workspace to a graded row."""

import re
import shutil
import time
from collections.abc import Mapping
from contextlib import aclosing

from msgspec.structs import replace

from pith.evals import gaia
from pith.evals.baselines import Bare, Retry
from pith.evals.other_agents import Aider, Pi
from pith.evals.solvers import Command, InfrastructureError, Oracle, Pith, Solver
from pith.evals.task import Artifacts, Job, Row, cache_folder
from pith.evals.workspace import TaskWorkspace, new_workspace

KINDS: dict[str, type[Solver]] = {
    "pith": Pith,
    "oracle": Oracle,
    "null": Solver,
    "bare": Bare,
    "retry": Retry,
    "aider": Aider,
    "pi": Pi,
}
PREPARE_SECONDS = 900
TRY_AGAIN = "The tests failed:\n\n{output}\n\nThe tests are right; do not change them. Fix the code."


async def attempt(job: Job, toolchain_checked: bool) -> tuple[Row, Artifacts]:
    """`toolchain_checked` says that this task has been seen to pass, or its reference to, on this toolchain."""
    row = Row(*job.key, "fault")
    if missing := [program for program in job.task.programs if not shutil.which(program)]:
        return replace(row, detail=f"Not installed: {', '.join(missing)}."), {}
    with new_workspace(job) as workspace:
        solver, began = KINDS.get(job.agent, Command)(workspace), time.monotonic()
        try:
            async with aclosing(solver):
                row = await _try(workspace, solver, row)
            if row.result == "fail" and job.task.check and job.agent != "oracle" and not toolchain_checked:
                await _check_toolchain(job, row)
        except InfrastructureError as fault:
            row = replace(row, result="fault", detail=str(fault))
        except Exception as error:  # one task's crash must not end the whole run
            row = replace(row, result="fault", detail=f"{type(error).__name__}: {error}")
        kept = [*workspace.home.glob("sessions/**/*.jsonl"), *workspace.home.glob("output.log")]
        kept += [path for path in workspace.other_agent_home.glob("sessions/*.jsonl") if not path.is_symlink()]
        journals = {path.name: path.read_bytes() for path in kept if path.stat().st_size}
        if job.keep_workspace:
            journals |= workspace.snapshot()
    row = replace(row, steps=solver.steps, usage=solver.usage, fired=dict(solver.fired))
    return replace(row, seconds=row.seconds or time.monotonic() - began, settings=solver.settings), journals


async def _try(workspace: TaskWorkspace, solver: Solver, row: Row) -> Row:
    task, prompt, spent = workspace.job.task, workspace.job.task.prompt, 0.0
    await _prepare(workspace)
    for number in range(1, task.tries + 1):
        began = time.monotonic()
        answer = await solver.solve(prompt, workspace.job.seconds)
        spent += (took := time.monotonic() - began)
        if took >= workspace.job.seconds:
            await solver.wait_for_the_server()
        passed, output = await _grade(workspace, answer, task.tests)
        row = replace(row, result="pass" if passed else "fail", tries=number, seconds=round(spent, 3))
        if passed or not solver.can_retry:
            break
        prompt = TRY_AGAIN.format(output=output[-6000:])
    row = replace(row, claimed=solver.claimed)
    if passed:
        return replace(row, fix_seconds=row.seconds)
    false_success = solver.claimed and await _visible_tests_fail(workspace)
    return replace(row, detail=f"{solver.stop_reason}\n{output[-1500:]}".strip(), false_success=false_success)


async def _visible_tests_fail(failed: TaskWorkspace) -> bool:
    """Whether the agent could have seen the failure. A test that was withheld from it does not count."""
    task = failed.job.task
    if not task.test_command:
        return False
    if task.tests.items() <= task.files.items():
        return True
    passed, _ = await _grade(failed, "", {})
    return not passed


async def _grade(worked: TaskWorkspace, answer: str, tests: Mapping[str, bytes]) -> tuple[bool, str]:
    """In a folder that the agent never had, on the task's own files and tests."""
    task = worked.job.task
    if task.expected is not None and not gaia.is_right(gaia.final_answer(answer), task.expected):
        return False, f"Answered: {answer[-300:]}"
    if not task.check:
        return True, ""
    with new_workspace(worked.job) as clean:
        await _prepare(clean)
        worked.copy_work_to(clean)
        clean.write(tests)
        code, output = await clean.run(task.check, task.check_seconds, network=False)
    if code is None:
        return False, f"{output}\nThe tests timed out."
    return code == 0 and bool(re.search(task.success_pattern, output, re.MULTILINE)), output


async def _prepare(workspace: TaskWorkspace) -> None:
    workspace.write_task_files()
    if command := workspace.job.task.prepare:  # the only command that may write to the shared tools
        code, output = await workspace.run(command, PREPARE_SECONDS, add_dirs=[str(cache_folder("tools"))])
        if code != 0:
            raise InfrastructureError(f"Cannot get the task's dependencies: {output.strip()[-500:]}")


async def _check_toolchain(job: Job, failed: Row) -> None:
    """A failure is the agent's only where the reference solution passes."""
    with new_workspace(replace(job, agent="oracle")) as workspace:
        async with aclosing(Oracle(workspace)) as oracle:
            row = await _try(workspace, oracle, failed)
    if row.result != "pass":
        raise InfrastructureError(f"The reference solution fails here too:\n{row.detail}")
