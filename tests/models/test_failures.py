"""What is retried, what is not, and what the user is told."""

import json
import threading
import time

import pytest

from pith import events
from pith.plugins.model import retry
from support.install_servers import free_port
from support.server import Raw, chunk, document, failure


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 529])
def test_a_temporary_error_is_retried_visibly(served, status):
    t = served(failure(status, "busy"))
    assert t.run().answer == "done"
    assert f"HTTP {status}" in t.notices("retry")[0]


@pytest.mark.parametrize(
    ("response", "cure"),
    [
        (failure(401, "Incorrect API key"), "_API_KEY"),
        (failure(404, "The model `x` does not exist", code="model_not_found"), "It has: scripted"),
        (Raw(["<html>Not Found</html>"], 404), "--base-url"),
        (failure(429, "You exceeded your quota", code="insufficient_quota"), "out of credit"),
        (failure(429, "No more", {"Retry-After": "1"}, code="project_spend_limit_exceeded"), "spend limit"),
        (failure(429, "Paused", details={"error_code": "enforced_spend_limit_reached"}), "spend limit"),
        (failure(403, "Key limit exceeded (monthly limit)"), "spend limit"),
        (failure(403, "Country, region, or territory not supported"), "denied access: Country"),
        (failure(403, "Invalid token"), "_API_KEY"),
        (failure(403, "m requires moderation on OpenAI. Your input was flagged."), "usage policy"),
        (Raw(['data: {"error": {"code": "bio_policy", "message": "No."}}\n\n']), "usage policy"),
        (Raw(['data: {"error": {"message": "Output blocked by content filtering policy"}}\n\n']), "usage policy"),
        (failure(429, "Rate limit reached. Please try again in 9m38.016s."), "10 minutes"),
        (failure(429, "later", {"Retry-After": "7200"}), "120 minutes"),
        (failure(500, "Jinja Exception: roles must alternate"), "chat template"),
        (failure(500, "no", {"x-should-retry": "false"}), "rejected"),
        (failure(400, "unknown parameter"), "unknown parameter"),
    ],
)
def test_what_cannot_succeed_is_explained_and_not_retried(served, server, response, cure):
    outcome = served(response).run()
    assert outcome.status == "error"
    assert cure in outcome.reason
    assert len(server.requests) == 1


def test_geminis_wait_is_read_from_the_body(served):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.2s"}]
    error = {"code": 429, "message": "You exceeded your current quota", "status": "RESOURCE_EXHAUSTED"}
    t = served(document([{"error": error | {"details": details}}], 429))
    assert t.run().answer == "done"
    assert "Trying again in 0.2 s" in t.notices("retry")[0]


def test_a_refusal_with_no_text_is_an_error(cli):
    events = [{"type": "message_start", "message": {}}, {"type": "message_delta", "delta": {"stop_reason": "refusal"}}]
    cli.server.routes["/v1/messages"] = lambda _: Raw([f"data: {json.dumps(event)}\n\n" for event in events])
    done = cli.run(flags=["--api", "anthropic"])
    assert done.returncode == 1 and "refused to answer" in done.stderr


def test_retries_back_off_and_end(served, server, monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    t = served(failure(429, "slow", {"Retry-After": "7"}), retries=4)
    monkeypatch.setattr(retry, "asyncio", type("asyncio", (), {"sleep": staticmethod(sleep)}))
    server.rest = failure(500, "down")
    assert "Gave up after 5 tries" in t.run().reason
    assert waits[0] == 7
    assert waits[1] < waits[2] < waits[3]


def test_a_loading_model_is_waited_for_beyond_the_retries(served):
    t = served(*[failure(503, "Loading model")] * 5, retries=1)
    assert t.run().answer == "done"
    assert len(t.notices("retry")) == 1


def test_a_cut_reply_is_voided_for_the_front_end(served):
    t = served(Raw([chunk({"content": "half a thought "})], drop=True))
    assert t.run().answer == "done"
    assert len(t.seen(events.Restarted)) == 1


def test_a_local_server_may_be_silent_past_the_http_clients_default(served):
    def ponder():
        time.sleep(5.5)
        yield chunk({"content": "at last"}, "stop")

    assert served(Raw(ponder()), retries=0).run().answer == "at last"


def test_silence_can_be_limited_and_a_connection_left_open_after_the_end_is_dropped(served):
    over = threading.Event()

    def hang(*first):
        yield from first
        over.wait(60)

    t = served(Raw(hang()), Raw(hang(chunk({"content": "hi"}, "stop"), "data: [DONE]\n\n")), silence_timeout=0.5)
    assert t.run().answer == "hi"
    over.set()
    assert "silent" in t.notices("retry")[0]


@pytest.mark.parametrize("url", ["http://127.0.0.1:{port}/v1", "ftp://127.0.0.1", "http://127.0.0.1:nope"])
def test_a_wrong_url_gets_one_plain_message(cli, url):
    done = cli("-p", "hi", "-m", "x", "--base-url", url.format(port=free_port()))
    assert done.returncode == 1
    assert done.stderr.count("--base-url") == 1
    assert "Trying again" not in done.stderr
