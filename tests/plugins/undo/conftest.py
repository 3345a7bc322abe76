import os
import stat

import pytest

from pith.ui.cli import main


@pytest.fixture
def pith(work, monkeypatch, capsys):
    """Runs `pith WORDS...` in this process. Gives the exit code and the output."""
    monkeypatch.chdir(work.path)
    return lambda *words: (main(list(words)), "".join(capsys.readouterr()))


@pytest.fixture
def picture(work):
    """Gives everything in the workspace, bar git's own folders: kinds, modes and bytes."""

    def take():
        found = {}
        for folder, folders, files in os.walk(work.path):
            folders[:] = [name for name in folders if name != ".git"]
            for name in folders + files:
                path = os.path.join(folder, name)
                mode = os.lstat(path).st_mode
                content = os.readlink(path) if stat.S_ISLNK(mode) else None
                if stat.S_ISREG(mode):
                    with open(path, "rb") as file:
                        content = file.read()
                found[os.path.relpath(path, work.path)] = oct(mode), content
        return found

    return take


@pytest.fixture
def slash():
    """Runs a slash command on a trial's agent."""
    import asyncio

    def run(trial, line):
        agent = trial.agent
        agent._runner = agent._runner or asyncio.Runner()
        return agent._runner.run(agent.run_command(line))

    return run
