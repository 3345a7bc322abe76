"""`/jobs`: the user's view of the background commands."""

import asyncio

from pith import CodingAgent, CommandError, Plugin
from pith.plugins.shell.jobs import Jobs
from pith.plugins.shell.jobs.job import Job

PLUGIN = Plugin("jobs_command", "`/jobs`.", stage="extensions", needs=["jobs"], after=["commands"])
USAGE = "/jobs N shows a job's output, and /jobs stop N or /jobs stop all ends it."
LINES_SHOWN = 60


def setup(agent: CodingAgent) -> None:
    jobs = agent.state(Jobs)

    def describe(job: Job) -> str:
        return f"{job.status}: {jobs.title(job)}"

    def find(number: str) -> Job:
        if not (job := jobs.known.get(int(number))):
            raise CommandError(f"There is no job {number}. /jobs lists them.")
        return job

    def read(job: Job) -> str:
        lines = job.log.recent(ended=bool(job.ending)).split("\n")
        cut = f" (its last {LINES_SHOWN} lines)" if len(lines) > LINES_SHOWN else ""
        return f"{describe(job)}{cut}\n" + ("\n".join(lines[-LINES_SHOWN:]) or "(no output)")

    async def stop(chosen: list[Job]) -> str:
        running = [job for job in chosen if not job.ending]
        await asyncio.gather(*map(jobs.stop, running))
        for job in running:
            agent.note(f"The user stopped background job {job.number}: {jobs.title(job)}")
        return "\n".join(map(describe, chosen)) or "No job is running."

    @agent.command("/jobs", fallback=True)
    async def command(words: str) -> str:
        """List background commands, read one, or end one: /jobs [N | stop N | stop all]"""
        match words.split():
            case []:
                return "\n".join([*map(describe, jobs.known.values()), USAGE]) if jobs.known else "There are no jobs."
            case [number] if number.isdecimal():
                return read(find(number))
            case ["stop" | "kill", number] if number.isdecimal():
                return await stop([find(number)])
            case ["stop" | "kill", "all"]:
                return await stop(jobs.running)
        raise CommandError(USAGE)
