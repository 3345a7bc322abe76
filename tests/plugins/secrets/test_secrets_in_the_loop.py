"""Every secret here is made up."""

import base64
import random
import re

import pytest

from pith import create_agent, events
from pith.models import providers
from pith.plugins.secrets.patterns import MASK
from pith.testing import ScriptedModel, call

PASSWORD, PHRASE = "madeUp-7hT2pX9vKq41", "open sesame right now"
TOKEN = "ghp_" + "m4deUp0x9" * 4
BODY = base64.encodebytes(random.Random(1).randbytes(330)).decode()
KEY = "-----BEGIN " + f"PRIVATE KEY-----\n{BODY}-----END " + "PRIVATE KEY-----\n"


def bash(command):
    return call("bash", command=command)


@pytest.fixture
def everywhere(state):
    """Gives all that the model, a front end, the journal and spill files were given."""

    def gather(session):
        stored = [path.read_text() for pattern in ("**/*.jsonl", "spill/*") for path in state.path.glob(pattern)]
        streams = ["".join(e.text for e in session.seen(kind)) for kind in (events.CallOutput, events.TextDelta)]
        return "\n".join([str(session.model.requests), str(session.events), *streams, *stored])

    return gather


def with_mask(make):
    """A step that uses the first mask that the model has been shown."""
    return lambda request: make(re.search(MASK, str(request.messages))[0])


def test_no_way_of_showing_a_secret_shows_it(trial, work, monkeypatch, everywhere):
    monkeypatch.setenv("MY_PASSPHRASE", PHRASE)
    work.put({".env": f"DB_PASSWORD={PASSWORD}\n", "notes": f"use {TOKEN} for ci\n", "id.pem": KEY})
    session = trial()
    session.run(
        bash("env; cat .env notes"),
        bash(
            "printf 'open sesame '; sleep 0.05; printf 'right now\n'; head -c 20 notes; sleep 0.05; tail -c +21 notes"
        ),
        bash("seq 9000; cat .env notes; seq 9000"),
        bash("grep --color=always Up0x notes"),
        bash("tail -n 3 id.pem"),
        call("read", path="id.pem", offset=3, limit=2),
        call("grep", pattern="."),
        f"So it is {PHRASE}, and {TOKEN}.",
        task=f"Log in with {PASSWORD}.",
    )
    seen = everywhere(session)
    assert [result.status for result in session.results] == ["ok"] * 7
    assert "for ci" in seen
    assert [text for text in (PASSWORD, PHRASE, "m4deUp0x9", *BODY.split()) if text in seen] == []
    assert len(session.notices("secrets")) == 1


@pytest.mark.parametrize("name", [".env", ".env.local", "api/.env", "prod.env"])
def test_a_dotenv_that_appears_in_mid_session_is_learned(trial, work, everywhere, name):
    session = trial()
    session.run(bash("true"))
    work.put({name: f'export A_SECRET="{PHRASE}"\r\nDB=x://u:a{PASSWORD}@h\r\n', "log": f"{PHRASE} a{PASSWORD}"})
    session.run(call("read", path="log"))
    assert re.fullmatch(f"1\t{MASK} {MASK}", session.results[-1].text)


def test_a_secret_that_a_command_makes_and_prints_is_masked(trial, work, everywhere):
    session = trial()
    session.run(bash("v=$(head -c 12 /dev/urandom | base64); echo APP_SECRET=$v > .env; echo made $v"))
    assert (work / ".env").read_text().strip().split("=")[1] not in everywhere(session)


def test_provider_keys_reach_commands_only_when_named(trial, work, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "MY_APP_TOKEN"):
        monkeypatch.setenv(name, name.lower() + "-4417")
    monkeypatch.setenv("SOME_PROXY", PASSWORD)
    trial(pass_env=["ANTHROPIC_API_KEY"], api_key=PASSWORD).run(bash("env > seen"))
    names = {line.split("=")[0] for line in (work / "seen").read_text().splitlines()}
    assert {"ANTHROPIC_API_KEY", "MY_APP_TOKEN"} <= names
    assert not {"OPENAI_API_KEY", "SOME_PROXY"} & names


def test_a_sub_agent_is_guarded_too(trial, work, monkeypatch, everywhere):
    monkeypatch.setenv("OPENAI_API_KEY", PASSWORD)
    work.put({"ci": f"token={TOKEN}\n"})
    session = trial()
    parent = session.agent

    @parent.tool(read_only=True)
    async def delegate() -> str:
        """Hand the task on."""
        async with parent.spawn() as child:
            return (await child.run_async("Do it.")).answer

    edit = with_mask(lambda mask: call("edit", path="ci", old_string=f"token={mask}", new_string=f"t={mask}"))
    session.run(call("delegate"), bash("cat ci; printenv OPENAI_API_KEY > key"), edit, "report")
    assert work.files() == {"ci": f"t={TOKEN}\n".encode(), "key": b""}
    assert TOKEN not in everywhere(session)


@pytest.mark.parametrize(
    "content",
    [f"token={TOKEN}\n", f"url = x://u:{PASSWORD}@h\n", f"X_TOKEN={PASSWORD}\r\n", KEY],
    ids=["token", "url", "assignment", "key"],
)
def test_masks_survive_a_resume_and_restore_in_their_own_file(trial, work, everywhere, content):
    work.put({"ci": content})
    first = trial()
    first.run(call("read", path="ci"))
    first.agent.close()
    seen = re.sub(r"(?m)^\d+\t", "", first.results[0].text)
    mask = re.search(MASK, seen)[0]
    second = trial(resume="latest")
    second.run(
        call("write", path="ci", content=f"{seen}\nmore\n"),
        call("edit", path="ci", old_string=mask, new_string=f"{mask} "),
    )
    assert [result.status for result in second.results] == ["ok", "ok"]
    assert work.files()["ci"].decode().replace(" ", "").split() == [*content.replace(" ", "").split(), "more"]
    assert [text for text in (TOKEN, PASSWORD, *BODY.split()) if text in everywhere(second)] == []


def test_a_mask_works_nowhere_else(trial, work):
    work.put({".env": f"DB_PASSWORD={PASSWORD}\n", "other": "x\n"})
    before = work.files()
    session = trial()
    session.run(
        call("read", path=".env"),
        with_mask(lambda mask: call("write", path="copy", content=mask)),
        with_mask(lambda mask: call("edit", path="other", old_string="x", new_string=mask)),
        with_mask(lambda mask: bash(f"echo 'DB_PASSWORD={mask}' > .env")),
        call("write", path=".env", content="DB_PASSWORD=[secret:00000000]\n"),
    )
    assert [result.status for result in session.results] == ["ok"] + ["refused"] * 4
    assert work.files() == before


def test_a_secret_can_be_taken_out_of_its_file_and_put_back(trial, work):
    work.put({"ci": f"a\nt={TOKEN}\nb\n"})
    trial().run(
        call("read", path="ci"),
        with_mask(lambda mask: call("edit", path="ci", old_string=f"t={mask}\n", new_string="")),
        with_mask(lambda mask: call("edit", path="ci", old_string="b", new_string=f"b\nt={mask}")),
    )
    assert (work / "ci").read_text() == f"a\nb\nt={TOKEN}\n"


def test_text_that_only_looks_like_a_mask_can_be_edited(trial, work):
    work.put({"doc": "such as [secret:1a2b3c4d]"})
    trial().run(call("edit", path="doc", old_string="as [secret:1a2b3c4d]", new_string="as `[secret:1a2b3c4d]`"))
    assert (work / "doc").read_text() == "such as `[secret:1a2b3c4d]`"


def test_an_approval_question_and_an_edits_diff_show_masks(trial, work, everywhere):
    work.put({"conf": f"{KEY}port=1\n"})
    questions = []
    session = trial(yes=False, on_question=lambda q: questions.append(q) or events.Answer(q.options[0]))
    session.run(call("edit", path="conf", old_string="port=1", new_string="port=2"))
    assert "+port=2" in questions[0].detail
    assert [row for row in BODY.split() if row in everywhere(session) + str(questions)] == []


def test_secrets_in_the_settings_are_masked(trial, work):
    work.put({"copy": f"{PASSWORD}\n{PHRASE}"})
    servers = {"s": {"command": "true", "headers": {"Authorization": f"Bearer {PASSWORD}"}}}
    session = trial(mcp_servers=servers, api_key=PHRASE, features={"mcp": False})
    session.run(call("read", path="copy"))
    assert re.fullmatch(f"1\t{MASK}\n2\t{MASK}", session.results[0].text)


@pytest.mark.parametrize("variable", [key for provider in providers.HOSTED for key in provider.key_variables])
def test_each_providers_key_is_kept_from_commands_and_counts_in_a_projects_env(trial, work, monkeypatch, variable):
    monkeypatch.setenv(variable, PASSWORD)
    t = trial()
    t.run(bash(f"echo ${{#{variable}}}"))
    assert t.results[0].text.startswith("0\n")
    work.put({".env": f"{variable}=x\n"})
    monkeypatch.delenv(variable)
    for trust in (False, True):
        with create_agent(ScriptedModel(), root=work.path, trust=trust) as agent:
            assert (variable in agent.variables) == trust
