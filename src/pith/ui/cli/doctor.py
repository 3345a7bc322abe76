"""`pith doctor`: checks each thing that a task needs, and says how to fix each problem."""

import argparse
import asyncio
import shutil
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pith.agent import config, loader
from pith.agent.coding_agent import CodingAgent
from pith.agent.create import first_model, make_factory
from pith.agent.factory import AgentFactory
from pith.agent.settings import Settings
from pith.core.events import CallFinished, Event, Notice, Outcome
from pith.core.hooks import Refusal
from pith.core.journal import Journal
from pith.core.messages import Json
from pith.core.model import ModelError, ModelInfo
from pith.core.tools import Action
from pith.host import installing
from pith.host.folders import Folders, private_folder
from pith.host.project_files import Trust
from pith.host.settings import SettingsError
from pith.host.workspace import Workspace
from pith.models import effort
from pith.models.probe import LEAST_USEFUL_WINDOW, LOCAL_WINDOW, summary
from pith.plugins.sandbox import backends as sandbox
from pith.ui.cli import add_model_flags, settings_from
from pith.ui.lines import visible

# What shapes a request or reads a reply. Nothing else is on, so that no hook or server of the user's is run.
_FOR_THE_CALL = (
    *("prompt", "secrets", "limits", "options", "sampling", "retry", "thinking_budget", "text_protocol", "repair"),
    *("arguments", "files", "bash", "finding", "boundary", "truncate", "gateway"),
)
_TASK = "Use the read tool on the file note.txt, and tell me what it says."
_LARGER_WINDOW = {
    "llama.cpp": f"Start llama-server with -c {LOCAL_WINDOW}, or choose a model that has such a window.",
    "ollama": f"Give --context-window {LOCAL_WINDOW} and no --api, or choose a model that has such a window.",
    "lmstudio": f"Load the model with a context length of {LOCAL_WINDOW}.",
    "vllm": f"Start vLLM with --max-model-len {LOCAL_WINDOW}.",
}


class Report:
    def __init__(self) -> None:
        self.failed = False

    def __call__(self, grade: Literal["ok", "warn", "FAIL"], subject: str, text: str) -> None:
        self.failed |= grade == "FAIL"
        print(visible(f"{grade:<5}{subject:<11}{text}"), flush=True)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="pith doctor", description="Check the set-up. It downloads nothing.")
    add_model_flags(parser)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    parser.add_argument("--trust", action="store_true", help="use this project's own settings")
    flags = parser.parse_args(arguments)
    report, folders = Report(), Folders.find()
    options = settings_from(flags)
    try:
        events: list[Event] = []
        workspace = Workspace(Path.cwd(), folders)
        factory = make_factory(options, workspace, flags.trust, events.append, None)
        settings = config.resolve(factory.given)
        _check_model(report, options, factory, workspace, events)
    except SettingsError as error:
        report("FAIL", "settings", str(error))
        settings = Settings()
    _check_machine(report, settings, folders)
    return int(report.failed)


def _check_model(report: Report, flags: Json, factory: AgentFactory, workspace: Workspace, events: list[Event]) -> None:
    given, folders = factory.given, factory.folders
    factory.given = _keeping_on(["plugins"], given) | {"fallback": [], "mode": "ask"}
    try:
        agent = factory.build(first_model(factory, flags, events.append, None), Journal(), workspace)
        agent.listen(events.append)
        found: CodingAgent | ModelError = factory.set_up(agent)
    except ModelError as error:
        found = error
    file = folders.config / "config.toml"
    report("ok", "settings", f"{file} is valid." if file.exists() else f"Defaults, as there is no {file}.")
    for notice in events:
        if isinstance(notice, Notice) and notice.level != "info":
            report("warn", notice.source, notice.text)
    if isinstance(found, ModelError):
        report("FAIL", "server", str(found))
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "note.txt").write_text("The kettle is on.\n")
        asyncio.run(_check_call(report, found, _trial_agent(found, given, Path(folder).resolve())))


def _keeping_on(names: Collection[str], given: Json) -> Json:
    """The settings with all other built-in plug-ins off, and without what would be an error for that reason."""
    off = [one.plugin for one in loader.builtin() if one.name not in names]
    owned = {entry.partition("=")[0] for plugin in off for entry in plugin.enforces}
    owned.update(key for plugin in off for key in getattr(plugin.settings, "__struct_fields__", ()))
    kept = {key: value for key, value in given.items() if key not in owned}
    kept["profiles"] = {name: _keeping_on(names, table) for name, table in given.get("profiles", {}).items()}
    return config.merge(kept, {"features": {plugin.name: False for plugin in off}})


def _trial_agent(found: CodingAgent, given: Json, root: Path) -> CodingAgent:
    """The user's model and settings, in a scratch folder, with no session on disk."""
    think = found.settings.think
    thinking = 4096 + (effort.tokens(think) if think and think != "off" else 0)
    room = 256 if found.model.info.thinking is False else thinking
    given = _keeping_on(_FOR_THE_CALL, given) | {"mode": "ask", "max_steps": 2, "retries": 1, "max_output": room}
    factory = AgentFactory(given, found.variables, found.workspace.folders, Trust(), loader.builtin())
    agent = factory.set_up(factory.build(found.bare_model, Journal(), Workspace(root, found.workspace.folders)))

    @agent.on("before_tool")
    def only_the_note(action: Action) -> Refusal | None:
        harmless = action.effects.read_only and action.effects.reads == (root / "note.txt",)
        return None if harmless else Refusal("Only read is allowed here, with the path note.txt.")

    return agent


async def _check_call(report: Report, found: CodingAgent, agent: CodingAgent) -> None:
    events: list[Event] = []
    agent.listen(events.append)
    started = time.monotonic()
    async with found, agent:
        outcome = await agent.run_async(_TASK)
    info = agent.model.info
    if outcome.status == "error" and not outcome.steps:
        report("FAIL", "server", outcome.reason)
        return
    report("ok", "server", f"{summary(info)} answers. The profile is {agent.settings.profile}.")
    _check_window(report, info, agent.settings)
    worked = any(isinstance(event, CallFinished) and event.result.status == "ok" for event in events)
    if worked and outcome.status != "error":
        report("ok", "tool call", f"The model read a file, in {time.monotonic() - started:.1f} s.")
    else:
        report("FAIL", "tool call", _why_no_call(outcome, info))


def _why_no_call(outcome: Outcome, info: ModelInfo) -> str:
    if outcome.status == "error":
        return outcome.reason
    said = f" It said: {' '.join(outcome.answer.split())[:80]!r}." if outcome.answer.strip() else ""
    advice = "Choose a model that was trained for tools, of 4B parameters or more; `pith local list` has some."
    if info.tools is not False and info.server == "vllm":
        advice = "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser."
    return f"The model was asked to read a file, and did not.{said} {advice}"


def _check_window(report: Report, info: ModelInfo, settings: Settings) -> None:
    if info.window < LEAST_USEFUL_WINDOW:
        advice = _LARGER_WINDOW.get(info.server, "Give the server a larger one, and name it with --context-window.")
        report("warn", "window", f"{info.window:,} tokens; real work needs {LEAST_USEFUL_WINDOW:,}. {advice}")
    elif not info.server and not settings.context_window:
        report("warn", "window", f"Taken to be {info.window:,} tokens. If that is wrong, give --context-window.")
    else:
        report("ok", "window", f"{info.window:,} tokens.")


def _check_machine(report: Report, settings: Settings, folders: Folders) -> None:
    try:
        tempfile.TemporaryFile(dir=private_folder(folders.state)).close()
        report("ok", "sessions", f"Kept in {folders.state}.")
    except OSError as error:
        report("FAIL", "sessions", f"Cannot write to {folders.state}: {error.strerror}. Fix that, or set PITH_HOME.")
    if git := shutil.which("git"):
        report("ok", "git", git)
    else:
        report("FAIL", "git", f"Not on PATH, and undo and worktrees need it. Run: {installing.package('git')}")
    if ripgrep := shutil.which("rg"):
        report("ok", "rg", ripgrep)
    else:
        advice = f"Run: {installing.package('ripgrep')}"
        report("warn", "rg", f"Not on PATH, so a large project is slower to search. {advice}")
    _check_sandbox(report, settings.sandbox)


def _check_sandbox(report: Report, wanted: str) -> None:
    back_end = sandbox.available(wanted)
    if wanted == "off":
        report("warn", "sandbox", 'Switched off, so commands run unconfined. Set sandbox = "auto".')
    elif back_end == "none" and wanted != "auto":
        report(
            "FAIL", "sandbox", f"{wanted} does not work here, so pith will not start. {sandbox.why_unavailable(wanted)}"
        )
    elif back_end == "none":
        report("warn", "sandbox", sandbox.no_sandbox_warning())
    elif back_end == "landlock":
        advice = (
            'Set sandbox = "auto".' if sandbox.available() == "bubblewrap" else sandbox.why_unavailable("bubblewrap")
        )
        report("warn", "sandbox", f"{sandbox.LANDLOCK_LIMIT} {advice}")
    else:
        report("ok", "sandbox", back_end)
