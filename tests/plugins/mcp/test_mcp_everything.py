"""Against the MCP project's own reference server."""

import os
import shutil
import socket
import subprocess

import pytest

from pith.testing import call
from support.harness import need, wait_for
from support.install_servers import PARTS, free_port

pytestmark = pytest.mark.full
SERVER = PARTS / "mcp-everything/node_modules/.bin/mcp-server-everything"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def everything(request):
    node = shutil.which("node") or shutil.which("node", path=PARTS / "node/bin")
    need(node and SERVER.exists(), "the reference server: run scripts/parts/mcp-everything")
    if request.param == "stdio":
        yield {"command": node, "args": [str(SERVER), "stdio"]}
        return
    port = free_port()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([node, SERVER, request.param], env=os.environ | {"PORT": str(port)}, **quiet) as process:
        try:
            wait_for(lambda: listens(port), 60)
            kind, path = ("sse", "sse") if request.param == "sse" else ("http", "mcp")
            yield {"type": kind, "url": f"http://127.0.0.1:{port}/{path}", "headers": {"X-Test": "1"}}
        finally:
            process.kill()


def test_tools_resources_prompts_errors_and_timeouts(trial, everything, command):
    t = trial(mcp_servers={"all": everything})
    t.run(
        call("mcp__all__get-sum", a=20, b=22),
        call("more", tool="mcp__all__echo", arguments={"message": "héllo"}),
        call("mcp__all__get-tiny-image"),
        call("mcp__all__get-sum", a="x", b=[]),
        call("mcp__all__get-structured-content", location="Chicago"),
        call("mcp__all__get-resource-links", count=2),
        call("mcp", server="all"),
        call("mcp", server="all", uri="demo://resource/dynamic/blob/3"),
        call("mcp", server="all", uri="demo://nothing"),
    )
    total, echo, image, invalid, structured, links, listing, blob, missing = t.results
    assert "42" in total.text
    assert "héllo" in echo.text
    assert image.images[0].media_type == "image/png"
    assert (invalid.status, missing.status) == ("error", "error")
    assert "temperature" in structured.text
    assert links.text.count("[resource demo://") == 2
    assert "demo://resource/dynamic/text/{resourceId}" in listing.text
    assert "Resource 3" in blob.text
    assert "Oslo" in command(t, "/mcp__all__args-prompt Oslo").text
    assert command(t, "/mcp").startswith("all: ready")

    t.agent.settings.mcp_servers["all"].timeout = 2
    t.run(
        call("mcp__all__trigger-long-running-operation", duration=60, steps=600), call("mcp__all__echo", message="up")
    )
    assert "no answer in 2 s" in t.results[-2].text
    assert t.results[-1].status == "ok"
    assert not t.notices("mcp")
