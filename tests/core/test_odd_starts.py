import asyncio

import pytest

from pith.core.agent import Agent
from pith.testing import ScriptedModel
from pith.ui import cli


def test_an_interrupted_start_still_gives_the_next_turn_its_prompt_and_the_hooks_that_it_missed():
    agent = Agent(model := ScriptedModel("done", "done"))

    @agent.on("session_start")
    async def interrupted():
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    agent.on("session_start")(lambda: agent.instructions.append("Be brief."))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(agent.run_async("one"))
    asyncio.run(agent.run_async("two"))
    asyncio.run(agent.run_async("three"))
    assert model.requests[0].system == "Be brief." and agent.instructions == ["Be brief."]


def test_a_deleted_working_directory_is_named(work, monkeypatch, capsys):
    monkeypatch.chdir(work.path)
    work.path.rmdir()
    assert cli.main(["-p", "task"]) == 1
    assert "current folder" in capsys.readouterr().err
