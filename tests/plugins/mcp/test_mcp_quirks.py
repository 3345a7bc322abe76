"""Servers that bend the protocol, and where a server starts."""

import json
import sys

import pytest

from pith import Answer
from pith.testing import call
from support import mcp_stand_in
from support.server import Raw, document

READ = call("mcp__s__read_text_file")
WHERE = "import os, sys; sys.argv[1:] = [os.getcwd(), os.environ['CLAUDE_PROJECT_DIR'], *sys.argv[1:]]\n"
CUT = "ends in \ud83c, after \U0001f600"


@pytest.fixture
def remote(trial, server):
    """A session whose server gives these results, by method."""

    def make(results, stream=False):
        def receive(request):
            if not request or "id" not in request:
                return Raw([], 202 if request else 405, {})
            answer = mcp_stand_in.answer(request, "fine")
            answer |= {"result": results[request["method"]]} if request["method"] in results else {}
            return Raw([f"event: message\ndata: {json.dumps(answer)}\n\n"]) if stream else document(answer)

        server.routes["/mcp"] = receive
        return trial(mcp_servers={"s": {"url": f"{server.origin}/mcp"}})

    return make


def stand_in(first_lines):
    return f"{first_lines}exec(open({mcp_stand_in.__file__!r}).read())"


def test_odd_tools_and_prompts_are_repaired_or_left_out_alone(remote):
    odd = [
        {},
        {"inputSchema": None, "description": 7},
        {"inputSchema": {"type": ["object", "null"], "properties": [], "required": True}},
        {"inputSchema": {"properties": {"a": True, "b": "string"}, "required": ["a", 1]}},
        {"inputSchema": {"type": "object"}, "outputSchema": {"type": "array"}, "annotations": {"readOnlyHint": "?"}},
    ]
    tools = [None, {"description": "no name"}, *(tool | {"name": f"t{n}"} for n, tool in enumerate(odd))]
    t = remote({"tools/list": {"tools": tools}, "prompts/list": {"prompts": [{"arguments": 1}]}})
    t.run(*(call(f"mcp__s__t{n}", a=1) for n in range(len(odd))))
    assert [result.text.split("\n")[0] for result in t.results] == ["fine"] * len(odd)
    schema = {"type": "object", "properties": {"a": {}, "b": {}}, "required": ["a"]}
    assert t.agent.tools["mcp__s__t3"].spec.parameters == schema


@pytest.mark.parametrize(
    ("texts", "data", "shown"),
    [
        (["2 tickets"], {"ids": ["é", "b"]}, '2 tickets\n{"ids": ["é", "b"]}'),
        ([], {"ids": []}, '{"ids": []}'),
        (['{\n"b":2,"a":1}'], {"a": 1, "b": 2}, '{\n"b":2,"a":1}'),
        (["words"], {"result": "words"}, "words"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ],
)
def test_structured_content_is_shown_unless_the_text_repeats_it(remote, texts, data, shown):
    content = [{"type": "text", "text": text} for text in texts]
    t = remote({"tools/call": {"content": content, "structuredContent": data}})
    t.run(READ)
    assert t.results[0].text == shown


@pytest.mark.parametrize("transport", ["stdio", "json", "stream"])
def test_half_a_surrogate_pair_costs_only_itself(trial, remote, transport):
    local = {"command": sys.executable, "args": ["-Sc", stand_in(f"import sys; sys.argv[1:] = [{CUT!a}]\n")]}
    results = {"tools/call": {"content": [{"type": "text", "text": CUT}]}}
    t = trial(mcp_servers={"s": local}) if transport == "stdio" else remote(results, transport == "stream")
    t.run(READ)
    assert t.results[0].text.strip() == "ends in \ufffd, after \U0001f600"


def test_cwd_and_the_projects_folder(trial, work):
    work.put({"tools/a": ""})
    entry = {"command": sys.executable, "args": ["-Sc", stand_in(WHERE), "${CLAUDE_PROJECT_DIR}/x"], "cwd": "tools"}
    t = trial(mcp_servers={"s": entry, "lost": entry | {"cwd": "${PITH_PROJECT_DIR}/gone"}})
    t.run(READ, call("mcp__lost__read_text_file"))
    assert t.results[0].text.split() == [f"{work.path}/tools", str(work.path), f"{work.path}/x"]
    assert f"its `cwd`, {work.path}/gone, is not a folder" in t.results[1].text


def test_the_repositorys_file_applies_in_a_subfolder_once_it_and_its_script_are_trusted(trial, work):
    entry = {"command": sys.executable, "args": ["-S", "serve.py"], "cwd": "tools"}
    work.commit({".mcp.json": json.dumps({"mcpServers": {"s": entry}}), "tools/serve.py": stand_in(WHERE), "a/b/c": ""})
    (work.path.parent / ".mcp.json").write_text('{"mcpServers": {"above": {"command": "true"}}}')
    t = trial(root=work / "a/b")
    assert "mcp" not in t.agent.tools
    assert "Skipped this project's ../../.mcp.json." in t.notices("trust")[0]
    asked = []
    t = trial(root=work / "a/b", on_setup=lambda question: asked.append(question) or Answer(question.options[0]))
    t.run(READ)
    assert t.results[0].text.split() == [f"{work.path}/tools", str(work.path)]
    assert "--- ../../tools/serve.py" in asked[0].detail
    assert "MCP servers: s." in t.model.requests[0].system
    assert trial(root=work / "a/b").agent.trusted
    work.put({"tools/serve.py": "changed"})
    assert not trial(root=work / "a/b").agent.trusted
