"""The library, used as a program outside pith would use it."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal, TypedDict

import pydantic
import pytest

import pith
from pith.testing import ScriptedModel, call


@dataclass
class Verdict:
    ok: bool
    notes: list[str]


@dataclass
class Tree:
    branches: list["Tree"]


class Counted(TypedDict):
    count: int


class Checked(pydantic.BaseModel):
    count: int = pydantic.Field(gt=0)


@pytest.mark.parametrize(
    ("shape", "said", "value"),
    [
        (Verdict, 'Here:\n```json\n{"ok": true, "notes": ["a"]}\n```', Verdict(True, ["a"])),
        (Tree, '{"branches": [{"branches": []}]}', Tree([Tree([])])),
        (Counted, '{"count": 3}', {"count": 3}),
        (Checked, '{"count": 3}', Checked(count=3)),
        (list[int], "[1, 2]", [1, 2]),
        (Literal["yes", "no"], '"no"', "no"),
        (bool, "false", False),
    ],
)
def test_a_typed_answer_is_decoded_after_a_wrong_one_is_sent_back(trial, shape, said, value):
    t = trial(call("glob", pattern="*"), '{"count": "many"}', said, "plain words")
    outcome = t.agent.run("Judge.", answer=shape)
    assert (outcome.status, outcome.value, outcome.steps) == ("done", value, 3)
    assert "JSON Schema" in t.news(0)
    assert "cannot be used" in t.news(2)
    assert t.agent.run("Now talk.").answer == "plain words"


def test_an_answer_that_never_fits_stops_the_turn(trial):
    t = trial("one", "two", '{"ok": 1}')
    t.model.info.local = True
    outcome = t.agent.run("Judge.", answer=Verdict)
    assert (outcome.status, outcome.value) == ("stopped", None)
    assert "$.ok" in outcome.reason
    assert [bool(request.schema) for request in t.model.requests] == [False, True, True]


@pytest.mark.full
def test_a_real_small_model_is_held_to_the_type(llama, work):
    with pith.create_agent("smol", base_url=llama, root=work.path, tools=[], max_output=40, max_steps=6) as agent:
        outcome = agent.run("Is the sky blue?", answer=Literal["yes", "no"])
    assert outcome.value in ("yes", "no"), outcome


def test_a_restricted_agent_has_no_other_way_to_a_tool(trial, work):
    t = trial(tools=["read", "agent", "gerp"], profile="small")
    t.agent.tool(lambda: "mine", name="own")
    touch = {"command": "touch made"}
    steps = call("bash", **touch), call("more", tool="bash", arguments=touch)
    t.run(*steps, call("own"), call("agent", task="Make it."), *steps, "could not")
    assert {spec.name for spec in t.model.requests[0].tools} == {"read", "agent", "own"}
    assert [result.status for result in t.results] == ["error", "error", "ok", "ok"]
    assert not work.files()
    assert "gerp" in t.notices("toolset")[0]


def test_several_agents_share_one_process_and_nothing_else(tmp_path, capfd):
    def make(name):
        (tmp_path / name / "sub").mkdir(parents=True)
        model = ScriptedModel(call("bash", command=f"cd sub; export WHO={name}"), call("bash", command="echo $WHO > f"))
        model.steps.append(name)
        return pith.create_agent(model, root=tmp_path / name, yes=True)

    def in_a_thread(name):
        with make(name) as agent:
            return agent.run("Go.").answer

    async def in_a_task(name):
        async with make(name) as agent:
            return [event async for event in agent.stream("Go.")][-1].outcome.answer

    async def both():
        return await asyncio.gather(in_a_task("c"), in_a_task("d"))

    before = os.getcwd(), dict(os.environ)
    with ThreadPoolExecutor() as pool:
        assert [*pool.map(in_a_thread, "ab"), *asyncio.run(both())] == list("abcd")
    assert [(tmp_path / name / "sub/f").read_text().strip() for name in "abcd"] == list("abcd")
    assert (os.getcwd(), dict(os.environ)) == before
    assert capfd.readouterr() == ("", "")


def test_consent_goes_to_a_callback_which_may_be_async(trial, work):
    async def decide(question):
        return pith.Answer("yes") if question.call.arguments["path"] == "a" else pith.Answer(text="Only a.")

    t = trial(yes=False, on_question=decide)
    outcome = t.run(call("write", path="a", content=""), call("write", path="b", content=""))
    assert (outcome.status, set(work.files())) == ("refused", {"a"})
    assert "Only a." in t.results[1].text


def test_stream_json_carries_the_librarys_events(cli, trial):
    steps = (call("glob", pattern="*"),)
    header, *lines = map(
        json.loads, cli.run(*steps, flags=["--output=stream-json", "--profile=large"]).stdout.splitlines()
    )
    t = trial()
    t.run(*steps)
    kinds = [type(event).__struct_config__.tag for event in t.events]
    assert header == {"type": "stream", "version": 1}
    assert [line["type"] for line in lines if line["type"] not in ("state", "notice")] == [
        kind for kind in kinds if kind not in ("state", "notice")
    ]


@pytest.mark.full
def test_a_type_checker_sees_the_answers_type(work):
    program = "import pith\nreveal_type(pith.create_agent().run('Count.', answer=list[int]).value)\n"
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", os.devnull, "-c", program]
    printed = subprocess.run(command, cwd=work.path, capture_output=True, text=True).stdout.replace("builtins.", "")
    assert 'Revealed type is "list[int] | None"' in printed
    assert "Success" in printed
