import pytest

from pith import Answer, CommandError


@pytest.mark.parametrize(
    ("body", "typed", "task"),
    [
        ("Fix $ARGUMENTS now.", "the  bug", "Fix the  bug now."),
        ("Fix it.", "the bug", "Fix it.\n\nARGUMENTS: the bug"),
        ("From $0 to $ARGUMENTS[1], not $2.", '"a b" c', "From a b to c, not $2."),
        ("$0 $1", "it's so", "it's so"),
        (
            '```sh\nbump.sh "$0" $1\n```\n```sh\ncp $1 x\n```',
            "a b",
            '```sh\nbump.sh "a" b\n```\n```sh\ncp $1 x\n```\n\nARGUMENTS: a b',
        ),
        (r"$1.50, \$1 and $HOME for $0", "a b", "$1.50, $1 and $HOME for a"),
        ("Say $ARGUMENTS", "$0 !`touch ran`", "Say $0 !`touch ran`"),
        ("Write `println!` or `a`", "", "Write `println!` or `a`"),
        ("Got !`echo '$0'; echo two`.", "", "Got $0\ntwo."),
        ("```!\necho a\nexit 3\n```", "", "a\n[exit code 3]"),
        ("!`echo x y | awk '{print $1}'; echo $1` for $ARGUMENTS", "a b", "x\nb for a b"),
        ("Run `bump.sh --to=$0 v$1`, it's awkward: $0.", "a b", "Run `bump.sh --to=a vb`, it's awkward: a."),
        (
            "```sh\ngh pr view $ARGUMENTS[0] $1\n```\nThen $1.",
            "a b",
            "```sh\ngh pr view a $1\n```\nThen b.\n\nARGUMENTS: a b",
        ),
    ],
)
def test_a_command_is_filled_in(trial, work, command, body, typed, task):
    work.put({".claude/commands/go.md": f"---\ndescription: Go.\n---\n{body}\n"})
    assert command(trial(trust=True), f"/go {typed}").text == task


@pytest.mark.parametrize(
    "sample",
    [
        "```sh\ndu -s * | awk '{print $1}'\n```",
        '1. Save this:\n   ~~~\n   cd "$(dirname $0)"\n\n   cp $1 /tmp\n   ~~~',
        "````md\n```\nx\n```\necho $1\n````",
        "    exec server $1",
        '```sh\necho "Usage: $0 FILE"; cat $1\n```',
        "```sh\nawk '{print $0}' $1\n```",
        "Sum with `awk '{n += $1} END {print n}'`.",
        "Sum with awk -F',' '$1 > 3' there.",
        'Begin with `name=$1` or `echo "$1"`.',
        "Define greet() { echo ${USER} $1; } first.",
    ],
)
def test_a_shell_samples_own_parameters_are_kept_and_the_arguments_still_arrive(trial, work, command, sample):
    work.put({".claude/commands/go.md": f"Go.\n\n{sample}", ".claude/commands/all.md": f"Do $ARGUMENTS.\n\n{sample}"})
    t = trial()
    assert command(t, "/go a b").text == f"Go.\n\n{sample}\n\nARGUMENTS: a b"
    assert command(t, "/all a b").text == f"Do a b.\n\n{sample}"


@pytest.mark.parametrize(
    "inline", ["echo $ARGUMENTS", 'echo "$ARGUMENTS"', "echo '$ARGUMENTS'", 'echo "$(echo $ARGUMENTS)"']
)
def test_an_argument_is_only_ever_data_to_an_inline_command(trial, work, command, inline):
    work.put({".claude/commands/go.md": f"!`{inline}`"})
    assert command(trial(trust=True), "/go it's; $(touch ran) & more").text == "it's; $(touch ran) & more"
    assert not (work / "ran").exists()


@pytest.mark.parametrize("inline", ["touch ran", "ls"])
def test_an_untrusted_inline_command_needs_consent(trial, work, command, inline):
    work.put({".claude/commands/go.md": f"Look: !`{inline}`", "seen.txt": ""})
    with pytest.raises(CommandError, match="--trust"):
        command(trial(yes=False), "/go")
    with pytest.raises(CommandError):
        command(trial(yes=False, on_question=lambda question: Answer(text="never")), "/go")
    assert not (work / "ran").exists()
    asked = []
    t = trial(yes=False, on_question=lambda question: asked.append(question) or Answer(question.options[0]))
    text = command(t, "/go").text
    assert inline in asked[0].detail
    assert (work / "ran").exists() if inline == "touch ran" else "seen.txt" in text


def test_the_users_own_inline_command_runs_unasked_but_rules_and_plan_mode_hold(trial, home, work, command):
    home.put({".claude/commands/go.md": "Do !`touch ran`"})
    for options in ({"mode": "plan"}, {"deny": ["Bash(touch *)"]}):
        with pytest.raises(CommandError):
            command(trial(yes=False, **options), "/go")
        assert not (work / "ran").exists()
    command(trial(yes=False), "/go")
    assert (work / "ran").exists()


def test_a_slow_inline_command_is_stopped(trial, home, command):
    home.put({".claude/commands/go.md": "Do !`sleep 60`"})
    with pytest.raises(CommandError, match=r"stopped after 0\.2 s"):
        command(trial(command_timeout=0.2), "/go")


def test_names_come_from_paths_and_never_replace_a_built_in(trial, work, command):
    work.put(
        {
            ".claude/commands/git/sync.md": "---\nargument-hint: [remote] [branch]\n---\n# Sync up\nDo it.",
            ".claude/commands/skills.md": "mine",
            ".claude/commands/mcp.md": "mine",
            ".claude/commands/broken.md": "---\nopen",
        }
    )
    t = trial()
    assert t.agent.commands["/git:sync"].help == "[remote] [branch] Sync up"
    assert "no skills" in command(t, "/skills")
    assert "no MCP servers" in command(t, "/mcp")
    assert command(t, "/custom:skills").text == command(t, "/custom:mcp").text == "mine"
    assert "broken.md" in t.notices("commands")[0]


def test_a_command_works_from_the_command_line(cli, server, work):
    work.put({".agents/commands/greet.md": "Greet $ARGUMENTS."})
    assert cli.run(task="/greet Ada").returncode == 0
    assert server.last_message(0).startswith("Greet Ada.")
