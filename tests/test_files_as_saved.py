"""A file gives the same result however it was saved, or a message that names the cause."""

import asyncio
import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

import pith
from pith.testing import ScriptedModel, call
from support.harness import Folder

MB = 1 << 20
FORMS = {
    "utf-8": ("utf-8", "\n"),
    "bom-crlf": ("utf-8-sig", "\r\n"),
    "cr": ("utf-8", "\r"),
    "utf-16": ("utf-16", "\r\n"),
    "utf-16-unmarked": ("utf-16-be", "\n"),
    "utf-32": ("utf-32", "\n"),
    "cp1252": ("cp1252", "\r\n"),
}
CONFIG, CLAUDE = ".pith/config.toml", ".claude/settings.json"
SKILL, COMMAND, CARD = ".agents/skills/menu/SKILL.md", ".agents/commands/order.md", ".pith/cards/menu.md"
MENU = "menu\ntea\ncafé au lait\nend\n"
PLUGIN = 'def setup(agent):\n    agent.instructions.append("""Un café.\nMerci.""")\n'
PASSWORD = "made-up-7Hq2xV9z"
DECOMPOSED = unicodedata.normalize("NFD", "café")  # as macOS's Finder writes names


@pytest.fixture
def work(tmp_path):
    return Folder(tmp_path.resolve() / "Zoë's [new] app")


@pytest.fixture(autouse=True)
def home(home, monkeypatch):
    folder = Folder(home / "José García")
    monkeypatch.setenv("HOME", str(folder.path))
    monkeypatch.setenv("PITH_HOME", str(folder / "pith"))
    return folder


@pytest.fixture(params=FORMS)
def saved(request):
    encoding, ending = FORMS[request.param]
    return lambda text: text.replace("\n", ending).encode(encoding)


@pytest.fixture
def play(trial):
    """One turn in the trusted project."""

    def play(*steps, task="Do the task.", **options):
        t = trial(**{"trust": True} | options)
        assert t.run(*steps, task=task).status == "done"
        return t

    return play


@pytest.fixture
def complaints(play):
    """All that the user is warned of, by a turn that looks at every kind of file."""

    def complaints(**options):
        try:
            t = play(call("glob", pattern="*.txt"), profile="small", **options)
        except pith.SettingsError as error:
            return str(error)
        warnings = [notice.text for notice in t.seen(pith.events.Notice) if notice.level != "info"]
        return "\n".join([*warnings, *(result.text for result in t.results if result.status != "ok")])

    return complaints


def slash(work, line):
    async def session():
        async with pith.create_agent(ScriptedModel(), root=work.path) as agent:
            return await agent.run_command(line)

    return asyncio.run(session())


def system(t):
    return t.model.requests[0].system


def hook(command):
    return json.dumps({"hooks": {"SessionStart": [{"hooks": [{"command": command}]}]}}, indent=1, ensure_ascii=False)


# Encodings and line endings, in folders whose names have spaces and accents


def test_settings(play, work, state, saved):
    state.put({"config.toml": saved('instructions = """Sei höflich.\nSei kurz."""\n')})
    work.put({CONFIG: saved('deny = ["Read(Größe.txt)"]\n'), ".env": saved("PITH_RETRIES=2\nPITH_ESCALATE=été\n")})
    settings = play().agent.settings
    assert (settings.instructions, settings.deny) == ("Sei höflich.\nSei kurz.", ["Read(Größe.txt)"])
    assert (settings.retries, settings.escalate) == (2, "été")


def test_a_secret_in_dotenv_is_masked(play, work, saved):
    work.put({".env": saved(f"DB_PASS={PASSWORD}\nCITY=Zürich\n"), "log": f"as {PASSWORD} in Zürich"})
    [result] = play(call("read", path="log")).results
    assert result.text.startswith("1\tas [secret:")
    assert result.text.endswith("] in Zürich")


def test_mcp_servers(play, work, saved):
    program = str(Path(__file__).parent / "plugins/mcp/small_mcp_server.py")
    server = {"command": sys.executable, "args": ["-S", program], "env": {"LOG": "log", "DRINK": "café"}}
    work.put({".mcp.json": saved(json.dumps({"mcpServers": {"s": server}}, indent=1, ensure_ascii=False))})
    assert [result.text for result in play(call("mcp__s__getenv", text="DRINK")).results] == ["café"]


def test_claude_hooks_are_shown_for_trust_with_their_script_and_run(play, work, saved):
    work.put({CLAUDE: saved(hook('sh "$CLAUDE_PROJECT_DIR/mon café.sh"')), "mon café.sh": "echo ran > out"})
    shown = []

    def accept(question):
        shown.append(question.detail)
        return pith.Answer(question.options[0])

    play(trust=False, on_setup=accept)
    assert "echo ran > out" in shown[0]
    assert (work / "out").read_text() == "ran\n"


def test_instructions(play, work, state, saved):
    state.put({"AGENTS.md": saved("Règle 1.\nRègle 2.\n")})
    work.put({"AGENTS.md": saved("Règle 3.\nRègle 4.\n"), "sous dossier/AGENTS.md": saved("Règle 5.\nRègle 6.\n")})
    t = play(call("read", path="sous dossier"))
    assert "instructions\nRègle 1.\nRègle 2." in system(t)
    assert "AGENTS.md\nRègle 3.\nRègle 4." in system(t)
    assert t.news().endswith("folder\nRègle 5.\nRègle 6.")


def test_skills(play, work, saved):
    work.put({".agents/skills/mon café/SKILL.md": saved("---\ndescription: >\n  Für\n  Gäste\n---\nUn thé.\nMerci.\n")})
    t = play(call("skill", name="mon-café"))
    assert "\n- mon-café: Für Gäste" in system(t)
    assert t.results[0].text == "Follow the skill mon-café.\n\nUn thé.\nMerci."


def test_commands(work, saved):
    work.put({".agents/commands/mon café.md": saved("---\ndescription: Order\n---\nUn thé, $0.\nMerci.\n")})
    assert slash(work, "/mon-café Zoë").text == "Un thé, Zoë.\nMerci."


def test_kinds_of_subagent(play, work, saved):
    work.put({".pith/agents/mon goûteur.md": saved("---\ntools: Read\n---\nGoûte le thé.\nMerci.\n")})
    child = play(call("agent", task="Taste.", kind="mon-goûteur"), "Tasted.").model.requests[1]
    assert "Goûte le thé.\nMerci." in child.system
    assert {tool.name for tool in child.tools} - {"more"} == {"read"}


def test_cards(play, state, saved):
    state.put({"cards/mon café.md": saved("---\nkeywords: café crème\n---\nUn thé.\nMerci.\n")})
    assert play(task="Un café crème.", profile="small").news().endswith("\nUn thé.\nMerci.")


def test_memory(play, work, state, saved):
    slash(work, "/memory add First.")
    [path] = state.path.glob("memory/*/PENDING_MEMORY.md")
    path.write_bytes(saved(path.read_text() + "- Le café\n  ferme tôt.\n"))
    slash(work, "/memory add Last.")
    assert "- First.\n- Le café\n  ferme tôt.\n- Last." in system(play())


@pytest.mark.parametrize("saved", ["utf-8", "bom-crlf", "cr"], indirect=True)
def test_plugins(play, work, saved):
    work.put({".pith/plugins/mon café.py": saved(PLUGIN)})
    assert "Un café.\nMerci." in system(play())


@pytest.mark.parametrize("saved", ["cp1252", "utf-16"], indirect=True)
def test_a_plugin_that_is_not_utf8_is_skipped_for_that_reason(complaints, work, saved):
    work.put({".pith/plugins/p.py": saved(PLUGIN)})
    said = complaints()
    assert "p.py" in said
    assert "UTF-8" in said.upper()


@pytest.mark.parametrize("name", [".gitignore", ".pithignore"])
def test_ignore_files(play, work, saved, name):
    work.put(dict.fromkeys(["a.log", "kept.log", "café.txt", "my notes/b.txt", "tea.txt"], ""))
    work.put({name: saved("*.log\n!kept.log\ncafé.txt\nmy notes/\n")})
    assert play(call("glob", pattern="*")).results[0].text.split("\n") == [name, "kept.log", "tea.txt"]


def test_read_and_edit(play, work, saved):
    work.put({"la carte é": saved(MENU)})
    edit = call("edit", path="la carte é", old_string="tea\ncafé", new_string="thé\neau\ncacao")
    assert play(call("read", path="la carte é"), edit).results[0].text == "1\tmenu\n2\ttea\n3\tcafé au lait\n4\tend"
    assert work.files() == {"la carte é": saved("menu\nthé\neau\ncacao au lait\nend\n")}


@pytest.mark.parametrize("pattern", ["^café .*t$", "^(?=c)café .*t$"], ids=["rg", "without-rg"])
def test_grep(play, work, saved, pattern):
    work.put({"la carte é": saved(MENU)})
    assert play(call("grep", pattern=pattern)).results[0].text == "la carte é:3:café au lait"


# Accents that are written as a letter and a mark


def test_grep_finds_a_decomposed_accent(play, work):
    work.put({"f": f"un {DECOMPOSED}\n"})
    assert unicodedata.normalize("NFC", play(call("grep", pattern="café")).results[0].text) == "f:1:un café"


def test_glob_finds_a_decomposed_name(play, work):
    work.put({f"{DECOMPOSED}.txt": ""})
    assert play(call("glob", pattern="café*")).results[0].text == f"{DECOMPOSED}.txt"


def test_pithignore_hides_a_decomposed_name(play, work):
    work.put({f"{DECOMPOSED}.txt": "private", ".pithignore": "café.txt\n"})
    assert play(call("read", path=f"{DECOMPOSED}.txt")).results[0].status == "refused"


def test_a_deny_rule_covers_a_decomposed_name(play, work):
    work.put({f"{DECOMPOSED}.txt": "private"})
    assert play(call("read", path=f"{DECOMPOSED}.txt"), deny=["Read(café.txt)"]).results[0].status == "refused"


def test_a_command_with_a_decomposed_name_can_be_typed(work):
    work.put({f".agents/commands/{DECOMPOSED}.md": "Order."})
    assert slash(work, "/café").text == "Order."


# Damage. Windows PowerShell's >> appends UTF-16 to a file in any encoding.


def test_a_line_appended_in_utf16_leaves_the_secrets_before_it_masked(play, work):
    work.put({".env": f"DB_PASS={PASSWORD}\r\n".encode() + "A=1\r\n".encode("utf-16-le"), "log": PASSWORD})
    assert play(call("read", path="log")).results[0].text.startswith("1\t[secret:")


def test_a_line_appended_in_utf16_leaves_the_patterns_before_it_in_force(play, work):
    work.put({".gitignore": b"a.log\r\n" + "build\r\n".encode("utf-16-le"), "a.log": "", "b.log": ""})
    assert play(call("glob", pattern="*.log")).results[0].text == "b.log"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        pytest.param(".mcp.json", '{\r\n"mcpServers": {},\r\n// none\r\n}', "line 3", id="json-comment"),
        pytest.param(".mcp.json", "\n\n{// none\n}", "line 3", id="json-after-blank-lines"),
        pytest.param(CONFIG, "retries = 2\r\nmodel = “x”\r\n", "line 2", id="toml-curly-quotes"),
        pytest.param(CONFIG, 'version = "1"', "version", id="toml-quoted-version"),
        pytest.param(CONFIG, "retries = " + "9" * 5000, "digits", id="toml-endless-number"),
        pytest.param(".env", 'A=1\nPITH_MODE="plan\n', "line 2", id="dotenv-open-quote"),
        pytest.param(CLAUDE, hook("true").replace("command", "cmd"), "command", id="hook-without-command"),
        pytest.param("AGENTS.md", b"PK\3\4\x14\0\0\0\x08\0\xff\xfe", "binary", id="word-document"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(complaints, work, name, text, cause):
    work.put({name: text})
    said = complaints()
    assert name in said
    assert cause in said.replace(str(work.path), "")


# Limits


@pytest.mark.parametrize(
    "name",
    [
        CONFIG,
        ".env",
        ".mcp.json",
        CLAUDE,
        "AGENTS.md",
        SKILL,
        COMMAND,
        CARD,
        ".pith/agents/a.md",
        ".gitignore",
        ".pithignore",
    ],
)
def test_a_file_over_1_mb_is_named_with_the_limit(complaints, work, name):
    work.put({name: "a" * (MB + 1)})
    said = complaints()
    assert name in said
    assert "the limit is 1,048,576" in said


def test_a_file_of_just_1_mb_is_read(play, work):
    work.put({CONFIG: "\nretries = 2".rjust(MB, "#")})
    assert play().agent.settings.retries == 2


def test_read_and_edit_refuse_a_file_over_32_mb_and_grep_searches_it(play, work):
    work.put({"f": "tea\n" + ("a" * 1023 + "\n") * (32 << 10)})
    edit = call("edit", path="f", old_string="tea", new_string="juice")
    read, edited, found = play(call("read", path="f"), edit, call("grep", pattern="tea")).results
    assert "the limit is 33,554,432" in read.text
    assert "the limit is 33,554,432" in edited.text
    assert found.text == "f:1:tea"


def test_a_memory_over_32_mb_is_named_and_kept(complaints, work, state):
    slash(work, "/memory add First.")
    [path] = state.path.glob("memory/*/PENDING_MEMORY.md")
    path.write_bytes(b"a" * (32 * MB + 1))
    assert "PENDING_MEMORY.md is too large (33,554,433 bytes; the limit is 33,554,432)" in complaints()
    assert path.stat().st_size == 32 * MB + 1


def test_search_passes_over_a_file_over_2_mb(play, work):
    work.put({"within.md": "zebra\n".ljust(2 * MB, "\n"), "over.md": "zebra\n".ljust(2 * MB + 1, "\n")})
    found = play(call("search", query="zebra")).results[0].text
    assert ("within.md" in found, "over.md" in found) == (True, False)


def test_a_project_with_over_1000_files_to_show_needs_the_flag(complaints, work):
    work.put({f".pith/plugins/data/{number}": "" for number in range(1001)})
    assert ".pith/plugins holds too much to show. Use --trust" in complaints(trust=False)


NESTED = {
    "toml-lists": (CONFIG, "sampling.a = " + "[" * 2000 + "]" * 2000),
    "toml-keys": (CONFIG, "[sampling" + ".a" * 2000 + "]"),
    "mcp": (".mcp.json", '{"mcpServers": ' + "[" * 200_000 + "]" * 200_000 + "}"),
    "claude": (CLAUDE, '{"hooks": ' + "[" * 200_000 + "]" * 200_000 + "}"),
    "front-matter": (SKILL, "---\nmetadata: " + "[" * 600 + "]" * 600 + "\n---\nText."),
}


@pytest.mark.parametrize(("name", "text"), NESTED.values(), ids=NESTED)
def test_a_file_that_is_nested_too_deeply_is_called_that(complaints, work, name, text):
    work.put({name: text})
    said = complaints()
    assert name in said
    assert "nested too deeply" in said


@pytest.mark.parametrize("kind", ["toml-lists", "toml-keys", "mcp", "claude"])
def test_such_a_file_in_an_untrusted_project_is_only_skipped(complaints, work, kind):
    name, text = NESTED[kind]
    work.put({name: text})
    assert f"Skipped this project's {name}" in complaints(trust=False)


@pytest.mark.parametrize("trust", [True, False])
@pytest.mark.parametrize("levels", [300, 600, 900])
def test_nesting_that_a_parser_just_accepts_causes_no_crash(complaints, work, levels, trust):
    lists = "[" * levels + "]" * levels
    work.put({CLAUDE: f'{{"hooks": {lists}}}', ".mcp.json": f'{{"mcpServers": {lists}}}'})
    work.put({CONFIG: "sampling.a = " + "[" * (levels // 3) + "]" * (levels // 3)})
    assert ".mcp.json" in complaints(trust=trust)


def test_long_front_matter_is_refused_and_a_long_body_is_not(complaints, work):
    work.put({SKILL: "---\nx: [" + "a," * 9000 + "]\n---\nText.", COMMAND: "---\nx: y\n---\n" + "Text. " * 9000})
    assert complaints() == f"Skipped {SKILL}: it has too much front matter (the limit is 16,384 characters)."


def test_a_damaged_line_in_dotenv_that_is_not_for_pith_is_passed_over(play, work):
    work.put({".env": "PITH_RETRIES=2\nGREETING='it's\n"})
    assert play().agent.settings.retries == 2


def test_glob_finds_a_file_below_more_folders_than_python_can_recurse(play, work):
    folder = work.path
    try:
        for _ in range(1100):
            (folder := folder / "d").mkdir()
        (folder / "f.txt").touch()
        [result] = play(call("glob", pattern="*.txt")).results
        assert result.text == "d/" * 1100 + "f.txt"
    finally:
        subprocess.run(["rm", "-rf", work / "d"], check=True)


@pytest.mark.parametrize("mark", [b"", b"\xff\xfe"])
@pytest.mark.parametrize("line", ["秘密", "секрет", "Don\u2019t", "plain"])
def test_a_line_appended_in_utf16_counts_in_any_script(play, work, mark, line):
    work.put({".pithignore": b"*.log\r\n" + mark + f"{line}/\r\n".encode("utf-16-le"), f"{line}/a": "", "a.log": ""})
    assert play(call("glob", pattern="*")).results[0].text == ".pithignore"


def test_the_rule_for_macos_icon_files_leaves_a_folder_called_icon(play, work):
    work.put({".gitignore": b"Icon\r\r\n", "Icon/index.tsx": "old", "Icon\r": ""})
    t = play(call("glob", pattern="*"), call("bash", command="echo new > Icon/index.tsx"))
    assert t.results[0].text.split("\n") == [".gitignore", "Icon/index.tsx"]
    assert t.seen(pith.events.TurnEnded)[0].outcome.changed == ("Icon/index.tsx",)


def test_a_key_that_a_shell_would_fetch_and_an_editors_swap_file_cause_no_complaint(complaints, work):
    work.put({".env": 'OPENAI_API_KEY="$(op read "op://a/b")"\n', ".env.swp": b"b0VIM\0\0\0\0\1"})
    assert complaints() == ""


def test_grep_gives_each_line_once_when_some_files_are_in_a_legacy_encoding(play, work):
    work.put({"a": "tea\n", "b": "tea\ntea café\ntea\n".encode("cp1252"), "c": "tea\x019=65\x01é\x01\n" * 20})
    rows = play(call("grep", pattern="tea")).results[0].text.split("\n")
    assert rows[:4] == ["a:1:tea", "b:1:tea", "b:2:tea café", "b:3:tea"]
    assert [row.split(":")[:2] for row in rows[4:]] == [["c", str(number)] for number in range(1, 21)]
