"""Each wire format against each real server that offers it, with SmolLM2-135M."""

import asyncio
import json
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from msgspec.structs import replace

from pith.agent.settings import Settings
from pith.core.events import State, TextDelta
from pith.core.messages import Call, Reply, Result, UserMessage
from pith.core.model import ModelError, Request, ToolSpec
from pith.host.folders import Folders
from pith.models.connect import connect
from support import real
from support.harness import need

pytestmark = pytest.mark.xdist_group("real-servers")
GREEDY = {"temperature": 0}
QUESTION = (UserMessage("What is the capital of France?"),)
PAIRS = [("llama", "chat"), ("llama", "responses"), ("llama", "anthropic")]
PAIRS += [("ollama", "ollama")]
# In these formats Ollama cannot be held to one thread, and it crawls beside other tests.
SLOW = [pytest.param("ollama", api, marks=pytest.mark.full) for api in ("chat", "responses", "anthropic")]


@pytest.fixture
def ask(request):
    def run(server, api, asked, name="smol", **settings):
        url = request.getfixturevalue(server)
        model = connect(Settings(model=name, base_url=url, api=api, **settings), os.environ, Folders.find())

        if model.format == "ollama":
            asked = replace(asked, sampling=asked.sampling | {"num_thread": 1})

        async def listen():
            try:
                return [item async for item in model.stream(asked)]
            finally:
                await model.aclose()

        return model.info, asyncio.run(listen())

    return run


@pytest.mark.parametrize(("server", "api"), [*PAIRS, *SLOW, pytest.param("llama", "litellm", marks=pytest.mark.full)])
def test_a_history_with_calls_is_taken_and_the_answer_streams(ask, server, api):
    need(api != "litellm" or find_spec("litellm"), "LiteLLM: run scripts/parts/litellm")
    looked = Reply("", "Look first.", (Call("abc123def", "glob", {"pattern": "*"}),))
    history = (UserMessage("Look around."), looked, Result("abc123def", "glob", "a.py"), Reply("I did."), *QUESTION)
    name = "openai/smol" if api == "litellm" else "smol"
    _, (*events, reply) = ask(server, api, Request("Be brief.", (), history, "off", 16, GREEDY), name)
    assert "Paris" in reply.text
    assert "".join(event.text for event in events if isinstance(event, TextDelta)) == reply.text
    assert reply.usage.input > 20 and 0 < reply.usage.output <= 16


@pytest.mark.parametrize(("server", "api"), [*PAIRS[:2], PAIRS[3], *SLOW[:2]])
def test_a_schema_holds(ask, server, api):
    schema = {
        "type": "object",
        "properties": {"x": {"enum": ["qzj"]}},
        "required": ["x"],
        "additionalProperties": False,
    }
    _, items = ask(server, api, Request("", (), QUESTION, max_output=24, sampling=GREEDY, schema=schema))
    assert json.loads(items[-1].text) == {"x": "qzj"}


@pytest.mark.parametrize(("server", "api"), PAIRS)
def test_overflow_is_an_error_with_the_real_window(ask, server, api):
    with pytest.raises(ModelError) as caught:
        ask(server, api, Request("", (), (UserMessage("word " * 9000),), max_output=1))
    assert (caught.value.fault, caught.value.window) == ("overflow", 8192)


@pytest.mark.parametrize(("server", "kind"), [("llama", "llama.cpp"), ("ollama", "ollama")])
def test_the_server_is_recognised(ask, server, kind):
    info, items = ask(server, None, Request("", (), QUESTION, max_output=1), name=None)
    assert (info.server, info.window, info.parameters) == (kind, 8192, 134_515_008)
    assert (info.tools, info.vision, info.thinking, info.slots) == (False, False, False, 1)
    assert items[-1].stop == "length"
    if server == "llama":
        progress = [item.value for item in items if isinstance(item, State)]
        assert progress[-1]["processed"] == progress[-1]["total"] == items[-1].usage.input


@pytest.fixture(scope="module")
def llama_with_tools():
    """The same model under a template that has tools, so that the server's parsers run."""
    with real.llama_server("--chat-template-file", Path(__file__).with_name("tools.jinja")) as url:
        yield url


@pytest.mark.parametrize(
    ("api", "must_call"), [("chat", "required"), ("responses", "required"), ("anthropic", {"type": "any"})]
)
def test_a_real_call_makes_the_round_trip(ask, api, must_call):
    city = {"type": "object", "properties": {"city": {"enum": ["Paris"]}}, "required": ["city"]}
    tools = (ToolSpec("weather", "The weather in a city.", city),)
    history = []
    for number in range(2):  # examples, since this model was never taught tools
        example = Call(f"example0{number}", "weather", {"city": "Paris"})
        history += [UserMessage("Weather?"), Reply(calls=(example,)), Result(example.id, "weather", "Rain.")]
    history.append(Reply(calls=(example := Call("example02", "weather", {"city": "Paris"}),)))
    history.append(Result(example.id, "weather", "Ask again."))
    forced = GREEDY | {"tool_choice": must_call}
    info, (*_, reply) = ask("llama_with_tools", api, Request("", tools, tuple(history), "off", 80, forced))
    assert info.tools and (reply.calls[0].name, reply.calls[0].arguments) == ("weather", {"city": "Paris"})

    history += [reply, *(Result(call.id, "weather", "Sun.") for call in reply.calls)]
    _, (*_, answer) = ask("llama_with_tools", api, Request("", tools, tuple(history), "off", 1, GREEDY))
    assert answer.usage.input > reply.usage.input
