"""With -p: mentions, -C, --output-schema, and the refused calls."""

import json
import subprocess

import pytest

from pith.testing import call
from support.pictures import png

SCHEMA = {"$ref": "#/definitions/Count", "definitions": {"Count": {"properties": {"n": {"type": "integer"}}}}}


def test_files_lines_and_pictures_attach_and_a_miss_is_named(cli, server, work):
    work.put({"a.txt": "one\ntwo\nthree\nfour\n", "b c.txt": "five\nsix\n", "shot.png": png(), "piped.txt": "seven"})
    task = 'See @a.txt:2-3, @"b c.txt":2 and @shot.png; not @gone.txt, @Makefile, @a.txt:3-2 or @a.txt:9.'
    done = cli.finish(cli.start(task=task, stdin=subprocess.PIPE), "@piped.txt")
    text, picture = server.last_message()
    words = "one two three four five six seven"
    assert [word for word in words.split() if f"\t{word}" in text["text"]] == ["two", "three", "six"]
    assert picture["type"] == "image_url"
    for miss in ("@gone.txt matches no file", "@Makefile matches no", "@a.txt:3-2 names no lines", "there are 4 lines"):
        assert miss in done.stderr


def test_addresses_and_code_are_no_mentions(cli, work):
    work.put({"property": "a file"})
    code = '@app.route("/")\n@pytest.fixture\n@property\ndef f(): a @ b\n@@ -1 +1 @@\n```css\n@media print\n```\n'
    done = cli.run(task=f"Mail me@example.com about `@cache`:\n{code} * @param x\n@Override\npublic void f()")
    assert "ttached" not in done.stderr


def test_another_folder(cli, work):
    work.put({"sub/a.txt": ""})
    assert cli.run(call("write", path="b", content="x"), flags=["--yes", "-C", "sub"]).returncode == 0
    assert (work / "sub/b").exists()
    assert "Do the task." in cli("-C", "sub", "sessions").stdout
    done = cli.run(flags=["-C", "sub/a.txt"])
    assert done.returncode == 2 and "Not a directory" in done.stderr


def test_an_answer_is_held_to_the_schema(cli, server, work):
    work.put({"s.json": json.dumps(SCHEMA).encode("utf-8-sig")})
    flags = ["--output-schema", "s.json"]
    assert cli.run('{"n": "two"}', '```json\n{"n": 2}\n```', flags=flags).stdout == '{"n":2}\n'
    assert "at $.n: 'two' is not of type 'integer'" in server.last_message()
    assert json.loads(cli.run('{"n": 3}', flags=[*flags, "--output", "json"]).stdout)["value"] == {"n": 3}
    done = cli.run("Two.", flags=flags)
    assert (done.returncode, done.stdout) == (3, "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not valid JSON"), ('{"type": "int"}', "at $.type"), ('{"items": {"$ref": "URL"}}', "not in that file")],
)
def test_a_bad_schema_is_refused_before_any_request(cli, server, work, text, cause):
    work.put({"s.json": text.replace("URL", server.url)})
    done = cli.run(flags=["--output-schema", "s.json"])
    assert (done.returncode, server.headers) == (2, []) and cause in done.stderr


def test_the_json_names_each_refused_call(cli):
    steps = call("bash", command="touch a"), call("bash", command="rm b")
    done = cli.run(*steps, flags=["--output", "json", "--set", 'deny=["Bash(rm *)"]'])
    refused = [(one["tool"], one["arguments"]["command"], one["status"]) for one in json.loads(done.stdout)["refused"]]
    assert refused == [("bash", "touch a", "denied"), ("bash", "rm b", "refused")]
