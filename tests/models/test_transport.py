"""Connections, proxies and certificates."""

import os
import select
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith import Reply
from pith.core.events import ReasoningDelta, TextDelta
from pith.host.proxies import proxy_for
from pith.models.formats import inline_thinking
from pith.testing import call
from support import mcp_stand_in
from support.harness import need, wait_for
from support.hub import Hub, User, gguf
from support.server import Raw, chunk, document


@pytest.fixture
def links(server, monkeypatch):
    """The server's end of each connection that it takes."""
    taken, process = [], server.process_request
    monkeypatch.setattr(server, "process_request", lambda link, peer: (taken.append(link), process(link, peer)))
    return taken


def test_a_connection_is_kept_replaced_when_stale_and_released(trial, server, links):
    run = trial(model="a", base_url=server.url)
    links.clear()
    server.steps = [call("glob", pattern="*")]
    run.agent.run("Look")
    assert len(links) == 1
    links[0].shutdown(2)
    assert run.agent.run("Again").answer == "done" and not run.notices("retry")
    run.agent.use_model("b")
    run.agent.run("And again")
    run.agent.close()
    wait_for(lambda: all(link.fileno() == -1 for link in links))


def test_silence_and_a_dropped_connection_are_retried(trial, server):
    released = threading.Event()
    server.steps = [lambda body: released.wait(60) and "late", Raw([chunk({"content": "Hal"})], drop=True)]
    run = trial(model="a", base_url=server.url, silence_timeout=1)
    assert run.agent.run("Hello").answer == "done"
    released.set()
    silent, dropped = run.notices("retry")[:2]
    assert "silent for 1 s" in silent and "broke" in dropped


def test_a_proxy_is_used_except_for_this_machine(trial, server, servers, monkeypatch):
    proxy = servers()
    for name in ("http_proxy", "no_proxy", "NO_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", proxy.origin)
    assert trial(model="a", base_url=server.url).agent.run("Hello").answer == "done"
    assert proxy.headers == []
    proxy.routes["http://model.invalid/v1/chat/completions"], proxy.rest = proxy.play, "by proxy"
    assert trial(model="a", base_url="http://model.invalid").agent.run("Hello").answer == "by proxy"


@pytest.fixture
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def socks(server, no_proxies):
    """A SOCKS5 proxy that takes every connection to the scripted server. `asked` holds the hosts that were named."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            near = self.request
            near.recv(300)
            near.sendall(proxy.greeting)
            if not (wanted := near.recv(300)):
                return
            proxy.asked.add(wanted[5:-2].decode())
            near.sendall(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(server.server_address) as far:
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads, proxy.asked, proxy.greeting = True, set(), b"\5\0"
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_a_socks_proxy_is_used(trial, socks, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{socks.server_address[1]}/")
    assert trial(model="a", base_url="http://model.invalid").agent.run("Hello").answer == "done"
    assert socks.asked == {"model.invalid"}


def test_mcp_servers_are_reached_through_it(trial, socks, server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{socks.server_address[1]}/")
    server.routes["/mcp"] = lambda sent: (
        document(mcp_stand_in.answer(sent, "reached")) if sent and "id" in sent else Raw([], 202, {})
    )
    t = trial(mcp_servers={"far": {"url": "http://mcp.invalid/mcp"}})
    t.run(call("mcp__far__read_text_file"))
    assert (t.results[-1].text, socks.asked) == ("reached", {"mcp.invalid"})


def test_models_are_downloaded_through_it(socks, server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{socks.server_address[1]}/")
    monkeypatch.setenv("HF_ENDPOINT", "http://hub.invalid")
    Hub(server).publish("a/b", {"m-Q4_K_M.gguf": gguf()})
    assert User("yes").installer.model("local:a/b").path.read_bytes() == gguf()
    assert socks.asked == {"hub.invalid"}


@pytest.mark.parametrize("scheme", ["socks5", "socks4"])
def test_a_proxy_that_cannot_be_used_is_named(cli, socks, monkeypatch, scheme):
    socks.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{socks.server_address[1]}")
    done = cli("-p", "Hello", "-m", "a", "--base-url", "http://model.invalid")
    assert done.returncode == 1 and "ALL_PROXY" in done.stderr


@pytest.mark.parametrize("host", ["a.corp.invalid", "b.lab.invalid:8000", "10.1.2.3", "other.invalid"])
def test_no_proxy_takes_names_and_networks(no_proxies, monkeypatch, host):
    monkeypatch.setenv("ALL_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("NO_PROXY", ".corp.invalid, *.lab.invalid,10.0.0.0/8")
    assert proxy_for(f"http://{host}/v1") == ("http://proxy.invalid:3128" if host == "other.invalid" else None)


@pytest.mark.full
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_certificate_is_trusted_only_when_named(trial, server, home, monkeypatch, variable):
    need(shutil.which("openssl"), "openssl")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=home.path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(home / "cert", home / "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = server.url.replace("http:", "https:")
    assert "SSL_CERT_FILE" in trial(model="a", base_url=url).agent.run("Hello").reason
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv(variable, str(home / "cert"))
    assert trial(model="a", base_url=url).agent.run("Hello").answer == "done"


@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "think", ">", "a", " ", "\n"])), st.integers(1, 9))
def test_inline_thinking_streams_as_it_is_stored_wherever_it_is_split(pieces, size):
    whole, splitter = "".join(pieces), inline_thinking.Splitter()
    events = [e for at in range(0, len(whole), size) for e in splitter.feed(TextDelta(whole[at : at + size]))]
    events += splitter.close()
    text, thought = ("".join(e.text for e in events if isinstance(e, kind)) for kind in (TextDelta, ReasoningDelta))
    stored = inline_thinking.split(Reply(whole))
    expected = (stored.text, stored.reasoning) if whole.lstrip().startswith("<think>") else (whole, "")
    assert (text, thought.strip()) == expected


def test_a_lone_closing_tag_ends_reasoning_unless_it_is_quoted():
    assert inline_thinking.split(Reply("Hmm.\n</think>\n\n12")) == Reply("12", "Hmm.")
    for text in ("Strip </think> first.", "```\n</think>\n\n```", "<tool_call>\n</think>\n\n</tool_call>"):
        assert inline_thinking.split(Reply(text)) == Reply(text)
