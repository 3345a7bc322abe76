"""`pith eval`: run a suite, or compare two runs."""

import argparse
import asyncio
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from pith import __version__
from pith.agent import config, loader
from pith.agent.factory import profile_for
from pith.core.messages import Json
from pith.evals import baselines, drills, gaia, humanevalfix, other_agents, planted, polyglot, report, runner, summary
from pith.evals.attempt import KINDS, attempt
from pith.evals.results import VERSION, Header, Results, RunConfig
from pith.evals.task import EvalError, Job, Task, cache_folder
from pith.host.files import atomic
from pith.host.folders import Folders
from pith.models.connect import connect
from pith.ui.cli import add_model_flags, settings_from
from pith.ui.lines import progress

MECHANISMS = [one.name for one in loader.builtin() if "fit" in one.plugin.tags]
# From the user's config.toml, only which model it is: their hooks and other settings would skew the result.
FROM_CONFIG = ("model", "base_url", "api", "api_key", "context_window")


def main(argv: list[str]) -> int:
    try:
        return _compare(argv[1:]) if argv[:1] == ["compare"] else _run(_parser().parse_args(argv))
    except EvalError as error:
        print(f"pith eval: {error}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pith eval",
        usage="pith eval SUITE [options]\n       pith eval compare RUN RUN",
        description="Measure how often a model gets tasks done. After a kill, the same command resumes it.",
    )
    add = parser.add_argument
    add("suite", choices=("drills", "humanevalfix", "planted", "polyglot", "gaia"))
    add("--agent", default="pith", metavar="NAME|CMD", help=f"{', '.join(KINDS)}, or a command with {{task}} in it")
    add("--data", type=Path, metavar="DIR", help="your copy of the suite's data")
    add("--split", choices=drills.SPLITS, default="all", help="for drills, humanevalfix and planted")
    add("--protocol", choices=polyglot.PROTOCOLS, default="agentic", help="for polyglot")
    add("-k", "--only", action="append", metavar="TEXT", help="only tasks whose id contains this, such as python/")
    add("--limit", type=_count, metavar="N", help="only the first N of those tasks")
    add("--list", action="store_true", help="print the tasks' ids, and run nothing")
    add("--keep", action="store_true", help="save each task's workspace and diff beside its journal")
    add("--trials", type=_count, default=1, metavar="N", help="repeat each task")
    add("--ablate", nargs="?", const="each", metavar="NAMES", help="also with each mechanism off, or these, or `all`")
    add("--max-steps", metavar="N", help="for one try (default: 40)")
    add("--seconds", type=_count, default=900, metavar="N", help="for one try (default: 900)")
    add("-j", "--jobs", type=_count, metavar="N", help="tasks at once, for each server")
    add("--server", action="append", metavar="URL", help="repeat it to share the tasks among model servers")
    add("--ray", metavar="ADDRESS", help="run the tasks on this Ray cluster")
    add("--out", type=Path, metavar="DIR", help="where the results go")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="any setting")
    add_model_flags(parser)
    return parser


def _run(flags: argparse.Namespace) -> int:
    tasks, folders = _tasks(flags), Folders.find()
    if flags.list:
        print(*(task.id for task in tasks), sep="\n")
        return 0
    if flags.agent in ("bare", "retry"):
        baselines.require_support(flags.agent, tasks)
    own = config.read_toml(folders.config / "config.toml")
    gathered = config.gather(settings_from(flags), Path.cwd(), Path(os.devnull), False)
    gathered.require_features([one.name for one in loader.builtin()])
    given = {"max_steps": 40} | {key: own[key] for key in FROM_CONFIG if key in own} | gathered.given
    model, profile, at_once = "", "large", os.cpu_count() or 1
    other_on_server = flags.agent in other_agents.INSTALL and bool(flags.server or given.get("base_url"))
    if other_on_server and not flags.ray and not shutil.which(flags.agent):
        raise EvalError(f"{flags.agent} is not on the PATH. Install it: {other_agents.INSTALL[flags.agent]}")
    if flags.agent in other_agents.INSTALL and not other_on_server:
        _log(f"With no --base-url, {flags.agent} is run as a plain command and is not set up for a model.")
    if other_on_server or flags.agent in ("pith", "bare", "retry"):
        first = given | ({"base_url": flags.server[0]} if flags.server else {})
        info = connect(config.resolve(first), os.environ, folders, lambda event: _log(progress(event))).info
        model, at_once = info.name, info.slots or (1 if info.local else 4)
        profile = profile_for(given, info)
    elif flags.agent not in ("oracle", "null"):
        at_once = 1
    variants = _variants(flags, config.resolve(given, profile).features)

    protocol = {"polyglot": flags.protocol, "gaia": "validation"}.get(flags.suite, flags.split)
    public = {key: value for key, value in given.items() if key != "api_key"}
    plan = RunConfig(flags.suite, protocol, flags.agent, model, public, flags.seconds)
    header = Header(VERSION, plan, __version__, _hardware(), time.strftime("%Y-%m-%d %H:%M"))
    folder = (flags.out or _unfinished_or_new(folders.state / "evals", plan)).resolve()
    hidden = tuple(str(path.resolve()) for path in (folder, *_solution_folders(flags.data)))
    jobs = [
        Job(task, name, trial, flags.agent, _without(given, off), flags.seconds, hidden, flags.keep)
        for trial in range(1, flags.trials + 1)
        for task in tasks
        for name, off in variants.items()
    ]

    run_one: runner.Attempt = attempt
    slots = (flags.server or [None]) * (flags.jobs or at_once)
    with closing(Results.begin(folder, header)) as results, ExitStack() as stack:
        if flags.ray:
            run_one, cores = stack.enter_context(runner.ray_cluster(flags.ray))
            slots = slots if flags.jobs or model else [None] * cores
        asyncio.run(runner.run(jobs, results, run_one, slots))
    groups = results.by_variant()
    atomic.write(folder / "report.html", report.render(results.header, groups).encode())
    print(summary.as_text(summary.overview(groups)), f"Report: {folder / 'report.html'}", sep="\n")
    print(summary.last_line(groups["default"]))
    return 0 if any(row.result != "fault" for row in groups["default"]) else 1


def _compare(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="pith eval compare", description="Compare two runs.")
    parser.add_argument("runs", nargs=2, type=Path, metavar="RUN", help="a run's folder")
    runs = [Results.read(path) for path in parser.parse_args(argv).runs]
    first, second = (f"{run.header.plan.suite} ({run.header.plan.protocol})" for run in runs)
    if first != second:
        raise EvalError(f"These measure different things, and cannot be compared: {first} and {second}.")
    groups = {label: run.by_variant()["default"] for label, run in zip("AB", runs, strict=True)}
    for label, run in zip(groups, runs, strict=True):
        print(f"{label}: {run.header.plan.agent} {run.header.plan.model} ({run.folder})")
    print(summary.as_text(summary.overview(groups)), *summary.disagreements(groups), sep="\n")
    return 0


def _tasks(flags: argparse.Namespace) -> list[Task]:
    def wanted(name: str) -> bool:
        return not flags.only or any(text in name for text in flags.only)

    if flags.suite == "planted":
        _require_a_match(list(planted.bugs(flags.split)), wanted)  # before anything is downloaded
        tasks = planted.load(flags.data, flags.split, wanted)
    elif flags.suite == "drills":
        tasks = drills.load(flags.split)
    elif flags.suite == "humanevalfix":
        tasks = humanevalfix.load(flags.data, flags.split)
    elif not flags.data:
        raise EvalError(f"{flags.suite} is not shipped with pith. Name your copy with --data DIR.")
    else:
        tasks = polyglot.load(flags.data, flags.protocol) if flags.suite == "polyglot" else gaia.load(flags.data)
    _require_a_match([task.id for task in tasks], wanted)
    chosen = [task for task in tasks if wanted(task.id)]
    missing = {name for task in chosen for name in task.programs if not flags.ray and not shutil.which(name)}
    group_of = planted.package_of if flags.suite == "planted" else lambda name: name.split("/")[0]
    skipped = {group_of(task.id): needs for task in chosen if (needs := missing.intersection(task.programs))}
    for group, needs in skipped.items():
        _log(f"Skipping {group}: install {', '.join(sorted(needs))} to run it.")
    return [task for task in chosen if missing.isdisjoint(task.programs)][: flags.limit]


def _require_a_match(ids: list[str], wanted: Callable[[str], bool]) -> None:
    if not any(map(wanted, ids)):
        raise EvalError(f"No task matches -k. Their ids are like: {', '.join(ids[:3])}.")


def _without(given: Json, off: Json) -> Json:
    """A setting goes with the mechanism that enforces it, or pith would refuse to start."""
    enforced = {name for one in loader.builtin() if one.name in off for name in one.plugin.enforces}
    return config.merge({key: value for key, value in given.items() if key not in enforced}, {"features": off})


def _variants(flags: argparse.Namespace, features: dict[str, bool]) -> dict[str, Json]:
    """Each variant's name, and the features that it switches off."""
    if flags.ablate and flags.agent != "pith":
        raise EvalError("--ablate switches off pith's own mechanisms, so it cannot go with --agent.")
    each = [*(name for name in MECHANISMS if features.get(name, True)), "all"]
    variants: dict[str, Json] = {"default": {}}
    for name in each if flags.ablate == "each" else filter(None, (flags.ablate or "").split(",")):
        if name not in (*MECHANISMS, "all"):
            raise EvalError(f"There is no mechanism {name!r}. Choose from: {', '.join(MECHANISMS)}, all.")
        if not features.get(name, True):
            _log(f"{name} is off already, so both runs are the same. To measure it, add --set features.{name}=true.")
        variants[f"without-{name}"] = dict.fromkeys(MECHANISMS if name == "all" else [name], False)
    return variants


def _solution_folders(data: Path | None) -> list[Path]:
    history = drills.FOLDER.parents[3] / ".git"  # when pith runs from its checkout
    folders = [drills.FOLDER, planted.FOLDER, cache_folder("data"), history if history.is_dir() else None, data]
    return [folder for folder in folders if folder]


def _unfinished_or_new(parent: Path, plan: RunConfig) -> Path:
    for folder in sorted(parent.glob(f"{plan.suite}-*"), reverse=True):
        with suppress(EvalError):
            if not (folder / "report.html").exists() and Results.read(folder).header.plan == plan:
                _log(f"Resuming {folder}")
                return folder
    return parent / f"{plan.suite}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def _hardware() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB"


def _count(text: str) -> int:
    if not text.isdigit() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _log(line: str | None) -> None:
    if line:
        print(line, file=sys.stderr)
