import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec.structs import replace

from pith import CodingAgent, Effects, Output, Plugin, ToolError, UserMessage
from pith.events import Notice, State
from pith.host.shell.output import Capture, first_match, shorten
from pith.host.shell.process import Process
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
            await jobs.stop(found)
        elif action == "wait" or pattern:
            return await jobs.wait(found, pattern, max(timeout, 0))
        return jobs.report(found)


class SentToBackground(Exception):
    """The user would rather not wait. Whoever ran the command hands it to `Jobs.adopt`."""

    def __init__(self, process: Process) -> None:
        self.process = process


def foreground_wait(agent: CodingAgent) -> Callable[[Process], Awaitable[int]]:
    """For `Shell.run`: a wait that the user can end by sending the command to the background."""
    return agent.state(Jobs).wait_in_foreground if PLUGIN.name in agent.plugins else Process.wait


class Jobs:
    def __init__(self, agent: CodingAgent) -> None:
        self._agent = agent
        self.known: dict[int, Job] = {}
        self._exit_notes: dict[int, UserMessage] = {}  # queued for the model, by job
        self.foreground: list[asyncio.Future[None]] = []  # one for each command that is being waited for

    @property
    def running(self) -> list[Job]:
        return [job for job in self.known.values() if not job.ending]

    async def start(self, command: str, read_only: bool) -> Output:
        if len(self.running) >= MOST_RUNNING:
            raise ToolError(f"Not run: {MOST_RUNNING} jobs are running. Stop one first.\n{self.listing()}")
        shell, log = self._agent.workspace.shell, Log(self._agent)
        number = self._next_number()
        job = self._add(number, command, log, await shell.start(command, log.add, read_only=read_only))
        await job.wait(STARTUP_SECONDS)
        if job.ending:
            return self.report(job)
        details = {"running": True, "job": number}
        return Output(f"Started in the background. {_usage(job)}\n[{job.status}]", details=details)

    async def wait_in_foreground(self, process: Process) -> int:
        sent, ended = asyncio.get_running_loop().create_future(), asyncio.ensure_future(process.wait())
        self.foreground.append(sent)
        try:
            await asyncio.wait([sent, ended], return_when=asyncio.FIRST_COMPLETED)
            if ended.done():
                return ended.result()
            raise SentToBackground(process)
        finally:
            self.foreground.remove(sent)
            ended.cancel()

    def send_to_background(self) -> None:
        for sent in self.foreground:
            if not sent.done():
                sent.set_result(None)

    def adopt(self, command: str, process: Process, capture: Capture) -> Output:
        """Make a job of a running command. Its timeout no longer holds."""
        log = Log(self._agent)
        log.add(capture.hand_over())
        process.on_output = log.add
        job = self._add(self._next_number(), command, log, process)
        report = self.report(job, f"the user sent it to the background. {_usage(job)}")
        return replace(report, details=report.details | {"job": job.number})

    async def stop(self, job: Job) -> None:
        await job.stop()
        self._announce()

    def find(self, number: int | None) -> Job:
        if number is None and len(candidates := self.running or list(self.known.values())) == 1:
            return candidates[0]
        if number is None or number not in self.known:
            problem = "Give the job's id." if number is None else f"There is no job {number}."
            raise ToolError(f"{problem}\n{self.listing()}")
        return self.known[number]

    def title(self, job: Job) -> str:
        return " ".join(self._agent.filter(job.command).split())[:80]

    def listing(self) -> str:
        lines = [f"{job.status}: {self.title(job)}" for job in self.known.values()]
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
        details = {"running": not job.ending}
        return Output(f"{text or '(no new output)'}\n[{status}]", failed=bool(job.exit_code), details=details)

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
        if self.known:
            self._agent.emit(State("jobs", 0))

    def _next_number(self) -> int:
        number = max([0, *self.known, *self._agent.records("jobs.started", int)]) + 1
        self._agent.record("jobs.started", number)
        return number

    def _add(self, number: int, command: str, log: Log, process: Process) -> Job:
        job = self.known[number] = Job(number, command, log, process, self._report_exit)
        self._announce()
        return job

    def _announce(self) -> None:
        self._agent.emit(State("jobs", len(self.running)))

    def _report_exit(self, job: Job) -> None:
        self._announce()
        text = f"Background {job.status}: {self.title(job)}"
        self._agent.emit(Notice("jobs", text))
        self._agent.note(f"{text}\njob(id={job.number}) gives its last output.")
        self._exit_notes[job.number] = self._agent.notes[-1]


def _usage(job: Job) -> str:
    return f'job(id={job.number}) reads its output; add action="wait" and a pattern to wait, or action="stop".'
