"""What `pith` finds by itself. Every port that is probed here was opened here."""

import json
import threading

import pytest
from msgspec.structs import asdict

from pith.core.events import Answer
from pith.core.model import ModelError
from pith.models import discover
from pith.models.probe import parameters_in
from support import formats, lookalikes
from support.server import document, failure


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    monkeypatch.setattr(discover, "DEADLINE", 20)  # a busy test machine must not look like a silent server


@pytest.fixture
def start(trial):
    def make(*running, model=None, **options):
        return trial(model=model, discovery_ports=[server.server_port for server in running], **options)

    return make


def picks(word, asked=None):
    def answer(question):
        (asked if asked is not None else []).append(question)
        return Answer(next(option for option in question.options if word in option))

    return answer


@pytest.mark.parametrize(
    ("pose", "profile", "facts"),
    [
        (lookalikes.llama_cpp, "small", ("qwen.gguf", 40_960, True, "llama.cpp", 9e9, True, True, True, 4)),
        (lookalikes.ollama, "small", ("qwen3.5:9b", 32_768, True, "ollama", 9.7e9, True, False, True, 1)),
        (
            lookalikes.lm_studio,
            "small",
            ("openai/gpt-oss-20b", 20_000, True, "lmstudio", 26e9, True, False, None, None),
        ),
        (lookalikes.vllm, "large", ("meta-llama/Llama-3.3-70B-Instruct", 65_536, True, "vllm", 70e9, *[None] * 4)),
    ],
)
def test_each_kind_of_server_is_found_and_described(start, server, monkeypatch, pose, profile, facts):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-this-server")
    formats.Ollama(pose(server))
    trial = start(server)
    info = asdict(trial.agent.model.info)
    assert info.pop("call_format") is None
    assert tuple(info.values()) == facts
    assert trial.agent.settings.profile == profile
    [line] = trial.notices("models")
    assert line.startswith(f"Using {facts[0]} on {facts[3]} at {server.origin}") and f"{facts[1]:,}" in line
    outcome = trial.agent.run("Hello")
    assert (outcome.answer, outcome.usage.cost) == ("done", 0)
    assert "sk-not" not in "".join(map(str, server.headers))


@pytest.mark.parametrize(
    ("options", "pose", "window"),
    [
        ({}, {"loaded": {"qwen3.5:9b": 4096}}, 32_768),
        ({}, {"loaded": {"qwen3.5:9b": 65_536}}, 65_536),
        ({}, {"parameters": "num_ctx    20000\nstop  x"}, 20_000),
        ({"context_window": 9000}, {"loaded": {"qwen3.5:9b": 65_536}}, 9000),
    ],
)
def test_ollama_is_told_its_window_and_never_to_cut(start, server, options, pose, window):
    peer = formats.Ollama(lookalikes.ollama(server, **pose))
    start(server, **options).agent.run("Hello")
    [body] = peer.requests
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (window, False, False)


def test_ollama_through_chat_has_only_the_window_that_it_loads(start, server):
    assert start(lookalikes.ollama(server), api="chat").agent.model.info.window == 4096


def test_other_programs_and_silent_ports_are_passed_over(start, servers, monkeypatch):
    web, odd, silent, real = servers(), servers(), servers(), lookalikes.vllm(servers())
    web.routes["/api/version"] = lambda _: document({"version": "2.0"})
    odd.routes["/v1/models"] = lambda _: document({"data": [None, 3, {"id": "x", "owned_by": []}]})
    released = threading.Event()
    silent.routes["/v1/models"] = lambda _: released.wait(60) and document({})
    monkeypatch.setattr(discover, "DEADLINE", 1.5)
    trial = start(silent, web, odd, real)
    released.set()
    assert trial.agent.model.info.server == "vllm"
    assert trial.notices("models")[0].startswith(f"{silent.origin} did not answer in time")


def test_the_ports_are_asked_at_once(servers):
    everyone = threading.Barrier(4, timeout=15)

    def listing(_):
        everyone.wait()
        return document({"data": [{"id": "m", "owned_by": "vllm"}]})

    running = [servers() for _ in range(4)]
    for server in running:
        server.routes["/v1/models"] = listing
    assert len(discover.scan([server.url for server in running], 10).servers) == 4


def test_a_loading_server_is_waited_for(start, server):
    ready = lookalikes.llama_cpp(server).routes["/v1/models"]
    answers = [failure(503, "Loading model")]
    server.routes["/v1/models"] = lambda body: answers.pop() if answers else ready(body)
    trial = start(server)
    assert trial.agent.model.info.window == 40_960
    assert "is loading" in trial.notices("models")[0]


def test_a_choice_is_offered_once_and_remembered(start, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up")
    lookalikes.ollama(server, ["a:1b", "nomic-embed-text:latest", "big:cloud", "b:4b", "c:8b"], {"b:4b": 4096})
    asked = []
    assert start(server).agent.model.info.name == "b:4b"  # with nobody to ask, the one in memory
    assert start(server, on_setup=picks("c:8b", asked)).agent.model.info.name == "c:8b"
    offered = [option.split()[0] for option in asked[0].options]
    assert offered == ["ollama/b:4b", "ollama/a:1b", "ollama/c:8b", "anthropic/claude-sonnet-5-5"]
    assert start(server, on_setup=picks("a:1b", asked)).agent.model.info.name == "c:8b"
    assert len(asked) == 1


def test_a_hosted_model_never_stands_in_unasked_for_a_chosen_local_one(start, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up")
    start(lookalikes.ollama(server), on_setup=picks("ollama"))
    for nobody in (None, lambda question: None):
        with pytest.raises(ModelError, match="--model"):
            start(on_setup=nobody)
    asked = []
    assert start(on_setup=picks("anthropic", asked)).agent.model.info.server == "anthropic"
    assert asked


@pytest.mark.parametrize("name", ["qwen3.5:9b", "ollama/qwen3.5:9b", "deepseek-r1:8b", "mistral", "gpt-oss:20b"])
def test_a_local_name_never_leads_to_a_provider(start, monkeypatch, name):
    for provider in ("OPENAI", "DEEPSEEK", "MISTRAL"):
        monkeypatch.setenv(f"{provider}_API_KEY", "made-up")
    with pytest.raises(ModelError, match="--base-url"):
        start(model=name)


def test_a_name_is_looked_for_on_every_server(start, servers, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    running = lookalikes.lm_studio(servers()), lookalikes.ollama(servers(), ["phi:latest"])
    assert start(*running, model="phi").agent.model.info.server == "ollama"
    assert start(*running, model="ollama").agent.model.info.name == "phi:latest"
    assert start(*running, model="openai/gpt-oss-20b").agent.model.info.server == "lmstudio"
    with pytest.raises(ModelError, match="have: openai/gpt-oss-20b, phi:latest"):
        start(*running, model="phy")


@pytest.mark.parametrize("name", ["big:cloud", "gpt-oss:120b-cloud", "unlisted:cloud"])
def test_ollamas_cloud_models_are_not_called_local_or_free(start, server, name):
    formats.Ollama(lookalikes.ollama(server, ["big:cloud"]))
    trial = start(server, model=name, base_url=server.url)
    assert not trial.agent.model.info.local
    assert trial.agent.run("Hello").usage.cost is None


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":5000", "http://127.0.0.1:5000/v1"),
        ("box.lan", "http://box.lan:11434/v1"),
        ("https://box.lan/", "https://box.lan:443/v1"),
        ("[::1]:7", "http://[::1]:7/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(host, url):
    assert discover.addresses([], {"OLLAMA_HOST": host}) == [url]


def test_a_damaged_choice_is_forgotten_and_a_newer_one_refused(start, server, state):
    lookalikes.vllm(server)
    state.put({"chosen-models.json": '{"version": 1, "mod'})
    assert start(server).agent.model.info.server == "vllm"
    state.put({"chosen-models.json": json.dumps({"version": 2})})
    with pytest.raises(ModelError, match="Upgrade pith"):
        start(server)


@pytest.mark.parametrize(
    ("name", "count"),
    [("Qwen3.6-35B-A3B", 35e9), ("mixtral:8x7b", 56e9), ("SmolLM2-135M", 135e6), ("q-0.5b", 5e8), ("glm-4bit", None)],
)
def test_a_size_is_read_from_a_name(name, count):
    assert parameters_in(name) == count
