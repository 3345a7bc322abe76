import json

from manual.pages import fill, runs

from pith.testing import call


def bash(command):
    return call("bash", command=command)


@runs(skill="name: release", lines=["/skills", "/git:sync", "/custom:NAME"])
def test_skills_and_commands_are_listed_loaded_and_run_by_name(reader, work, skill, lines):
    work.put({".pith/skills/any/SKILL.md": skill})
    work.put({".pith/commands/git/sync.md": "Sync it.", ".pith/commands/undo.md": "Take it back."})
    done = reader.turn(call("skill", name="release"))
    assert "How to cut a release." in reader.sent(0) and "checklist" not in reader.sent(0)
    assert "Follow references/checklist.md." in done.texts[0]
    listing, *_ = reader.commands([*lines[:2], fill(lines[2], NAME="undo"), "/release 1.2.0"])
    assert "release" in listing and "skills/any" in listing
    assert "Sync it." in reader.sent(0) and "Take it back." in reader.sent(1)
    assert "Run `scripts/bump.sh 1.2.0`." in reader.sent(2)


@runs(config="Leave pushing")
def test_one_hook_refuses_a_push_and_one_sends_the_model_back(reader, config):
    reader.configure(config)
    reader.stand_in("npm", '[ -e fixed ] || { echo "$1 fails"; exit 1; }')
    done = reader.turn(bash("git push"), "All done.", bash("touch fixed"))
    assert done.statuses == ["refused", "ok"] and done.texts[0] == "Leave pushing to the user."
    assert "test fails" in reader.sent(2)


@runs(answer='"decision"')
def test_a_hooks_answer_allows_rewrites_and_tells(reader, home, answer):
    home.put({"answer.json": answer})
    reader.configure("[[hooks]]", 'event = "before_tool"', 'command = "cat ~/answer.json"')
    reader.stand_in("npm", 'echo "ran $1"')
    done = reader.sh("pith -p Install", bash("npm install"))
    assert "ran ci" in reader.sent() and "Used npm ci." in reader.sent() and "Rewrote a call." in done.stderr


@runs(plugin="class Echo", line="pith -m echo")
def test_a_plugins_model(reader, state, server, plugin, line):
    state.put({"plugins/echo.py": plugin})
    for start, first in [(line, ""), ("pith", "/model echo\n")]:
        said = reader.sh(start, typed=f"{first}Anybody there?\n").stdout
        assert "\nAnybody there?" in said and server.requests == []


@runs(source="def decide")
def test_streaming_with_consent_by_program(python, server, work, source):
    work.put({"README.md": "Helo\n"})
    edit = call("edit", path="README.md", old_string="Helo", new_string="Hello")
    assert python(source, bash("rm README.md"), edit, "Fixed.") == "Fixed."
    assert "Only edits are allowed here." in server.last_message(1) and work.files() == {"README.md": b"Hello\n"}


@runs(source="class Licence")
def test_a_typed_answer_with_fewer_tools(python, reader, source):
    assert python(source, "It is MIT.", '{"name": "MIT", "permissive": true}') == "MIT\n"
    assert reader.listed() == {"read", "glob", "grep"}


@runs(source="ScriptedModel(")
def test_a_hook_is_tried_without_a_model(python, server, source):
    assert python(f"{source}print(len(model.requests))") == "2\n" and server.requests == []


@runs(line="--output stream-json", first='"stream"')
def test_the_stream_of_events(reader, line, first):
    events = [json.loads(text) for text in reader.sh(f"pith -p Hello {line}", "Hi.").stdout.splitlines()]
    assert events[0] == json.loads(first)
    last = [event for event in events if event["type"] != "notice"][-1]
    assert (last["type"], last["outcome"]["answer"]) == ("turn_ended", "Hi.")


@runs(plugin="class Limits", table="[plugins.team]", off="features.team")
def test_a_plugin_with_a_setting_and_a_switch(reader, state, plugin, table, off):
    state.put({"plugins/rules.py": plugin})
    for config, status in [([], "ok"), ([table, "longest = 5"], "refused"), ([off], "ok")]:
        reader.configure(*config)
        statuses = reader.turn(bash("echo hello"), bash("echo " + "x" * 200)).statuses
        assert statuses == [status, "ok" if off in config else "refused"]
