"""Native calls with damaged JSON, foreign names or wrong types."""

import pytest

from pith import Reply
from pith.core.messages import Call
from pith.testing import call

HI = ("bash", {"command": "echo hi"})
EDIT = ("edit", {"path": "a", "old_string": "x", "new_string": "y"})


def sent(name, arguments):
    return Reply(
        calls=(Call("1", name, unparsed=arguments) if isinstance(arguments, str) else Call("1", name, arguments),)
    )


def writes(content):
    return "write", {"path": "a", "content": content}


@pytest.mark.parametrize(
    ("name", "arguments", "meant"),
    [
        ("bash", '{command: "echo hi"}', HI),
        ("bash", "{“command”: “echo hi”}", HI),
        ("bash", '```json\n{"command": "echo hi"}\n```', HI),
        ("bash", '{"command": "echo hi"}</tool_call>', HI),
        ("bash", '{"command": "echo hi"}<|call|>', HI),
        ("bash", '{"command": "echo hi"}"}', HI),
        ("bash", '{}{"command": "echo hi"}', HI),
        ("bash", '[{"command": "echo hi"}]', HI),
        ("bash", '"{\\"command\\": \\"echo hi\\"}"', HI),
        ("bash", '"echo hi"', HI),
        ("bash", '{"command": "echo hi" // greet\n}', HI),
        ("bash", '{/* greet */ "command": "echo hi",,}', HI),
        ("bash", "<parameter=command>\necho hi\n</parameter>", HI),
        ("bash", '{"command": "echo "a b" "}', ("bash", {"command": 'echo "a b" '})),
        ("write", '{"path": "a" "content": "x"}', writes("x")),
        ("write", '{"path": "a", "content": "one\n\ttwo\n"}', writes("one\n\ttwo\n")),
        ("write", '{"path": "a", "content": "d = {"k": "v", "l": "w"}\\n"}', writes('d = {"k": "v", "l": "w"}\n')),
        ("write", '{"content": "print("hi")", "path": "a"}', writes('print("hi")')),
        ("write", '{"path": "a", "content": "it\\\'s"}', writes("it's")),
        ("write", '{"path": "a", "content": "\\bword\\d\\b\\n"}', writes("\\bword\\d\\b\n")),
        ("write", '{"path": "a", "content": "\\ud83d\\ude00 \\users",}', writes("\U0001f600 \\users")),
        ("write", '{"path": "a", "content": """x\n"y" z"""}', writes('x\n"y" z')),
        ("write", '{"path": "a", "content": "",}', writes("")),
        ("write", "{'path': 'a', 'content': ''}", writes("")),
        ("Bash", {"command": "echo hi", "description": "Greets"}, HI),
        (" bash\n", {"command": "echo hi"}, HI),
        ("functions.bash:0", {"command": "echo hi"}, HI),
        ("default_api:run_shell_command", {"command": "echo hi"}, HI),
        ("bash</arg_value>", {"command": "echo hi</arg_value>"}, HI),
        ("bashcommentary", {"command": "echo hi"}, HI),
        ("bashbash", {"command": "echo hi"}, HI),
        ('bash(command="echo hi")', {}, HI),
        ("tool_call", {"name": "bash", "arguments": {"command": "echo hi"}}, HI),
        ("shell", {"command": ["echo", "hi"], "workdir": "."}, HI),
        ("bash", {"command": '["sh", "-c", "echo hi"]'}, HI),
        ("bash", {"command": ["echo", "a b; c"]}, ("bash", {"command": "echo 'a b; c'"})),
        ("bash", {"arguments": {"command": "echo hi"}}, HI),
        ("bash", {"input": "echo hi"}, HI),
        ("bash", {"command": '<|"|>echo hi<|"|>'}, HI),
        ("bash", {"cmd": "ls", "timeout_ms": 1500}, ("bash", {"command": "ls", "timeout": 1.5})),
        ("bash", {"cmd": "ls", "cwd": "a b"}, ("bash", {"command": "(cd 'a b' || exit\nls\n)"})),
        ("bash", {"command": "ls", "timeout": "2m"}, ("bash", {"command": "ls", "timeout": 120})),
        ("write_to_file", {"path": "a", "content": "x", "line_count": 1, "encoding": "UTF-8"}, writes("x")),
        ("writeFile", {"filePath": "a", "contents": "x"}, writes("x")),
        ("write", {"path": "a", "content": 42}, writes("42")),
        ("write", {"path": "a", "content": "null"}, writes("null")),
        (
            "write",
            {"path": "a.json", "content": {"a": 1}},
            ("write", {"path": "a.json", "content": '{\n  "a": 1\n}\n'}),
        ),
        ("str_replace_editor", {"command": "create", "path": "a", "file_text": "x"}, writes("x")),
        ("str_replace_editor", {"command": "str_replace", "path": "a", "old_str": "x", "new_str": "y"}, EDIT),
        ("edit", {"path": "a", "edits": '[{"oldText": "x", "newText": "y"}]'}, EDIT),
        ("edit", {"file": "\na\n", "search": "x", "replace": "y"}, EDIT),
        ("edit", EDIT[1] | {"replaceAll": "False"}, ("edit", EDIT[1] | {"replace_all": False})),
        (
            "read_file",
            {"path": "a", "start_line": "3", "end_line": 5},
            ("read", {"path": "a", "offset": 3, "limit": 3}),
        ),
        ("read", {"path": ["a"], "limit": 5.0}, ("read", {"path": "a", "limit": 5})),
        ("grep", {"query": "x", "-i": 1}, ("grep", {"pattern": "x", "ignore_case": True})),
    ],
)
def test_what_has_one_reading_is_fixed(kept, name, arguments, meant):
    assert kept(sent(name, arguments)).calls == (Call("1", *meant),)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("bash", '{"command": "touch ran"'),
        ("bash", '{"command": "touch ran", '),
        ("bash", '{"command": "touch ran'),
        ("bash", "touch ran"),
        ("bash", '{"command": "touch ran"} && rm x"}'),
        ("bash", '{"command": "touch ran", "command": "touch other",}'),
        ("bash", {"command": "touch ran", "cmd": "touch other"}),
        ("bash", {"command": ["touch ran", "touch other"]}),
        ("bash", {"command": ["touch", "ran", "&&", "ls"]}),
        ("bash", {"command": "touch ran", "dry_run": True}),
        ("write", '{"path": "ran", "content": "a" + "b"}'),
        ("write", '{"path": "ran", "content": "a\\n", "b\\n"}'),
        ("write", '{"path": "ran", "content": "d = {"k": "v"}'),
        ("write", '{"path": "ran", "content": ...}'),
        ("write", {"path": "ran", "content": None}),
        ("write", {"path": "ran", "content": 1.1}),
        ("write", {"path": "ran", "content": ["a", "b"]}),
        ("write", {"path": "ran", "content": "x", "append": True}),
        ("write", {"path": "ran", "content": "x", "overwrite": False}),
        ("append_file", {"path": "ran", "content": "x"}),
        ("wrote", {"path": "ran", "content": "x"}),
        ("str_replace_editor", {"command": "insert", "path": "ran", "new_str": "x"}),
    ],
)
def test_a_guess_is_never_an_action(small, work, name, arguments):
    one = small()
    one.run(sent(name, arguments))
    assert not work.files()
    assert [result.status for result in one.results] == ["error"]


def test_the_large_profile_fixes_calls_too_and_says_so(trial, work):
    one = trial(profile="large")
    one.run(call("Write", file_path="a", content="x"), call("read", path="a"))
    assert work.files() == {"a": b"x"}
    assert one.notices("arguments") == ["Fixed a call to write."]
    assert one.model.requests[1].messages[1].calls[0].arguments == {"path": "a", "content": "x"}


def test_a_call_through_the_gateway_is_fixed(small):
    one = small()

    @one.agent.tool(read_only=True)
    def double(n: int) -> str:
        """Double a number."""
        return str(2 * n)

    one.run(call("more", tool="double", arguments={"N": "21"}))
    assert one.results[0].text == "42"


def test_a_real_tool_beats_a_foreign_name(small):
    one = small()

    @one.agent.tool(read_only=True)
    def shell(cmd: str) -> str:
        """Something else altogether."""
        return "own"

    one.run(call("Shell", cmd="x"))
    assert one.results[0].text == "own"
