"""/status: the session's set-up and figures, in one place."""

from pith import CodingAgent, __version__
from pith.agent import sessions
from pith.host import git, tokens
from pith.host.words import count
from pith.plugins.model.cost import SessionUsage, dollars
from pith.plugins.shell.jobs import Jobs


def status(agent: CodingAgent, _: str) -> str:
    settings, workspace, info = agent.settings, agent.workspace, agent.model.info
    used, spent = tokens.used(agent.context.request()), SessionUsage(agent).update().total
    turns = sum(record.kind == "user" for record in agent.journal.branch())
    sandbox = workspace.shell.sandbox
    jobs = len(agent.state(Jobs).running) if "jobs" in agent.plugins else 0
    rows = {
        "Version": __version__,
        "Session": f"{agent.journal.id}, {count(turns, 'turn')}",
        "Name": sessions.name_of(agent.journal),
        "Model": f"{info.name or 'the server'}, {settings.profile} profile, thinking {settings.think or 'auto'}",
        "Folder": f"{workspace.root} ({'trusted' if agent.trusted else 'not trusted'})",
        "Directory": workspace.directory,
        "Also in": ", ".join(map(str, workspace.boundary.added)),
        "Branch": _branch(agent),
        "Mode": settings.mode,
        "Sandbox": f"{sandbox.back_end}{'' if settings.network else ', no network'}" if sandbox else "none",
        "Context": f"{used:,} of {info.window:,} tokens ({used / info.window:.0%})",
        "Spent": f"{spent.input:,} tokens in, {spent.output:,} out; cost {dollars(spent.cost)}",
        "Jobs": f"{jobs} running" if jobs else "",
    }
    return "\n".join(f"{name:<9}  {value}" for name, value in rows.items() if value)


def _branch(agent: CodingAgent) -> str:
    try:
        return git.text(agent.workspace.root, "branch", "--show-current") or "none (a detached HEAD)"
    except git.GitError:
        return ""
