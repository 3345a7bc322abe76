"""A llama.cpp server that lists tools in the prompt, but neither parses calls nor shows past ones."""

import pytest

from pith import Reply
from support import lookalikes
from support.server import document

WRITE = '{"name": "write", "arguments": {"path": "a", "content": "x"}}'
HERMES = f"<tool_call>\n{WRITE}\n</tool_call>"
GRANITE = f"<|tool_call|>[{WRITE}]"


@pytest.fixture
def served(small, server):
    def make(template="<tool_call>", takes_tools=True, parameters=9e9, **options):
        lookalikes.llama_cpp(server, parameters=parameters)
        capabilities = {"supports_tools": takes_tools, "supports_tool_calls": False}
        server.routes["/props"] = lambda _: document({"chat_template": template, "chat_template_caps": capabilities})
        return small(model="qwen.gguf", base_url=server.url, workflow="free", **options)

    return make


@pytest.mark.parametrize(("template", "markup"), [("<tool_call>", HERMES), ("<|tool_call|>", GRANITE)])
def test_calls_are_read_and_sent_back_in_the_trained_format(served, server, work, template, markup):
    server.steps = [Reply(markup.removeprefix("<|tool_call|>"))]  # the real server drops this special token
    one = served(template)
    assert one.agent.run("Go.").answer == "done"
    assert work.files() == {"a": b"x"}
    first, second = server.requests
    assert first["tools"] == second["tools"]
    assert "response_format" not in first
    assert second["messages"][:2] == first["messages"]
    assert second["messages"][2] == {"role": "assistant", "content": markup}
    assert second["messages"][3]["role"] == "tool"

    one.agent.close()
    served(template, resume="latest").agent.run("Go on.")
    assert server.requests[-1]["messages"][:4] == second["messages"]


@pytest.mark.parametrize("protocol", ["auto", "trained"])
def test_the_schema_takes_over_after_three_malformed_calls(served, server, protocol):
    server.steps = [Reply(HERMES.replace("path", f"colour{n}")) for n in range(3)]
    served(tool_protocol=protocol).agent.run("Go.")
    assert [("tools" in r, "response_format" in r) for r in server.requests] == [(True, False)] * 3 + [(False, True)]


@pytest.mark.parametrize(
    "options", [{"takes_tools": False}, {"tool_protocol": "text"}, {"features": {"repair": False}}]
)
def test_the_schema_comes_first_where_the_trained_format_cannot_work(served, server, options):
    served(**options).agent.run("Go.")
    assert "response_format" in server.requests[0]
    assert "tools" not in server.requests[0]


@pytest.mark.parametrize(("protocol", "has_schema"), [("auto", True), ("trained", False)])
def test_a_model_under_7b_starts_with_the_schema_unless_told_otherwise(served, server, protocol, has_schema):
    served(parameters=3e9, tool_protocol=protocol).agent.run("Go.")
    assert ("response_format" in server.requests[0], "tools" in server.requests[0]) == (has_schema, not has_schema)


@pytest.mark.parametrize(("task", "schemas"), [("Fix add in calc.py.", [False, True]), ("Explain add.", [False])])
def test_the_schema_takes_over_when_a_change_is_only_written_out(served, server, task, schemas):
    server.steps = [Reply("Here it is:\n```python\nreturn a + b\n```")]
    served().agent.run(task)
    assert ["response_format" in request for request in server.requests] == schemas
