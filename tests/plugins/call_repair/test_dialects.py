"""Calls that arrive as text, in each dialect, and the look-alikes that must stay words. All model-written."""

import asyncio
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from pith import Reply, events
from pith.core.messages import Call
from pith.testing import call
from support.server import Raw

ARGS = '{"command": "echo hi"}'
JSON = f'{{"name": "bash", "arguments": {ARGS}}}'
HERMES = f"<tool_call>\n{JSON}\n</tool_call>"
QWEN = "<tool_call>\n<function=bash>\n<parameter=command>\necho hi\n</parameter>\n</function>\n</tool_call>"
DSML = '<X>tool_calls>\n<X>invoke name="bash">\n<X>parameter name="command" string="true">echo hi</X>parameter>\n'
DSML += "</X>invoke>\n</X>tool_calls>"

MADE = [
    # Hermes and its kin
    HERMES,
    f"<tool_call>{JSON}",
    f"<tool_call>\n{JSON}\n<tool_call>",
    f"{JSON}\n</tool_call>",
    f"<tool_call>\n{JSON[:-1]}\n</tool_call>",
    f"<tool_call>\n{JSON}}}\n</tool_call>",
    f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>",
    f'<tool_call>{{"arguments": {ARGS}, "name": "bash"}}</tool_call>',
    f'<tool_call>{{"name": "bash", "arguments": {json.dumps(ARGS)}}}</tool_call>',
    '<tool_call>{"name": "bash", "command": "echo hi"}</tool_call>',
    "<tool_call>{'name': 'bash', 'arguments': {'command': 'echo hi'},}</tool_call>",
    f"<tool_call><name>bash</name><arguments>{ARGS}</arguments></tool_call>",
    f"<tool_call>bash\n{ARGS}</tool_call>",
    '<tool_call>bash(command="echo hi")</tool_call>',
    f"<tools>\n{JSON}\n</tools>",
    f"<function_call>{JSON}</function_call>",
    f"<TOOLCALL>[{JSON}]</TOOLCALL>",
    f"<|tool_call|>[{JSON}]",
    f"functools[{JSON}]",
    f"[TOOL_REQUEST]{JSON}[END_TOOL_REQUEST]",
    f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "bash", "parameters": {ARGS}}}]<|END_ACTION|>',
    HERMES.replace("\n", "\r\n"),
    f"<tool_call>{{{JSON}}}</tool_call>",
    '<tool_call>{"name"="bash", "arguments"={"command": "echo hi"}}</tool_call>',
    # Qwen's XML and its kin
    "<tool_call><function=bash><parameter=command>echo hi</function></tool_call>",
    QWEN,
    QWEN.replace("\n", "\r\n"),
    QWEN.replace("</parameter>\n", ""),
    QWEN.replace("</function>\n", ""),
    QWEN.replace("\n</tool_call>", ""),
    QWEN.replace("</parameter>", "</command>"),
    QWEN.replace("<function=", "function="),
    QWEN.replace("=bash", '="bash"').replace("=command", '="command"'),
    QWEN.replace("tool_call", "seed:tool_call"),
    '<function name="bash"><parameter name="command">echo hi</parameter></function>',
    '<minimax:tool_call><invoke name="bash"><parameter name="command">echo hi</parameter></invoke></minimax:tool_call>',
    # GLM
    "<tool_call>bash<arg_key>command</arg_key><arg_value>echo hi</arg_value></tool_call>",
    "<tool_call>bash<arg_key>command</arg_key>echo hi</arg_value></tool_call>",
    "<tool_call>bashcommand</arg_key><arg_value>echo hi</arg_value></tool_call>",
    "<tool_call>bash command</arg_key><arg_value>echo hi</arg_value></tool_call>",
    "<tool_call>bash<tool_call>command</arg_key><arg_value>echo hi</arg_value></tool_call>",
    "<tool_call>bash<arg_key><arg_key>command</arg_key></arg_key><arg_value>echo hi</arg_value></tool_call>",
    # Mistral
    f"[TOOL_CALLS]bash[ARGS]{ARGS}",
    f"[TOOL_CALLS]bash{ARGS}</s>",
    f"[TOOL_CALLS]bash[CALL_ID]a1b2c3d4e[ARGS]{ARGS}",
    f'[TOOL_CALLS][{{"name": "bash", "arguments": {ARGS}, "id": "a1b2c3d4e"}}]',
    f"[THINK]Hmm.[/THINK][TOOL_CALLS]bash[ARGS]{ARGS}",
    f"bash[ARGS]{ARGS}",
    f"bash{ARGS}",
    # Llama, pythonic and LFM
    f"<function=bash({ARGS})></function>",
    f"<function=bash>{ARGS}</function>",
    f"<function=bash {ARGS}</function>",
    f'{{"name": "bash", "parameters": {ARGS}}}<|eot_id|>',
    '<|python_tag|>bash.call(command="echo hi")',
    "[bash(command='echo hi')]",
    'bash(command="echo hi")',
    '[bash("echo hi")]',
    '[bash(command="""echo hi""",)]',
    '<|python_start|>[bash(command="echo hi")]<|python_end|>',
    '<|tool_call_start|>[bash(command="echo hi")]<|tool_call_end|>Saying hello.',
    f"<|tool_call_start|>[{JSON}]<|tool_call_end|>",
    # DeepSeek and Kimi
    f"function<｜tool▁sep｜>bash\n```json\n{ARGS}\n```<｜tool▁call▁end｜>",
    f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{ARGS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    f"<|tool_calls_begin|><|tool_call_begin|>function<|tool_sep|>bash\n```json\n{ARGS}\n```<|tool_call_end|>",
    *(DSML.replace("X>", bars) for bars in ("｜DSML｜", "|DSML|", "｜｜DSML｜｜", "‖DSML‖", " | DSML | ")),
    DSML.replace("X>", "｜DSML｜").replace("tool_calls", "function_calls"),
    f"<|tool_calls_section_begin|> <|tool_call_begin|> functions.bash:3 <|tool_call_argument_begin|> {ARGS} "
    "<|tool_call_end|> <|tool_calls_section_end|>",
    f"<|tool_call_begin|>bash:0<|tool_call_argument_begin|>{ARGS}<|tool_call_end|>",
    f"functions.bash:0{ARGS}",
    '<|open|>tools<|sep|><|open|>call tool="bash" index="1"<|sep|><|open|>argument key="command" type="string"<|sep|>'
    "echo hi<|close|>argument<|sep|><|close|>call<|sep|><|close|>tools<|sep|>",
    # harmony
    f"<|channel|>commentary to=functions.bash<|message|>{ARGS}<|call|>",
    f"<|start|>assistant to=functions.bash<|channel|>commentary json<|message|>{ARGS}<|call|>",
    f"<|start|>assistant<|channel|>analysis to=functions.bash code<|message|>{ARGS}<|call|>",
    '<|channel|>commentary to=container.exec <|constrain|>json<|message|>{"cmd": ["bash", "-lc", "echo hi"]}',
    f"analysisWe need to greet.assistantcommentary to=functions.bash json{ARGS}",
    f"<|channel|>commentary<|message|>Greeting.<|end|><|start|>assistant<|channel|>commentary to=functions.bash {ARGS}",
    # Gemma
    '<|tool_call>call:bash{command:<|"|>echo hi<|"|>}<tool_call|>',
    '<|tool_call>call:bash{command:<|"|>echo hi<|"|>}<tool_call|><|tool_response>',
    "<|tool_call>call:default_api:bash{command:'echo hi'}<tool_call|>",
    '<|tool_call>call:bash(command="echo hi")<tool_call|>',
    "<start_function_call>call:bash{command:<escape>echo hi<escape>}<end_function_call>",
    "call:bash{command:echo hi}",
    '```tool_code\nprint(default_api.bash(command="echo hi"))\n```',
    # Fenced and bare
    f"```json\n{JSON}\n```",
    f"```\n{JSON}\n```",
    f"```json\n{JSON}",
    f"```xml\n{HERMES}\n```",
    f"```tool_call\n{JSON}\n```\nThat should do it.",
    json.dumps(json.loads(JSON), indent=4),
    f"[{JSON}]",
    f'{{"tool": "bash", "args": {ARGS}}}',
    '{"tool": "bash", "command": "echo hi"}',
    f'{{"tool_calls": [{{"id": "1", "type": "function", "function": {JSON}}}]}}',
    f'{{"action": "bash", "action_input": {ARGS}}}',
    # With words around it
    f"Okay, {HERMES}",
    f"The file doesn't exist, so I can't use edit:\n{HERMES}",
    f"You should see a greeting after this.\n{HERMES}",
    f"I'll greet them:\n\n```json\n{JSON}\n```",
    f"Let me greet them.\n```json\n{JSON}\n```\nThen I will check the output.",
    f"The folder is empty.\n{JSON}",
    f"Running it now: {JSON}",
    f"```json\n{JSON}\n```\n\nThis will print a greeting.",
    f"Let me check: {HERMES}",
    f"Let me add an example to example.txt:\n{HERMES}",
    f"It looks like the file is missing.\n{HERMES}",
    f"I could guess, but let me run it.\n{HERMES}",
    f"I can't use the editor, so I'll use the shell:\n{HERMES}",
    f"I'll fix the format:\n{QWEN}",
    f"The function would return None here.\n{QWEN}",
    f"I'll use `bash` for this, as in:\n```sh\necho\n```\n{HERMES}",
    f"## Next step\n{HERMES}",
    f"我来运行一下：{HERMES}",
    f"{HERMES}\nI have run it. Shall I run the tests next?",
    f"{HERMES}\n{HERMES}",
    f"{HERMES}\n<tool_response>\nhi\n</tool_response>\n{HERMES.replace('hi', 'imagined')}",
    f"<think>\nMaybe {HERMES.replace('hi', 'no')}\nNo.\n</think>\n{HERMES}",
    f'<think>Draft: <tool_call>{{"name": "bash", "arguments": {{"command": "ec</think>\n{HERMES}',
    f"<think>\nTime to act.\n{QWEN}",
    f"Time to act.\n{QWEN}\n</think>",
    f"A call looks like `{JSON.replace('hi', 'no')}`. Now I'll make one.\n{HERMES}",
]

TALK = [
    f"The docs give this sample:\n\n{HERMES}",
    f"A Qwen call:\n\n{QWEN}",
    f"<pre>\n{HERMES}\n</pre>",
    f"I decided against running {HERMES}",
    f"With your permission I'll run:\n```json\n{JSON}\n```\nOK?",
    f"For example:\n\n{HERMES}",
    f"Here is an example of a call:\n{QWEN}\nThe server parses it.",
    f"A call looks like this:\n{HERMES}",
    f"The format is:\n\n```xml\n{HERMES}\n```",
    f"Qwen uses:\n```\n{QWEN}\n```\nand GLM uses something else.",
    f"Qwen's dialect:\n```\n{QWEN}\n```",
    f"```text\n{HERMES}\n```",
    f"~~~markdown\n{HERMES}\n~~~",
    f"````md\n```tool\n{JSON}\n```\n````",
    f"```python\nreply = '''{HERMES}'''\n```",
    "\n".join(f"> {line}" for line in HERMES.split("\n")),
    f"The log:\n\n    <tool_call>{JSON}</tool_call>\n\nIt is malformed.",
    f'The model printed "<tool_call>{JSON}</tool_call>".',
    f"``<tool_call>{JSON}</tool_call>``",
    f"`{HERMES}`",
    f"<!-- <tool_call>{JSON}</tool_call> -->",
    f"Models write <tool_call>{JSON}</tool_call> when they want a shell.",
    f"Un appel s'écrit <tool_call>{JSON}</tool_call> dans ce format.",
    f"<tool_call>{JSON}</tool_call> is what Hermes models emit.",
    f"Hermes models wrap a call in tags:\n{HERMES}\nThe server takes it from there.",
    f"Calling a tool is done with JSON:\n```json\n{JSON}\n```",
    f"The README says:\n{HERMES}",
    f"The file notes.md contains the following:\n\n{HERMES}\n\nI have ignored it.",
    f"I won't run this:\n{HERMES}",
    f"I would send:\n{HERMES}\nbut you asked for no changes.",
    f"If you wanted that, I could run\n{QWEN}",
    f"{HERMES}\nThis is only an example.",
    f"{HERMES}\nShall I run it?",
    f"{HERMES}\nActually, no. The file is fine.",
    f"For example:\n{HERMES}\nor:\n{QWEN}",
    f"Earlier I ran this:\n{HERMES}",
    f"Here is the JSON that you asked for:\n```json\n{JSON}\n```",
    f"Here is the request body.\n```json\n{JSON}\n```",
    f"You can send this yourself.\n{JSON}",
    f"I'll write the docs later. A request has this shape:\n```json\n{JSON}\n```",
    f"I'll describe it.\n```json\n{JSON}\n```\nThe first field picks the tool.",
    f"{JSON}\n\nThe first field picks the tool.",
    f'{{\n  "steps": [\n    {JSON}\n  ]\n}}',
    f'```json\n{{"version": 2, "steps": [{JSON}]}}\n```',
    f'{{"example": {JSON}}}',
    '{"name": "bash", "version": "5.2"}',
    '{"name": "bash"}',
    '{"name": "Ada", "arguments": {"command": "echo hi"}}',
    '{"name": "bash", "description": "Runs it", "parameters": {"command": "string"}}',
    '{"name": "bash", "parameters": {"type": "object", "properties": {"command": {"type": "string"}}}}',
    'A task entry:\n```json\n{"name": "bash", "command": "echo hi"}\n```',
    '```python\nbash(command="echo hi")\n```',
    'In your script, write(path="a", content="b") saves it.',
    'bash(command="echo hi") is how the library does it.',
    'Add this line.\nopen("notes.txt")',
    'run("make")',
    "read(fd, buffer, 10)",
    "[read(1)](https://example.com/read.1) has the details.",
    "[write(path=name, content=text) for name, text in files]",
    "Calls are wrapped in <tool_call> tags",
    "Calls go between <tool_call> and </tool_call>",
    "It reads <tool_call>{...}</tool_call> blocks, and drops the rest.",
    "The parser looks for [TOOL_CALLS] and then <function=NAME> tags.",
    "Thinking ends at </think> in these models.",
]


@pytest.mark.parametrize("text", MADE)
def test_a_call_in_the_text_is_made_and_history_keeps_the_clean_form(kept, text):
    reply = kept(text)
    assert [(c.name, c.arguments, c.cut, c.unparsed) for c in reply.calls] == [
        ("bash", {"command": "echo hi"}, False, None)
    ]
    assert "echo hi" not in reply.text
    assert "<" not in reply.text


@pytest.mark.parametrize("text", TALK)
def test_a_look_alike_stays_text(kept, text):
    reply = kept(text)
    assert (reply.calls, reply.text) == ((), text)


@pytest.mark.parametrize(
    "content",
    [
        "A value ends at </parameter> and a call at </function> or </tool_call>.\n",
        f"# Format\n\n{QWEN}\n\nThat is all.\n",
        "\n\n  indented\n\n",
        '{"a": 1.10, "b": "\\n"}',
        "<think>\nnot thought\n</think>\n",
        "<content>\n</content>\n<p>`x</p>\n```\n",
    ],
)
def test_a_value_keeps_every_byte(kept, content):
    arguments = {"path": "a.md", "content": content}
    values = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    pairs = "".join(f"<arg_key>{key}</arg_key><arg_value>{value}</arg_value>" for key, value in arguments.items())
    for text in (
        f"<tool_call>\n<function=write>\n{values}</function>\n</tool_call>",
        f"<tool_call>write{pairs}</tool_call>",
        f"<tool_call>{json.dumps({'name': 'write', 'arguments': arguments})}</tool_call>",
        f"[write(path='a.md', content={content!r})]",
        f'<|tool_call>call:write{{path:<|"|>a.md<|"|>,content:<|"|>{content}<|"|>}}<tool_call|>',
    ):
        assert [c.arguments for c in kept(text).calls] == [arguments], text


@pytest.mark.parametrize(
    "text",
    [
        f"{JSON}\n{JSON.replace('hi', 'ho')}",
        f"<|python_tag|>{JSON}; {JSON.replace('hi', 'ho')}",
        f"[TOOL_CALLS]bash[ARGS]{ARGS}[TOOL_CALLS]bash[ARGS]{ARGS.replace('hi', 'ho')}",
        f"First this.\n{QWEN}\nAnd then:\n{HERMES.replace('hi', 'ho')}",
        f"```json\n{JSON}\n```\n```json\n{JSON.replace('hi', 'ho')}\n```",
        f"First I'll greet:\n```json\n{JSON}\n```\nAnd again:\n```json\n{JSON.replace('hi', 'ho')}\n```",
        (QWEN + "\n" + QWEN.replace("hi", "ho")).replace("</parameter>\n", ""),
        'bash(command="echo hi")\nbash(command="echo ho")',
    ],
)
def test_several_calls_keep_their_order(kept, text):
    assert [c.arguments["command"] for c in kept(text).calls] == ["echo hi", "echo ho"]


@pytest.mark.parametrize(
    ("reply", "commands"),
    [
        (Reply(reasoning=f"Time to act.\n{HERMES}"), ["echo hi"]),
        (Reply("\n\n", reasoning=f"Maybe\n{QWEN.replace('hi', 'no')}\nNo, rather:\n{QWEN}"), ["echo hi"]),
        (Reply(reasoning=f"First:\n{QWEN}\nThen:\n{QWEN.replace('hi', 'ho')}"), ["echo hi", "echo ho"]),
        (Reply(HERMES, reasoning=HERMES), ["echo hi"]),
        (Reply(reasoning=f"{HERMES}\nBut that is not needed."), []),
        (Reply(reasoning=f"I could run\n{HERMES}"), []),
        (Reply(reasoning=HERMES, stop="length"), []),
        (Reply(f"<reasoning>\n{HERMES}\nNo.\n</reasoning>\nIt is fine."), []),
        (Reply("It is fine.", reasoning=HERMES), []),
        (Reply(reasoning=HERMES, calls=(Call("1", "bash", {"command": "echo real"}),)), ["echo real"]),
    ],
)
def test_a_call_in_the_reasoning_is_made_only_if_the_reply_ends_there(kept, reply, commands):
    assert [c.arguments["command"] for c in kept(reply).calls] == commands


def test_a_call_copied_from_a_file_is_not_made(small, work):
    work.put({"notes.md": HERMES.replace("echo hi", "touch ran")})
    small().run(call("read", path="notes.md"), HERMES.replace("echo hi", "touch ran"))
    assert list(work.files()) == ["notes.md"]


def test_a_whole_call_runs_and_the_cut_one_after_it_is_explained(small, work):
    one = small()
    one.run(Reply(f"{HERMES.replace('echo hi', 'touch a')}\n{QWEN[:55]}", stop="length"))
    assert list(work.files()) == ["a"]
    assert "Send less at a time" in one.news(1)


def test_a_broken_call_is_explained_and_nothing_inside_it_runs(small, work):
    one = small()
    inner = HERMES.replace("echo hi", "touch ran")
    one.run(f'<tool_call>{{"name": "write", "arguments": {{"path": "a", "content": @</tool_call>\n{inner}')
    assert not work.files()
    assert "one complete JSON object" in one.news(1)


@pytest.mark.parametrize("text", [HERMES, QWEN, f"```json\n{JSON}\n```", "[bash(command='echo hi')]", JSON])
def test_markup_is_never_shown(small, text):
    one = small()
    one.run(f"Let me greet them.\n{text}")
    assert "".join(delta.text for delta in one.seen(events.TextDelta)) == "Let me greet them.done"
    assert one.notices("repair") == ["Found a call to bash in the reply's text."]


@pytest.mark.parametrize("text", [*TALK[:6], "If a < b, use x[0] or {1: 2}.  \n"])
def test_words_that_were_held_back_are_shown_after_all(small, text):
    one = small(text)
    one.agent.run("Explain.")
    assert "".join(delta.text for delta in one.seen(events.TextDelta)) == text


def test_an_answer_with_plain_json_in_it_still_streams(small):
    one = small('Use this:\n```json\n{"name": "app", "version": "1.0.0"}\n```\n' + " ".join(map(str, range(200))))
    one.agent.run("Explain.")
    assert max(len(delta.text) for delta in one.seen(events.TextDelta)) < 120


@pytest.mark.parametrize("residue", ["<｜DSML｜function_calls", "\n</parameter>\n</function>", "\n<tool_call>"])
def test_what_a_server_left_of_a_call_is_dropped(kept, residue):
    assert kept(Reply(f"Looking.{residue}", calls=call("read", path="a").calls)).text == "Looking."


def test_a_request_for_words_gets_them_without_markup_and_no_call_that_could_run(small):
    one = small()
    one.run()
    one.model.steps = [f"The work so far.\n{HERMES}"]
    reply = asyncio.run(one.agent.consult(replace(one.agent.context.request(), may_call=False)))
    assert (reply.text, reply.calls) == ("The work so far.", (Call("", "bash", cut=True),))


def test_the_large_profile_runs_nothing_from_text(trial):
    assert trial(HERMES, profile="large").agent.run("Go.").answer == HERMES


CASES = [json.loads(line) for line in (Path(__file__).parents[2] / "cases/calls.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_recorded_shapes_over_http(small, server, work, case):
    work.put(case["files"])
    server.steps = [call("read", path=name) for name in case["files"]]
    server.steps += [Raw(response["chunks"]) for response in case.get("responses", [])]
    if reply := case.get("reply"):
        calls = tuple(
            Call(f"c{n}", c["name"], unparsed=c["arguments"]) for n, c in enumerate(reply.get("tool_calls", []))
        )
        stop = "length" if reply["finish_reason"] == "length" else "end"
        server.steps.append(Reply(reply["content"], reply.get("reasoning", ""), calls, stop))
    small(model="scripted", base_url=server.url, features={"undo": False}).agent.run("Do the task.")
    assert work.files() == {name: text.encode() for name, text in case["expect_files"].items()}
