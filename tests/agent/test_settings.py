import pytest

from pith import SettingsError
from pith.ui.cli import parser, settings_from


def test_each_source_beats_the_one_below(trial, work, state, monkeypatch):
    def steps(**options):
        return trial(**{"trust": True} | options).agent.settings.max_steps

    state.put({"config.toml": "max_steps = 1"})
    assert steps() == 1
    work.put({".pith/config.toml": "max_steps = 2"})
    assert steps() == 2
    work.put({".env": "export PITH_MAX_STEPS='3' # a comment"})
    assert steps() == 3
    assert steps(trust=False) == 1
    monkeypatch.setenv("PITH_MAX_STEPS", "4")
    assert steps() == 4
    assert steps(max_steps=5) == 5


def test_an_untrusted_project_gets_one_line(trial, work):
    work.put({".pith/config.toml": "not even TOML", ".env": "PITH_MODE=yes"})
    [line] = trial().notices("trust")
    assert "--trust" in line


def test_a_profile_is_defaults_that_the_user_can_change(trial, state):
    assert trial(profile="small").agent.settings.output_limit == 16000
    state.put({"config.toml": "[profiles.small]\noutput_limit = 5000"})
    assert trial(profile="small").agent.settings.output_limit == 5000
    assert trial(profile="small", output_limit=7000).agent.settings.output_limit == 7000
    assert trial(profile="large").agent.settings.output_limit == 30000


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("max_step = 3", "no setting 'max_step'. The nearest is 'max_steps'"),
        ("[profiles.small]\nthinq = 'x'", "no setting 'thinq'. The nearest is 'think'"),
        ("[features]\ngatway = false", "no setting 'features.gatway'. The nearest is 'features.gateway'"),
        ("profile = 'tiny'", "'profile'.*auto, small, large"),
        ("max_steps = 'many'", "'max_steps'.*int"),
        ("model = qwen", "not valid TOML.*line 1"),
        ("version = 2", "Upgrade pith"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (b"\0\1\2", "binary"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_the_key_and_the_cure(trial, state, content, told):
    state.put({"config.toml": content})
    with pytest.raises(SettingsError, match=f"config.toml.*{told}"):
        trial()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(trial, work, state, encoding):
    state.put({"config.toml": 'version = 1\r\ninstructions = "Sei höflich"\r\n'.encode(encoding)})
    work.put({".env": "PITH_MAX_STEPS=3\r\nOTHER=é\r\n".encode(encoding)})
    settings = trial(trust=True).agent.settings
    assert (settings.instructions, settings.max_steps) == ("Sei höflich", 3)


def test_set_takes_toml_or_plain_text():
    words = [
        "--set",
        "model=1.5",
        "--set",
        "sampling.top_k=5",
        "--set",
        "deny=['Bash']",
        "--think",
        "512",
        "-y",
        "--plan",
    ]
    assert settings_from(parser().parse_args(words)) == {
        "model": "1.5",
        "sampling": {"top_k": 5},
        "deny": ["Bash"],
        "think": "512",
        "mode": "plan",
        "plan_commands": "yes",
    }
