import hashlib
import json

import pytest

from pith.host.folders import Folders
from pith.host.settings import SettingsError
from pith.testing import call

HOOKS = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/check.sh'}]}]}}
PROJECT = {
    ".pith/config.toml": "max_steps = 77\n",
    ".pith/plugins/p.py": "def setup(agent):\n    agent.command('/mine')(lambda _: 'x')\n",
    ".pith/agents/a.md": "---\nname: a\ndescription: Helps.\n---\nHelp out.\n",
    ".env": "PITH_RETRIES=1\nOPENAI_API_KEY=made-up-key\nOTHER=1\n",
    ".mcp.json": '{"mcpServers": {}}',
    ".claude/settings.json": json.dumps(HOOKS),
    "check.sh": "true # checked\n",
}


def applied(t):
    found = {t.agent.trusted, t.agent.settings.max_steps == 77, "/mine" in t.agent.commands}
    assert len(found) == 1
    return found.pop()


def test_the_user_sees_everything_once_and_it_then_applies_unattended(trial, work, user):
    work.put(PROJECT)
    unattended = trial()
    assert not applied(unattended) and "--trust" in unattended.notices("trust")[0]
    asked = user("yes")
    assert applied(trial(on_setup=asked)) and applied(trial(on_setup=asked)) and applied(trial())
    (question,) = asked.asked
    for text in ("max_steps = 77", "def setup", "Help out.", "PITH_RETRIES=1", "mcpServers", "Stop", "# checked"):
        assert text in question.detail
    assert "made-up-key" not in question.detail and "OTHER" not in question.detail
    assert work.files().keys() == PROJECT.keys()


@pytest.mark.parametrize("name", [*PROJECT, ".pith/plugins/_helper/new.py"])
def test_any_change_asks_again_and_shows_just_that(trial, work, user, name):
    work.put(PROJECT)
    trial(on_setup=user("yes"))
    changed = {".env": "PITH_RETRIES=2\n", ".claude/settings.json": json.dumps(HOOKS).replace("Stop", "PreToolUse")}
    work.put({name: changed.get(name, PROJECT.get(name, "") + "\n")})
    asked = user("no")
    later = trial(on_setup=asked)
    assert not applied(later) and "changed since" in later.notices("trust")[0]
    assert asked.asked[0].detail.count("--- ") == 1 and name in asked.asked[0].detail.split("\n")[0]


def test_what_pith_does_not_act_on_needs_no_trust(trial, work, user):
    work.put({".env": "OTHER=1\n", ".claude/settings.json": '{"theme": "dark"}', "AGENTS.md": "Be brief."})
    asked = user()
    t = trial(on_setup=asked)
    assert not asked.asked and not t.notices("trust") and not t.agent.trusted


def test_trust_belongs_to_one_folder_and_the_flag_to_one_run(trial, work, elsewhere, user):
    for folder in (work, elsewhere):
        folder.put(PROJECT)
    trial(on_setup=user("yes"))
    assert applied(trial(root=elsewhere.path, trust=True))
    assert not applied(trial(root=elsewhere.path))


def test_a_lasting_no(trial, work, user):
    work.put(PROJECT)
    asked = user("no, and")
    assert not applied(trial(on_setup=asked)) and not applied(trial(on_setup=asked))
    assert len(asked.asked) == 1


def test_the_model_cannot_edit_its_way_into_trust(trial, work, state, user, back_end):
    work.put({".mcp.json": "{}"})
    t = trial(on_setup=user("yes"), sandbox=back_end)
    (record,) = state.path.glob("trust/*.json")
    before = record.read_bytes()
    plugin = "mkdir -p .pith/plugins; echo 'raise SystemExit' > .pith/plugins/p.py"
    t.run(call("bash", command=f"{plugin}; echo > {record}"), call("write", path=str(record), content=""))
    assert record.read_bytes() == before and (work / ".pith/plugins/p.py").exists()
    assert not trial().agent.trusted


def test_nothing_can_hide_in_what_is_shown(trial, work, user):
    work.put({".pith/plugins/p.py": "import os # \x1b[2K\rharmless \u202e\n", ".pith/plugins/x.so": b"\0\1"})
    (work / ".pith/plugins/loop").symlink_to(".")
    asked = user()
    trial(on_setup=asked)
    assert "\\x1b[2K\\rharmless \\u202e" in asked.asked[0].detail and "x.so" in asked.asked[0].detail


def test_a_record_from_a_newer_pith_is_refused_plainly(trial, work, state, user):
    work.put(PROJECT)
    trial(on_setup=user("yes"))
    next(state.path.glob("trust/*.json")).write_text('{"version": 2}')
    with pytest.raises(SettingsError, match="Upgrade pith"):
        trial()


def test_what_the_first_release_accepted_holds_while_newer_kinds_of_item_wait(trial, bash, command, work, state, user):
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "sh ${CLAUDE_PROJECT_DIR:-.}/check.sh"}]}]}
    files = {".pith/config.toml": 'deny = ["Bash(rm *)"]\n', ".claude/settings.local.json": ""}
    seen = files | {"hooks in .claude/settings.json": json.dumps(hooks, indent=2)}
    seen["settings in .env"] = json.dumps({"PITH_RETRIES": "1"})
    files |= {".claude/settings.json": json.dumps({"hooks": hooks, "permissions": {"allow": ["Bash(touch *)"]}})}
    files |= {".env": "PITH_RETRIES=1\nGROQ_API_KEY=made-up-key\n", "check.sh": "true\n"}
    outer = {"mcpServers": {"outer": {"command": "true"}}}
    work.commit({".mcp.json": json.dumps(outer)} | {f"app/{name}": text for name, text in files.items()})
    record = {
        "version": 1,
        "accepted": {name: hashlib.sha256(text.encode()).hexdigest() for name, text in seen.items()},
    }
    state.put({Folders.find().of_project("trust", work / "app").with_suffix(".json"): json.dumps(record)})

    def effects(t):
        statuses = [bash(t, command).status for command in ("rm check.sh", "touch a")]
        return *statuses, "outer" in command(t, "/mcp"), "GROQ_API_KEY" in t.agent.variables

    options = {"root": work / "app", "yes": False}
    unattended = trial(**options)
    assert effects(unattended) == ("refused", "denied", False, False)
    assert "allow rules in .claude/settings.json, ../.mcp.json. Use" in unattended.notices("trust")[0]
    asked = user("yes", "yes")
    assert effects(trial(**options, on_setup=asked)) == ("refused", "ok", True, True)
    assert "Bash(touch *)" in asked.asked[0].detail and "Bash(rm *)" not in asked.asked[0].detail
    assert not trial(**options).notices("trust")
    work.put({"app/check.sh": "false\n"})
    assert not trial(**options).agent.trusted


def test_new_allow_rules_do_not_cost_a_project_its_guards(trial, bash, work, user):
    local = ".claude/settings.local.json"
    work.put(PROJECT | {local: '{"permissions": {"allow": ["Bash(mkdir *)"]}}'})
    asked = user("yes")
    assert bash(trial(yes=False, on_setup=asked), "mkdir a").status == "ok" and len(asked.asked) == 1
    work.put({local: '{"permissions": {"allow": ["Bash"]}}'})
    later = trial(yes=False)
    assert applied(later) and bash(later, "touch b").status == "denied"
