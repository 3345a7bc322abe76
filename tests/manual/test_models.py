import json

import pytest
from manual.pages import ROOT, TEXT, fill, runs

from pith.testing import call
from support import formats, hub, lookalikes
from support.server import failure

# It answers with the path of the model that it was given.
LLAMA_SERVER = f"""#!/usr/bin/env python
import sys, threading
sys.path.insert(0, {str(ROOT / "tests")!r})
from support import lookalikes
from support.server import Server, document

after = dict(zip(sys.argv, sys.argv[1:]))

class Llama(Server):
    def server_bind(self):
        self.server_address = ("127.0.0.1", int(after["--port"]))
        super().server_bind()

if "--port" in after:
    server = lookalikes.llama_cpp(Llama())
    server.rest = "Serving " + after["--model"]
    server.routes["/health"] = lambda _: document(dict(status="ok"))
    threading.Event().wait(300)
"""


class Anthropic(formats.Anthropic):
    """Without the checks by the vendor's SDK, which take seconds to import."""

    def request_faults(self, body):
        return []

    def lines(self, reply):
        return self.frame(list(self.events(reply)))


@pytest.fixture
def anthropic(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-4417-for-this-test")
    return Anthropic(server)


@pytest.fixture
def local(reader, server, monkeypatch):
    """Stand-ins for llama.cpp and for the hub, which it gives."""
    reader.stand_in("llama-server", LLAMA_SERVER)
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.delenv("PITH_BASE_URL")
    yield hub.Hub(server)
    reader.sh("pith local stop")


@runs(table="[prices]")
def test_a_price_of_your_own(reader, table):
    reader.configure(table)
    outcome = json.loads(reader.sh("pith -p Hello -m my-model --output json").stdout)
    assert outcome["cost"] == pytest.approx((outcome["usage"]["input"] * 0.5 + outcome["usage"]["output"] * 2) / 1e6)
    assert f"${outcome['cost']:.4f}" in reader.commands(["Hello", "/cost"], model="my-model")[1]


@runs(config="fallback = [")
def test_each_fallback_takes_over_in_turn(reader, server, anthropic, config):
    ollama = formats.Ollama(lookalikes.ollama(server, ["scripted", "qwen3.5:9b"]))
    ollama.steps, anthropic.steps = [failure(500, "down")] * 2, ["From the last."]
    reader.configure("retries = 0", config)
    done = reader.sh("pith -p Hello")
    assert [request["model"] for request in ollama.requests] == ["scripted", "qwen3.5:9b"]
    assert done.stdout == "From the last.\n" and "anthropic" in done.stderr


@runs(block="pith -m local:")
def test_any_model_from_the_hub_or_from_a_file(reader, local, home, block):
    from_the_hub, from_a_file = block.splitlines()
    local.publish("unsloth/Qwen3.5-9B-GGUF", {f"q-{quant}.gguf": hub.gguf() for quant in ("Q4_K_M", "Q8_0")})
    terminal = reader.terminal(from_the_hub)
    terminal.expect("Download")
    terminal.send("y")
    terminal.until(lambda: terminal.prompt.startswith("›"))
    terminal.send("Hello")
    terminal.until(lambda: "q-Q8_0.gguf" in terminal.text.partition("Serving")[2].replace("\n", ""))
    terminal.close()
    home.put({"models/mine.gguf": hub.gguf()})
    assert f"Serving {home / 'models/mine.gguf'}" in reader.sh(from_a_file, typed="Hello\n").stdout


@runs(block="pith local list")
def test_the_local_commands(reader, local, state, block):
    listing, pull, status, stop, remove = block.splitlines()
    local.publish("someone/tiny", {"tiny-Q4_K_M.gguf": hub.gguf()})
    reader.sh(fill(pull, NAME="someone/tiny"))
    listed = reader.sh(listing).stdout
    assert "someone/tiny" in listed and "Qwen3.5-9B" in listed
    assert "tiny-Q4_K_M.gguf" in reader.sh("pith -p Hello -m local").stdout
    assert "someone/tiny" in reader.sh(status).stdout
    assert reader.sh(stop).stdout.startswith("Stopped")
    reader.sh(fill(remove, NAME="someone/tiny"))
    assert list(state.path.rglob("*.gguf")) == []


@runs(block="--attempts 3")
def test_a_failed_attempt_is_rolled_back(reader, work, failing, block):
    wrong = [call("write", path="wrong.py", content="x = 1\n"), *["Fixed."] * 4]
    assert reader.sh(block, *wrong, failing, "Now it is.").stdout == "Now it is.\n"
    assert b"6 * 7" in work.files()["calc.py"] and not (work / "wrong.py").exists()


@runs(card="keywords:")
def test_a_card_is_given_unless_guidance_is_off(reader, state, card):
    state.put({"cards/migrations.md": card})
    advice, task = card.splitlines()[-1], "Make a schema change."
    reader.turn(task=task)
    assert advice in reader.sent()
    reader.turn(task=task, features={"guidance": False})
    assert task in reader.sent() and advice not in reader.sent()


@runs(config="[profiles.large.features]")
def test_repair_in_the_large_profile(reader, config):
    as_text = '<tool_call>{"name": "bash", "arguments": {"command": "echo 42"}}</tool_call>'
    assert reader.turn(as_text, profile="large").texts == []
    reader.configure(config)
    assert reader.turn(as_text, profile="large").texts[0].startswith("42\n")


@runs(coder="[family_sampling.")
def test_sampling_by_family_and_over_it(reader, server, coder):
    family, own = "family_sampling.qwen3.temperature = 0.7", "temperature = 0.2"
    cases = [
        (coder, "qwen3-coder:30b", 0.5),
        (family, "qwen3:8b", 0.7),
        (f"{family}\n[sampling]\n{own}", "qwen3:8b", 0.2),
    ]
    for config, model, temperature in cases:
        reader.configure(config)
        reader.turn(model=model)
        assert (server.requests[0]["temperature"], server.requests[0]["top_k"]) == (temperature, 20)


@runs(config="lint = {")
def test_a_linter_runs_after_a_change(reader, config):
    reader.configure(config)
    reader.stand_in("npx", 'echo "$* complains"; exit 1')
    done = reader.turn(call("write", path="a.py", content="import os\n"), call("write", path="a.ts", content="f()\n"))
    assert "F401" in done.texts[0] and "eslint a.ts complains" in done.texts[1]


@runs(config="escalate =")
def test_a_stronger_model_takes_over_after_a_loop(reader, server, anthropic, config):
    reader.configure(config)
    server.rest, anthropic.steps = lambda _: call("read", path="missing"), ["Solved."]
    assert reader.sh("pith -p Solve").stdout == "Solved.\n"
    [request] = anthropic.requests
    assert f"`{request['model']}`" in TEXT, "a name that the provider has"
