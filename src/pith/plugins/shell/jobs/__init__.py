import asyncio
from typing import Literal

from pith import CodingAgent, Effects, Output, Plugin, ToolError, UserMessage
from pith.events import Notice
from pith.host.shell.output import first_match, shorten
from pith.plugins.shell.jobs.job import Job, Log

MOST_RUNNING = 16
STARTUP_SECONDS = 0.3  # long enough for a mistyped command to fail

PLUGIN = Plugin("jobs", "Background commands, and the `job` tool.", stage="tools", needs=["bash"], after=["finding"])


def setup(agent: CodingAgent) -> None:
    jobs = agent.state(Jobs, lambda: Jobs(agent))
    agent.on("session_start")(jobs.report_lost_jobs)
    agent.on("session_end", order="first")(
        jobs.close
    )  # before the shell ends them, which would be reported to the model

    @agent.tool(effects=lambda **_: Effects(read_only=True, alone=True))
    async def job(
        id: int | None = None,
        action: Literal["read", "wait", "stop"] = "read",
        pattern: str | None = None,
        timeout: float = 30,
    ) -> Output:
        """Read the new output of a job that bash started in the background, wait for it, or stop it.

        Args:
            id: leave out to list the jobs
            pattern: wait until the output holds this text or regular expression; without it, wait for the exit
            timeout: seconds to wait
        """
        if id is None and action == "read" and not pattern and len(jobs.known) != 1:
            return Output(jobs.listing())
        found = jobs.find(id)
        if action == "stop":
            await found.stop()
        elif action == "wait" or pattern:
            return await jobs.wait(found, pattern, max(timeout, 0))
        return jobs.report(found)


class Jobs:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self.known: dict[int, Job] = {}
        self._exit_notes: dict[int, UserMessage] = {}  # queued for the model, by job

    async def start(self, command: str, read_only: bool) -> Output:
        if sum(not job.ending for job in self.known.values()) >= MOST_RUNNING:
            raise ToolError(f"Not run: {MOST_RUNNING} jobs are running. Stop one first.\n{self.listing()}")
        shell, log = self._agent.workspace.shell, Log(self._agent)
        number = max([0, *self.known, *self._agent.records("jobs.started", int)]) + 1
        self._agent.record("jobs.started", number)
        process = await shell.start(command, log.add, read_only=read_only)
        job = self.known[number] = Job(number, command, log, process, self._report_exit)
        await job.wait(STARTUP_SECONDS)
        if job.ending:
            return self.report(job)
        how = f'job(id={number}) reads its output; add action="wait" and a pattern to wait, or action="stop".'
        return Output(f"Started in the background. {how}\n[{job.status}]")

    def find(self, number: int | None) -> Job:
        running = [job for job in self.known.values() if not job.ending]
        if number is None and len(candidates := running or list(self.known.values())) == 1:
            return candidates[0]
        if number is None or number not in self.known:
            problem = "Give the job's id." if number is None else f"There is no job {number}."
            raise ToolError(f"{problem}\n{self.listing()}")
        return self.known[number]

    def listing(self) -> str:
        lines = [f"{job.status}: {self._title(job)}" for job in self.known.values()]
        return "\n".join(lines) or "There are no jobs. Start one with bash(command, background=true)."

    async def wait(self, job: Job, pattern: str | None, seconds: float) -> Output:
        if await job.wait(seconds, pattern):
            return self.report(job, "the pattern appeared")
        if not pattern:
            return self.report(job, "" if job.ending else f"waited {seconds:g} s")
        remark = "the pattern did not appear" + ("" if job.ending else f" in {seconds:g} s")
        if first_match(pattern, job.log.earlier) is not None:
            remark += ", but it is in output that you read earlier"
        return self.report(job, remark)

    def report(self, job: Job, remark: str = "") -> Output:
        agent = self._agent
        if (note := self._exit_notes.pop(job.number, None)) in agent.notes:
            agent.notes.remove(note)
        text = shorten(job.log.take(ended=bool(job.ending)), agent.output_limit - 300, agent.workspace.folders.spill)
        status = f"{job.status}; {remark}" if remark else job.status
        return Output(f"{text or '(no new output)'}\n[{status}]", failed=bool(job.exit_code))

    def report_lost_jobs(self) -> None:
        """On resume, the model may still believe that its server is up."""
        started = self._agent.records("jobs.started", int)
        if started and started[-1] not in self._agent.records("jobs.lost", int):
            self._agent.record("jobs.lost", started[-1])
            status = (
                "may be running, but `job` cannot reach them" if self._agent.settings.keep_running else "have ended"
            )
            self._agent.note(f"The background jobs from before this session was resumed {status}.")

    async def close(self) -> None:
        if self._agent.settings.keep_running:
            for job in self.known.values():
                job.detach()
        else:
            await asyncio.gather(*(job.stop() for job in self.known.values()))

    def _report_exit(self, job: Job) -> None:
        text = f"Background {job.status}: {self._title(job)}"
        self._agent.emit(Notice("jobs", text))
        self._agent.note(f"{text}\njob(id={job.number}) gives its last output.")
        self._exit_notes[job.number] = self._agent.notes[-1]

    def _title(self, job: Job) -> str:
        return " ".join(self._agent.filter(job.command).split())[:80]
