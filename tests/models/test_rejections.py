"""No session gets stuck. Each server here rejects what its provider rejects, in the words that users have reported."""

import json
import re

import pytest
from msgspec.structs import replace

from pith import Effects, Image, Reply, Rewrite, Tool, ToolSpec, UserMessage
from pith.models.formats import tool_schemas
from pith.testing import call
from support import formats, lookalikes
from support.server import Raw, chunk, document, failure, prompt_bytes

LOOK = call("glob", pattern="*")
LOOKING = {"tool_calls": [{"id": "c1", "function": {"name": "glob", "arguments": '{"pattern": "*"}'}}]}


def and_resumed(make):
    """A new session, and then the same one as `pith -c` opens it."""
    for options in ({}, {"resume": "latest"}):
        run = make(**options)
        yield run
        run.agent.close()


def changes(run):
    return [text for text in run.notices("models") if not text.startswith("Using ")]


def replies(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def through_openrouter(message):
    raw = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
    return failure(400, "Provider returned error", code=400, metadata={"raw": raw, "provider_name": "Anthropic"})


def signed_thought(text):
    detail = {"type": "reasoning.text", "text": text, "signature": "sig"}
    return Raw([chunk({"reasoning": text, "reasoning_details": [detail]}), chunk(LOOKING, "tool_calls")])


def test_a_signature_is_not_sent_without_its_words(hosted, server):
    server.steps = [signed_thought("Where?")]
    for run in and_resumed(lambda **options: hosted("openrouter", **options)):
        assert run.agent.run("Look").answer == "done"
        compacted = [replace(m, reasoning="") if isinstance(m, Reply) else m for m in run.agent.context.messages]
        run.agent.record("rewrite", Rewrite(tuple(compacted), "compaction: stubs"))
    assert ['"sig"' in json.dumps(body) for body in server.requests] == [False, True, False]


def test_the_cause_behind_openrouters_error_is_read(hosted, server):
    stale = through_openrouter("messages.1.content.0: Invalid `signature` in `thinking` block")
    server.steps, server.rest = (
        [signed_thought("Where?")],
        lambda body: stale if '"sig"' in json.dumps(body) else "done",
    )
    for run in and_resumed(lambda **options: hosted("openrouter", **options)):
        assert run.agent.run("Look").answer == "done"
        [notice] = changes(run)
        assert "Invalid `signature`" in notice


@pytest.mark.parametrize(("model", "notices"), [("deepseek", 0), (None, 1)], ids=["direct", "gateway"])
def test_deepseek_gets_reasoning_on_every_reply(hosted, served, server, model, notices):
    missing = failure(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    server.rest = lambda body: LOOK if all(m.get("reasoning_content") for m in replies(body)) else missing
    for run in and_resumed(lambda **o: hosted(model, max_steps=1, **o) if model else served(max_steps=1, **o)):
        assert [run.agent.run(task).steps for task in ("Look", "Go on")] == [1, 1]
        assert len(changes(run)) == notices
    assert replies(server.requests[-1])[1] == {"role": "assistant", "content": "(stopped)", "reasoning_content": " "}


def test_reasoning_is_not_sent_back_to_a_server_that_refuses_its_own(hosted, server):
    refused = failure(400, "'messages.2' : for 'role:assistant' property 'reasoning' is unsupported")
    server.steps = [Raw([chunk({"reasoning": "Where?"}), chunk(LOOKING, "tool_calls")])]
    server.rest = lambda body: refused if any("reasoning" in m for m in replies(body)) else "done"
    for run in and_resumed(lambda **options: hosted("groq", **options)):
        assert (run.agent.run("Look").answer, len(changes(run))) == ("done", 1)


TEXT = {"type": "string"}
ODD = {
    "properties": {"labels[]": TEXT, "labels": TEXT, "$filter": TEXT},
    "required": ["$filter"],
    "oneOf": [{"$ref": "#/$defs/id"}, {"properties": {"page[size]": TEXT}, "required": ["page[size]"]}],
    "$defs": {"id": {"properties": {"id": TEXT}, "required": ["id"]}},
}


def with_tool(run, schema):
    """Adds a tool that answers with its arguments."""
    spec = ToolSpec("issues", "Lists issues.", schema)
    run.agent.add_tool(Tool(spec, lambda **given: json.dumps(given), lambda **_: Effects(read_only=True), dict))
    return run


def anthropics_complaint(schemas):
    for number, schema in enumerate(schemas):
        where = f"tools.{number}.custom.input_schema"
        if schema.keys() & {"oneOf", "allOf", "anyOf"}:
            return f"{where}: input_schema does not support oneOf, allOf, or anyOf at the top level"
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"]):
            return where + ".properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
    return None


@pytest.mark.parametrize("provider", ["anthropic", "openrouter"])
def test_an_odd_schema_is_made_plain_and_the_call_has_the_real_names(hosted, server, provider):
    peer = formats.Anthropic(server) if provider == "anthropic" else server
    sent = {"labels_2": "a", "labels": "b", "filter": "c", "page_size": "d"}

    def serve(body):
        schemas = [tool.get("input_schema") or tool["function"]["parameters"] for tool in body["tools"]]
        if complaint := anthropics_complaint(schemas):
            return through_openrouter(complaint)
        return "done" if "page[size]" in json.dumps(body["messages"][-1]) else call("issues", **sent)

    peer.steps = [serve] * 9
    for run in and_resumed(lambda **options: with_tool(hosted(provider, **options), ODD)):
        assert run.agent.run("List them").answer == "done"
        assert json.loads(run.results[0].text) == {"labels[]": "a", "labels": "b", "$filter": "c", "page[size]": "d"}
        assert len(changes(run)) == (provider == "openrouter")
    assert "labels_2" in json.dumps(replies(peer.requests[-1])[0])


def test_only_what_every_branch_requires_stays_required():
    schema = tool_schemas.plain(ToolSpec("t", "", ODD))[0].parameters
    assert (list(schema["properties"]), schema["required"]) == (
        ["labels_2", "labels", "filter", "id", "page_size"],
        ["filter"],
    )
    for broken in ({"anyOf": 3, "properties": []}, {"$ref": "#/a", "a": {"$ref": "#/a"}}, {"allOf": [True, None]}):
        assert tool_schemas.plain(ToolSpec("t", "", broken))[0].parameters["properties"] == {}


@pytest.mark.parametrize(
    ("is_refused", "change"),
    [(lambda tool: "ids" in tool["parameters"]["properties"], "in its description"), (bool, "without the tool issues")],
)
def test_a_schema_that_is_still_refused_goes_in_words_or_not_at_all(served, server, is_refused, change):
    refused = failure(400, "Invalid schema for function 'issues': In context=('properties', 'ids'), missing items.")

    def serve(body):
        found = [tool["function"] for tool in body["tools"] if tool["function"]["name"] == "issues"]
        return refused if any(map(is_refused, found)) else "done"

    server.rest = serve
    for run in and_resumed(lambda **options: with_tool(served(**options), {"properties": {"ids": {"type": "array"}}})):
        assert run.agent.run("Hello").answer == "done"
        [notice] = changes(run)
        assert change in notice and '"read"' in json.dumps(server.requests[-1]["tools"])


def picture(number, size):
    return UserMessage("Look.", (Image("image/png", f"{number:04}".ljust(size, "A")),))


def test_old_images_are_left_out_after_a_413(served, server):
    too_large = failure(413, "Request exceeds the maximum size", type="request_too_large")
    server.rest = lambda body: too_large if prompt_bytes(body) > 400_000 else Raw([chunk({"content": "seen"}, "stop")])
    for run in and_resumed(served):
        assert [run.agent.run(picture(number, 50_000)).answer for number in range(9)] == ["seen"] * 9
        [notice] = changes(run)
        assert "oldest images" in notice and "base64,0008" in json.dumps(server.requests[-1]["messages"][-1])
        assert not run.notices("compaction")


def test_anthropic_is_never_sent_more_than_it_takes(hosted, server):
    peer = formats.Anthropic(server)
    peer.check_requests = False
    first = hosted("anthropic", features={"secrets": False})
    first.agent.run(UserMessage("Look.", tuple(picture(number, 4_500_000).images[0] for number in range(8))))
    first.agent.close()
    hosted("anthropic", resume="latest", features={"secrets": False}).agent.run("Again")
    for body in peer.requests:
        assert [block["source"]["data"][3] for block in body["messages"][0]["content"][:-1]] == list("4567")
    assert len(changes(first)) == 1


OPENAI = "Unsupported value: 'none' is not supported with the 'gpt-6.2-sol' model. Supported values are: 'low', 'high'."
GEMINI = "Thinking level MINIMAL is not supported for this model. Please retry with other thinking level."
QWEN = "Unexpected reasoning effort high. Supported types are xhigh (default), medium, and low."
WITH_TOOLS = "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'."


@pytest.mark.parametrize(
    ("model", "think", "refusal", "tried"),
    [
        ("openai", "off", failure(400, OPENAI, param="reasoning.effort"), ["none", "low"]),
        ("gemini", "off", failure(400, GEMINI), ["none", "minimal", "low"]),
        ("vllm/qwen3.8", "high", failure(500, QWEN), ["high", "xhigh"]),
        ("llama.cpp/qwen3.8", "high", failure(500, f"Error: Jinja Exception: {QWEN}"), ["high", "xhigh"]),
        ("groq", "off", failure(400, "`reasoning_effort` must be one of `low`, `medium`, or `high`"), ["none", "low"]),
        ("groq", "low", failure(400, "`reasoning_effort` is not supported with this model"), ["low", None]),
        ("together", None, failure(400, WITH_TOOLS), [None, "none"]),
    ],
)
def test_a_refused_effort_steps_to_the_nearest_that_is_taken(hosted, server, model, think, refusal, tried):
    def level(body):
        found = re.search(r'effort": "(\w+)"', json.dumps(body))
        return found and found[1]

    peer = formats.Responses(server) if model == "openai" else server
    peer.steps = [lambda body: "done" if level(body) == tried[-1] else refusal] * 20
    for run in and_resumed(lambda **options: hosted(model, think=think, **options)):
        peer.requests.clear()
        assert [run.agent.run(task).answer for task in ("Hello", "Again")] == ["done", "done"]
        assert list(map(level, peer.requests)) == [*tried, tried[-1]]
        assert len(changes(run)) == 1


def test_an_error_that_no_effort_fixes_is_reported(served, server):
    server.rest = failure(400, GEMINI)
    assert "MINIMAL" in served(think="low").run().reason and len(server.requests) == 8


TPM = "Request too large for model `m` in organization `o` on tokens per minute (TPM): Limit 8192, Requested 14137"


@pytest.mark.parametrize(
    "overflow",
    [
        failure(400, "The input (9000 tokens) is longer than the model's context length (8192 tokens)."),
        document({"message": "Current length is 9000 while limit is 8192", "type": "invalid_request_error"}, 400),
        failure(413, TPM, type="tokens", code="rate_limit_exceeded"),
        failure(429, TPM, type="tokens", code="rate_limit_exceeded"),
        document({"error": "This model's maximum prompt length is 8192 but the request contains 9000 tokens."}, 400),
        failure(422, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens"),
        through_openrouter("prompt is too long: 9000 tokens > 8192 maximum"),
    ],
)
def test_an_overflow_in_any_wording_is_compacted(served, server, work, overflow):
    work.put({"log": "".join(f"line {number} of the log, which is long\n" for number in range(900))})
    server.rest = lambda body: overflow if prompt_bytes(body) > 4 * 8192 else "done"
    first = served(
        *(call("read", path="log", offset=1 + 300 * n, limit=300) for n in range(3)), features={"compaction": False}
    )
    assert "does not fit" in first.run().reason
    first.agent.close()
    resumed = served(resume="latest")
    assert (resumed.run().answer, resumed.agent.model.info.window) == ("done", 8192)


def test_a_413_with_no_images_is_compacted(served, server, work):
    work.put({"log": "".join(f"line {number} of the log, which is long\n" for number in range(900))})
    server.rest = lambda body: Raw(["Request Entity Too Large"], 413) if prompt_bytes(body) > 36_000 else "done"
    run = served(*(call("read", path="log", offset=1 + 300 * n, limit=300) for n in range(3)))
    assert run.run().answer == "done" and run.notices("compaction")


@pytest.mark.parametrize(
    ("api", "mistake", "told"),
    [
        ("chat", failure(400, "Failed to call a function.", code="tool_use_failed", failed_generation="<f{"), "<f{"),
        ("ollama", document({"error": "error parsing tool call: raw='prompt is too long', err=bad"}, 500), "err=bad"),
        ("ollama", Raw(['{"message": {"content": "I"}}\n{"error": "XML syntax error on line 8: EOF"}\n']), "line 8"),
    ],
)
@pytest.mark.parametrize("profile", ["small", "large"])
def test_a_call_that_the_server_cannot_parse_is_feedback(served, server, api, mistake, told, profile):
    peer = formats.Ollama(server) if api == "ollama" else server
    for run in and_resumed(lambda **options: served(api=api, profile=profile, **options)):
        peer.steps = [mistake, LOOK, mistake, mistake, mistake]
        outcome = run.agent.run("Look")
        assert (outcome.answer, outcome.steps, len(run.results)) == ("done", 6, 1)
        assert told in peer.requests[-1]["messages"][-1]["content"] and not run.notices("retry")
        peer.steps = [mistake] * 4
        assert "4 times in a row" in run.agent.run("Again").reason


def test_lm_studio_is_asked_again_once_it_has_loaded_the_model(trial, server):
    model = {"key": "m", "type": "llm", "max_context_length": 131_072}
    lookalikes.lm_studio(server, "m").routes["/api/v1/models"] = lambda _: document({"models": [model]})

    def load(body):
        model["loaded_instances"] = [{"config": {"context_length": 4096}}]
        return "from a cut prompt" if prompt_bytes(body) > 4 * 4096 else "done"

    server.rest = load
    for run, task in zip(
        and_resumed(lambda **o: trial(model="m", base_url=server.url, **o)), ("Hello", "word " * 8000), strict=True
    ):
        assert run.agent.model.info.window == 32_768
        assert (run.agent.run(task).answer, run.agent.model.info.window) == ("done", 4096)
        assert changes(run) == ["LM Studio loaded the model with a window of 4,096 tokens."]
        del model["loaded_instances"]  # it was idle


def test_the_command_says_what_it_changed_and_goes_on(cli):
    cli.server.rest = lambda body: "done" if body["reasoning_effort"] == "low" else failure(400, OPENAI)
    for flags in ([], ["-c"]):
        done = cli.run(flags=["--think", "off", *flags])
        assert (done.returncode, done.stdout, done.stderr.count("Thinking is low instead of off")) == (0, "done\n", 1)
