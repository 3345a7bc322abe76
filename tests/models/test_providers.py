"""Hosted providers, each moved to a scripted server. Nothing here leaves the machine."""

import json

import pytest
from msgspec.structs import replace

from pith import events
from pith.core.messages import UserMessage
from pith.core.model import ModelError
from pith.host.files import images
from pith.models import providers
from pith.testing import call
from support import formats, lookalikes
from support.pictures import png
from support.server import Raw, chunk, document, failure

KEY = "made-up-key-0123456789"
LOOK = call("glob", pattern="*")


@pytest.fixture
def claude(server):
    """`claude(*thinking_types)` makes the server Anthropic's, with a model that has those."""

    def make(*kinds):
        types = {kind: {"supported": kind in kinds} for kind in ("adaptive", "enabled", "disabled", "between_tools")}
        able = {"thinking": {"supported": True, "types": types}, "effort": {"supported": "adaptive" in kinds}}
        facts = {"max_input_tokens": 500_000, "max_tokens": 20_000, "capabilities": able}
        server.routes["/v1/models/claude-sonnet-5-5"] = lambda _: document(facts)
        return peer

    peer = formats.Anthropic(server)
    yield make
    assert not peer.faults


def calling(call_id="c1", **fields):
    return {"id": call_id, "function": {"name": "glob", "arguments": '{"pattern": "*"}'}} | fields


def said(server, request=-1):
    return [message for message in server.requests[request]["messages"] if message["role"] == "assistant"]


@pytest.mark.parametrize("provider", [p for p in providers.HOSTED if not p.address_variable], ids=lambda p: p.name)
def test_a_key_alone_is_enough_and_goes_only_to_its_provider(trial, monkeypatch, provider):
    monkeypatch.setenv(provider.key_variables[-1], KEY)
    found = trial(model=None)
    assert found.notices("models") == [f"Using {provider.default_model} on {provider.name}."]
    assert found.agent.settings.profile == "large"
    for other in providers.HOSTED:
        monkeypatch.setenv(other.key_variables[0], KEY if other is provider else "another-key")
    model = trial(model=f"{provider.name}/some/model").agent.bare_model
    assert (model.info.name, model.format, model.endpoint.url) == ("some/model", provider.api, provider.url)
    assert KEY in str(model.endpoint.headers) and "another" not in str(model.endpoint.headers)


def test_azure_needs_the_address_of_a_resource(trial, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT", raising=False)
    with pytest.raises(ModelError, match="Set AZURE_OPENAI_ENDPOINT"):
        trial(model="azure/mine")
    given = trial(model="azure/mine", base_url="https://acme.openai.azure.com/").agent.bare_model
    assert (given.endpoint.url, given.info.name) == ("https://acme.openai.azure.com/openai/v1", "mine")
    peer = formats.Responses(server)
    server.routes["/openai/v1/responses"] = server.routes.pop(peer.path)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.origin}/")
    assert trial(model="azure/mine").agent.run("Hello").answer == "done"
    assert (peer.requests[0]["model"], server.headers[-1]["Authorization"]) == ("mine", f"Bearer {KEY}")


def test_an_unknown_provider_gets_the_list_and_the_way_in(cli):
    done = cli("-p", "Hello", "-m", "bedrock/some-model")
    assert done.returncode == 1
    for words in ("no provider 'bedrock'", "anthropic, openai", "groq", "--base-url", "litellm/bedrock/some-model"):
        assert words in done.stderr


@pytest.mark.parametrize("name", ["cerebras/Qwen3-Coder-REAP-25B", "acme/coder"])
def test_a_name_that_a_server_serves_is_no_providers(trial, server, monkeypatch, name):
    monkeypatch.setenv("CEREBRAS_API_KEY", KEY)
    info = trial(model=name, discovery_ports=[lookalikes.vllm(server, name).server_port]).agent.model.info
    assert (info.name, info.server) == (name, "vllm")


@pytest.mark.parametrize(
    ("name", "profile", "local"),
    [
        ("claude-sonnet-5-5", "large", False),
        ("us.anthropic.claude-opus-5-5-v1:0", "large", False),
        ("openai/gpt-6.2-sol", "large", False),
        ("deepseek-v4-pro", "large", False),
        ("openai/gpt-oss-120b", "large", True),
        ("openai/gpt-oss-20b", "small", True),
        ("someone/claude-distill-7b", "small", True),
        ("scripted", "small", True),
    ],
)
def test_a_hosted_model_behind_a_gateway_on_this_machine_is_large(trial, server, name, profile, local):
    agent = trial(model=name, base_url=server.url).agent
    assert (agent.settings.profile, agent.model.info.local) == (profile, local)
    assert agent.model.info.window == (32_768 if local else 128_000)


def test_mistral_gets_one_cache_key_and_its_thinking_back(hosted, server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Where?"}]}
    deltas = [chunk({"content": [thinking]}), chunk({"content": "Looking."})]
    server.steps = [Raw([*deltas, chunk({"tool_calls": [calling()]}, "tool_calls")])]
    first = hosted("mistral/")
    first.agent.run("Look")
    first.agent.close()
    hosted("mistral/", resume="latest").agent.run("Again")
    assert said(server)[0]["content"] == [thinking, {"type": "text", "text": "Looking."}]
    assert len(server.requests) == 3 and len({body["prompt_cache_key"] for body in server.requests}) == 1


def test_a_missing_key_is_named(trial):
    with pytest.raises(ModelError, match="Set ANTHROPIC_API_KEY"):
        trial(model="claude-opus-5-5")


def test_openais_key_goes_to_no_other_address(trial, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert KEY not in str(trial(model="m", base_url="https://api.deepseek.com").agent.bare_model.endpoint.headers)
    trial(model="m", base_url=lookalikes.vllm(server).url).agent.run("Hello")
    assert KEY not in "".join(map(str, server.headers))
    monkeypatch.setattr("pith.models.connect.is_loopback", lambda url: False)
    del server.routes["/v1/models"]
    trial(model="m", base_url=server.url).agent.run("Hello")
    assert KEY not in "".join(map(str, server.headers))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    trial(model="m").agent.run("Hello")
    assert server.headers[-1]["Authorization"] == f"Bearer {KEY}"


def test_an_address_keeps_its_key_and_its_format(trial, server, servers, state, monkeypatch):
    other = servers()
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deepseeks-own-key")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", other.url)
    state.put({"config.toml": f'base_url = "{server.url}"\napi_key = "{KEY}"\napi = "responses"'})
    assert trial(model="deepseek/x").agent.run("Hello").answer == "done"
    assert [headers["Authorization"] for headers in other.headers] == ["Bearer deepseeks-own-key"]
    given_together = trial(model="deepseek/x", base_url=server.url).agent.bare_model
    assert (given_together.endpoint.url, given_together.info.name) == (server.url, "deepseek/x")


@pytest.mark.parametrize("name", ["openai/gpt-oss-20b", "deepseek/deepseek-r1-8b", "google/gemma-4", "local"])
def test_an_open_models_name_stays_with_the_address_in_the_settings(trial, server, state, monkeypatch, name):
    for provider in providers.HOSTED:
        monkeypatch.setenv(provider.key_variables[0], KEY)
    state.put({"config.toml": f'base_url = "{lookalikes.llama_cpp(server).url}"'})
    assert trial(model=name).agent.bare_model.endpoint.url == server.url


def test_a_key_set_beside_a_model_beats_the_providers_variable(trial, state, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "deepseeks-own-key")
    monkeypatch.setenv("MISTRAL_API_KEY", "mistrals-own-key")
    state.put({"config.toml": f'model = "deepseek/x"\napi_key = "{KEY}"'})
    assert KEY in str(trial(model=None).agent.bare_model.endpoint.headers)
    assert "mistrals" in str(trial(model="mistral/y").agent.bare_model.endpoint.headers)


def test_a_key_set_for_one_provider_is_not_lent_to_another(trial):
    first = trial(model="deepseek/x", api_key=KEY).agent
    assert KEY in str(first.bare_model.endpoint.headers)
    with pytest.raises(ModelError, match="MISTRAL_API_KEY"):
        first.use_model("mistral/y")
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        trial(model="openai/x", api_key="sk-ant-made-up")


@pytest.mark.parametrize(
    ("name", "think", "fields"),
    [
        ("deepseek", "off", {"thinking": {"type": "disabled"}}),
        ("deepseek", "high", {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        ("kimi", "off", {"thinking": {"type": "disabled"}}),
        ("gemini", "low", {"reasoning_effort": "low"}),
        ("gemini", 700, {"extra_body": {"google": {"thinking_config": {"thinking_budget": 700}}}}),
        ("mistral/", "medium", {"reasoning_effort": "high"}),
        ("openrouter", 700, {"reasoning": {"max_tokens": 700}}),
        ("llama.cpp/m", 700, {"thinking_budget_tokens": 700}),
        ("llama.cpp/m", "off", {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}),
        ("vllm/m", 700, {"thinking_token_budget": 700}),
        ("lmstudio/m", "off", {"reasoning_effort": "none"}),
    ],
)
def test_think_becomes_the_providers_own_control(hosted, server, name, think, fields):
    hosted(name, think=think).agent.run("Hello")
    assert fields.items() <= server.requests[0].items()


@pytest.mark.parametrize(
    ("kinds", "think", "thinking", "effort"),
    [
        (["adaptive"], None, {"type": "adaptive", "display": "summarized"}, None),
        (["adaptive"], "high", {"type": "adaptive", "display": "summarized"}, "high"),
        (["adaptive"], 3000, {"type": "adaptive", "display": "summarized"}, "medium"),
        (["adaptive"], "off", {"type": "adaptive", "display": "summarized"}, "low"),
        (["adaptive", "between_tools"], "off", {"type": "between_tools"}, None),
        (["enabled", "disabled"], None, None, None),
        (["enabled", "disabled"], "off", {"type": "disabled"}, None),
        (["enabled", "disabled"], 50, {"type": "enabled", "budget_tokens": 1024}, None),
        (["enabled", "disabled"], "high", {"type": "enabled", "budget_tokens": 10_000}, None),
    ],
)
def test_claude_is_told_to_think_in_a_way_that_it_takes(hosted, claude, kinds, think, thinking, effort):
    peer = claude(*kinds)
    trial = hosted("anthropic", think=think, sampling={"temperature": 0.3, "top_k": 20, "stop": ["END"]})
    trial.agent.run("Hello")
    [body] = peer.requests
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, effort)
    assert (body["max_tokens"], body["stop_sequences"], trial.agent.model.info.window) == (20_000, ["END"], 500_000)


def test_claudes_blocks_come_back_unchanged_and_its_cache_marks_move(hosted, claude, server):
    peer = claude("adaptive")
    peer.steps = [replace(LOOK, text="Looking.", reasoning="Where?"), call("glob", pattern="*.py")]
    hosted("anthropic").agent.run("Look")
    body = peer.requests[2]
    assert body["messages"][1]["content"][:3] == [
        {"type": "thinking", "thinking": "Where?", "signature": "signed1"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": "Looking."},
    ]
    assert ["cache_control" in m["content"][-1] for m in body["messages"]] == [False, False, True, False, True]
    assert "cache_control" in body["system"][0]
    assert (server.headers[-1]["x-api-key"], server.headers[-1]["anthropic-version"]) == (KEY, "2026-10-21")


def test_claude_survives_a_rewritten_history(hosted, claude):
    peer = claude("adaptive")
    stale = peer.refusal("messages.1.content.0: This thinking block is bound to a different conversation.")
    peer.steps = [replace(LOOK, reasoning="Old."), stale, replace(call("glob", pattern="a"), reasoning="New.")]
    assert hosted("anthropic").agent.run("Look").answer == "done"
    sent = [json.dumps(body) for body in peer.requests]
    assert [("Old." in body, "New." in body) for body in sent[1:]] == [(True, False), (False, False), (False, True)]


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_a_masked_secret_is_not_kept_beside_the_signature(hosted, claude, server, state, name):
    peer = claude("adaptive") if name == "anthropic" else formats.Responses(server)
    peer.steps = [replace(LOOK, text="It is hunter2.", reasoning="Is it hunter2?")]
    trial = hosted(name)
    trial.agent.filter.add(lambda text: text.replace("hunter2", "[masked]"))
    assert trial.agent.run("Look").answer == "done"
    assert "hunter2" not in json.dumps(peer.requests) + trial.agent.journal.path.read_text()
    assert "sealed" not in json.dumps(peer.requests) and not peer.faults


def test_responses_replays_every_item_with_its_phase(hosted, server):
    peer = formats.Responses(server)
    peer.steps = [replace(LOOK, text="Looking.", reasoning="Where?")]
    trial = hosted("openai", think="medium", sampling={"temperature": 0.2, "top_k": 20})
    trial.agent.run("Look")
    trial.agent.close()
    hosted("openai", resume="latest").agent.run("Again")
    first, _, resumed = peer.requests
    assert (first["store"], first["reasoning"]) == (False, {"effort": "medium", "summary": "auto"})
    assert "temperature" not in first and first["prompt_cache_key"] == resumed["prompt_cache_key"]
    assert [(item["type"], item.get("phase") or item.get("encrypted_content")) for item in resumed["input"][1:6]] == [
        ("reasoning", "sealed"),
        ("message", "commentary"),
        ("function_call", None),
        ("function_call_output", None),
        ("message", "final_answer"),
    ]
    assert not peer.faults


@pytest.mark.parametrize(("name", "reasoning"), [("deepseek", " "), ("kimi", " "), ("mistral/", None)])
def test_foreign_calls_get_the_reasoning_field_and_the_ids_that_a_provider_demands(hosted, server, name, reasoning):
    server.steps = [Raw([chunk({"tool_calls": [calling("call_with-a-long-id")]}, "tool_calls")])]
    first = hosted("vllm/m")
    first.agent.run("Look")
    first.agent.close()
    hosted(name, resume="latest").agent.run("Again")
    message = said(server)[0]
    assert message.get("reasoning_content") == reasoning
    call_id = message["tool_calls"][0]["id"]
    assert len(call_id) == (9 if name == "mistral/" else 19)
    assert server.requests[-1]["messages"][3]["tool_call_id"] == call_id


def test_geminis_signatures_go_back_and_foreign_calls_get_the_stand_in(hosted, server):
    signed = {"google": {"thought_signature": "abc"}}
    server.steps = [LOOK, "done", Raw([chunk({"tool_calls": [calling(extra_content=signed), calling("c2")]}, "stop")])]
    trial = hosted("deepseek")
    trial.agent.run("Look")
    trial.agent.use_model(hosted("gemini").agent.bare_model)
    trial.agent.run("Again")
    extras = [c.get("extra_content") for message in said(server) for c in message.get("tool_calls", [])]
    assert extras == [{"google": {"thought_signature": "skip_thought_signature_validator"}}, signed, None]


def test_openrouters_reasoning_details_are_merged_and_sent_back(hosted, server):
    text = {"type": "reasoning.text", "index": 0}
    pieces = [text | {"text": "One, "}, text | {"text": "two."}, text | {"signature": "sig"}]
    pieces.append({"type": "reasoning.encrypted", "data": "sealed"})
    deltas = [chunk({"reasoning": piece.get("text"), "reasoning_details": [piece]}) for piece in pieces]
    bill = {"prompt_tokens": 5, "completion_tokens": 5, "cost": 0.25}
    server.steps = [Raw([*deltas, chunk({"tool_calls": [calling()]}, "tool_calls", usage=bill)])]
    trial = hosted("openrouter")
    trial.agent.run("Look")
    assert said(server)[0]["reasoning_details"] == [text | {"text": "One, two.", "signature": "sig"}, pieces[-1]]
    reply = trial.seen(events.Replied)[0].reply
    assert (reply.reasoning, reply.usage.cost) == ("One, two.", 0.25)


def test_a_field_that_the_server_names_is_left_out_from_then_on(trial, server):
    server.steps = [
        failure(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        failure(422, "Unrecognized request argument supplied: top_k"),
        LOOK,
        failure(400, "The messages are in a bad order, so we stop."),
    ]
    run = trial(model="m", base_url=server.url, max_output=50, sampling={"top_k": 20, "stop": ["x"]})
    assert "bad order" in run.agent.run("Look").reason
    last = server.requests[-1]
    assert len(server.requests) == 4 and last["max_completion_tokens"] == 50
    assert not {"top_k", "max_tokens"} & last.keys()
    assert len(run.notices("models")) == 2


def test_a_refused_image_does_not_spoil_the_session(trial, server):
    server.steps = [failure(500, "image input is not supported - hint: you may need to provide the mmproj")]
    run = trial(model="m", base_url=server.url)
    assert run.agent.run(UserMessage("What is it?", (images.from_bytes(png()),))).answer == "done"
    assert run.agent.run("And now?").answer == "done"
    assert ["image_url" in json.dumps(body) for body in server.requests] == [True, False, False]
    assert "cannot see" in server.last_message(1)


def test_read_says_why_it_shows_no_image(trial, work):
    work.put({"a.png": png(), "huge.png": png() + bytes(images.LARGEST_FILE), "text.png": "not a picture"})
    run = trial()
    run.run(call("read", path="a.png"))
    run.agent.model.info.vision = True
    run.run(call("read", path="huge.png"), call("read", path="text.png"))
    blind, huge, text = (result.text for result in run.results)
    assert "cannot see images" in blind and "Scale it down" in huge and "not a picture" in text
    assert not any(result.images for result in run.results)
