"""The vision projector, with stand-ins for the hub and for llama-server."""

import sys

import pytest

from pith.models.local import projector
from pith.models.local.server import Server
from support.hub import Hub, User, gguf

LLAMA_SERVER = f"""#!{sys.executable}
import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer
flags = dict(zip(sys.argv[1:], sys.argv[2:]))
if "--port" not in flags or ("--mmproj" in flags and not open(flags["--mmproj"], "rb").read().startswith(b"GGUF")):
    sys.exit("--port" in flags)
facts = {{"default_generation_settings": {{"n_ctx": 8192}}, "modalities": {{"vision": "--mmproj" in flags}}}}
answers = {{"/props": facts, "/health": {{"status": "ok"}}}}
answers["/v1/models"] = {{"data": [{{"id": "m", "owned_by": "llamacpp"}}]}}
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path.partition("?")[0] in answers else 404)
        self.end_headers()
        self.wfile.write(json.dumps(answers.get(self.path.partition("?")[0], {{}})).encode())
HTTPServer(("127.0.0.1", int(flags["--port"])), Handler).serve_forever()
"""


@pytest.mark.parametrize(
    ("others", "chosen"),
    [
        ("mmproj-F32.gguf mmproj-BF16.gguf mmproj-F16.gguf m-UD-Q2_K_XL.gguf imatrix.gguf", "mmproj-F16.gguf"),
        ("BF16/m-BF16-00001-of-00002.gguf mmproj-model-f16.gguf", "mmproj-model-f16.gguf"),
        ("other-Q8_0.gguf mmproj-F16.gguf", None),
        ("m-2-Q8_0.gguf mmproj-m-2-f16.gguf mmproj-m-Q8_0.gguf", "mmproj-m-Q8_0.gguf"),
        ("other.gguf m.mmproj-f16.gguf", "m.mmproj-f16.gguf"),
        ("README.md", None),
    ],
)
def test_only_the_models_own_is_chosen(others, chosen):
    assert projector.choose("m-Q4_K_M.gguf", ["m-Q4_K_M.gguf", *others.split()]) == chosen


@pytest.mark.parametrize("loads", [True, False])
def test_it_is_downloaded_and_loaded_or_else_left_out(trial, server, state, home, monkeypatch, loads):
    home.put({"llama-server": LLAMA_SERVER})
    (home / "llama-server").chmod(0o755)
    monkeypatch.setenv("PITH_LLAMA_SERVER", str(home / "llama-server"))
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    Hub(server).publish("a/b", {"m-Q4_K_M.gguf": gguf(), "mmproj-F16.gguf": gguf() if loads else b"odd"})
    assert User("yes").installer.model("local:a/b").path.name == "m-Q4_K_M.gguf"
    try:
        t = trial(model="local:a/b")
        assert t.agent.model.info.vision is loads
        assert any("sees no images" in notice for notice in t.notices("local")) is not loads
    finally:
        Server(state / "local").stop()
