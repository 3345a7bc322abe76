import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith import CommandError
from pith.plugins.skills import skills
from pith.testing import call
from support.harness import need
from support.install_servers import PARTS


def skill(name="release", description="How to cut a release.", body="Tag it with 4417.", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"


@pytest.mark.parametrize("holder", [".agents", ".claude", ".pith"])
@pytest.mark.parametrize("at_home", [False, True])
def test_the_prompt_has_the_description_and_the_tool_brings_the_body(trial, work, home, holder, at_home):
    (home if at_home else work).put({f"{holder}/skills/release/SKILL.md": skill()})
    t = trial()
    t.run(call("skill", name="release"))
    assert "- release: How to cut a release." in t.model.requests[0].system
    assert "4417" not in str(t.model.requests[0])
    assert "Tag it with 4417." in t.results[0].text


def test_without_skills_the_prompt_pays_nothing(trial):
    t = trial()
    t.run()
    assert "skill" not in str(t.model.requests[0]).lower().replace(str(t.agent.workspace.root).lower(), "")


def test_a_small_model_reaches_a_skill_through_the_gateway(trial, work):
    work.put({".agents/skills/release/SKILL.md": skill()})
    t = trial(profile="small", yes=False)
    t.run(call("more", tool="skill", arguments={"name": "release"}))
    assert "4417" in t.results[0].text


def test_bundled_files_at_home_can_be_read_and_run_but_not_changed(trial, home):
    folder = home / ".claude/skills/release"
    home.put({f"{folder}/SKILL.md": skill(), f"{folder}/scripts/go.sh": "echo ran-$((40 + 2))\n"})
    script = folder / "scripts/go.sh"
    t = trial(yes=False)
    t.run(call("skill", name="release"), call("read", path=str(script)))
    assert f"{folder}, which holds: scripts/" in t.results[0].text
    assert "echo ran" in t.results[1].text
    t = trial()
    t.run(call("bash", command=f"bash {script}"), call("edit", path=str(script), old_string="ran", new_string="x"))
    assert "ran-42" in t.results[0].text
    assert script.read_text() == "echo ran-$((40 + 2))\n"


def test_awkward_files_load_and_hopeless_ones_are_named(trial, work):
    work.put(
        {
            ".claude/skills/a/SKILL.md": "\ufeff" + skill("a", "Use when: asked").replace("\n", "\r\n"),
            ".claude/skills/group/b/skill.md": "# Bare heading\nText.",
            ".claude/skills/c/SKILL.md": skill("Not A Name"),
            ".claude/skills/open/SKILL.md": "---\nname: open\n",
            ".claude/skills/binary/SKILL.md": b"\0\1\2",
            ".claude/skills/empty/SKILL.md": "",
            ".claude/skills/README.md": "Not a skill.",
        }
    )
    t = trial()
    t.run()
    listed = t.model.requests[0].system.partition(skills.HEADING)[2]
    assert re.findall(r"(?m)^- .*", listed) == [
        "- a: Use when: asked",
        "- c: How to cut a release.",
        "- b: Bare heading",
    ]
    assert [text.split("/")[2] for text in t.notices("skills")] == ["binary", "empty", "open"]


def test_the_project_beats_home_and_a_subfolder_sees_its_repository(trial, work, home):
    work.commit({".agents/skills/release/SKILL.md": skill(body="project"), "app/x": ""})
    home.put({".agents/skills/release/SKILL.md": skill(body="home")})
    t = trial(root=work / "app")
    t.run(call("skill", name="release"))
    assert t.results[0].text.endswith("\nproject")


@pytest.mark.parametrize("link", ["file", "folder", "dotenv"])
def test_an_untrusted_link_brings_no_other_file_into_the_prompt(trial, work, home, link):
    home.put({"notes/SKILL.md": "private-7731"})
    work.put({".env": "private-7731", ".agents/skills/x/other": ""})
    if link == "folder":
        (work / ".agents/skills/y").symlink_to(home / "notes")
    else:
        (work / ".agents/skills/x/SKILL.md").symlink_to(home / "notes/SKILL.md" if link == "file" else work / ".env")
    t = trial()
    t.run()
    assert "7731" not in str(t.model.requests)
    assert len(t.notices("skills")) == 1


def test_links_between_the_usual_folders_load_once(trial, work):
    work.put({".agents/skills/release/SKILL.md": skill(), ".claude/skills/.keep": ""})
    (work / ".claude/skills/release").symlink_to("../../.agents/skills/release")
    for number in range(40):
        (work / f".claude/skills/loop{number}").symlink_to(".")
    t = trial()
    t.run()
    assert t.model.requests[0].system.count("- release:") == 1
    assert not t.notices("skills")


def test_a_skill_can_be_for_the_user_alone_or_the_model_alone(trial, work, command):
    work.put(
        {
            ".claude/skills/deploy/SKILL.md": skill("deploy", body="To $0.", more="disable-model-invocation: true\n"),
            ".claude/skills/lore/SKILL.md": skill("lore", more="user-invocable: false\n"),
        }
    )
    t = trial()
    t.run(call("skill", name="deploy"))
    assert "deploy" not in t.model.requests[0].system
    assert t.results[0].status == "error"
    assert "- lore:" in t.results[0].text
    assert command(t, "/deploy staging").text.endswith("To staging.")
    assert ".claude/skills/lore/SKILL.md" in command(t, "/skills")
    with pytest.raises(CommandError):
        command(t, "/lore")


def test_a_skill_can_name_its_own_folder(trial, home, command):
    body = "In ${CLAUDE_SKILL_DIR}: !`cat ${PITH_SKILL_DIR}/note`"
    home.put({".claude/skills/a b/SKILL.md": skill(body=body), ".claude/skills/a b/note": "4417"})
    assert command(trial(), "/release").text.endswith(f"In {home / '.claude/skills/a b'}: 4417")


def test_the_tool_runs_no_inline_command_even_when_trusted(trial, work):
    work.put({".claude/skills/release/SKILL.md": skill(body="State: !`touch ran`")})
    t = trial(trust=True)
    t.run(call("skill", name="release"))
    assert "run `touch ran`" in t.results[0].text
    assert not (work / "ran").exists()


def test_a_long_skill_is_cut_at_its_end_and_says_where_to_go_on(trial, work):
    work.put({".claude/skills/release/SKILL.md": skill(body="\n".join(f"step {n}" for n in range(1000)))})
    t = trial(output_limit=2000)
    t.run(call("skill", name="release"))
    *_, last, ending = t.results[0].text.split("\n")
    line = int(re.fullmatch(r"\[The skill goes on: read .*SKILL.md from line (\d+).\]", ending)[1])
    assert last in (work / ".claude/skills/release/SKILL.md").read_text().split("\n")[line - 1 : line + 8]


def test_hundreds_of_skills_stay_within_the_budget_and_can_still_be_found(trial, work):
    work.put({f".agents/skills/s{n}/SKILL.md": skill(f"skill-{n:03}", f"About topic{n}x. " * 20) for n in range(400)})
    t = trial(context_window=32_768, profile="small")
    t.run(call("skill", name="topic399x"), call("skill", name="skill-399"))
    assert len(t.model.requests[0].system.partition(skills.HEADING)[2]) <= 32_768 * 4 // 50 + 1
    assert "- skill-399:" in t.results[0].text
    assert "4417" in t.results[1].text


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=80), st.integers(80, 16_000))
def test_the_catalogue_never_exceeds_its_budget(lengths, budget):
    many = {f"s{n}": "d" * length for n, length in enumerate(lengths)}
    assert 0 < len(skills.catalogue(many, budget)) <= budget


def test_compaction_is_told_which_skills_were_loaded(trial, work, wait):
    work.put({".claude/skills/release/SKILL.md": skill()})
    t = trial()
    t.run(call("skill", name="release"))
    assert "release/SKILL.md" in "".join(wait(t, t.agent.hooks.collect("before_compact")))


@pytest.mark.full
def test_published_skills_load_unchanged(trial, work):
    published = sorted((PARTS / "published-skills").rglob("SKILL.md"))
    need(published, "published skills: run scripts/parts/published-skills")
    for path in published:
        shutil.copytree(path.parent, work / ".agents/skills" / path.parent.name)
    t = trial()
    t.run(*(call("skill", name=path.parent.name) for path in published))
    assert not t.notices("skills")
    for path, result in zip(published, t.results, strict=True):
        assert f"- {path.parent.name}: " in t.model.requests[0].system
        assert path.read_text().split("\n---\n", 1)[1].strip()[:2000] in result.text
