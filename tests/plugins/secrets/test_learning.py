"""Which secrets are known before the first request, and which words stay readable. Every secret is made up."""

import random
import re
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith.plugins.secrets import extraction, sources
from pith.plugins.secrets.patterns import MASK
from pith.testing import call
from support import secret_forms as forms

PASSWORD = "madeUp-7hT2pX9vKq41"
ALPHABETS = [string.ascii_letters + string.digits, "0123456789abcdef", string.ascii_letters + string.digits + "-_"]


def generated(chance):
    return "".join(chance.choices(chance.choice(ALPHABETS), k=chance.randint(32, 48)))


def chosen(chance):
    """As a person makes one up."""
    words = chance.sample(["otter", "Maple", "quartz", "Lantern", "fjord"], 2)
    return chance.choice(["", "_", "-", "!", "*"]).join(words) + str(chance.randint(10, 9999))


@settings(max_examples=400)
@given(st.sampled_from(forms.ALL), st.integers(0, 10**6), st.booleans())
def test_any_secret_in_any_form_is_found_exactly(form, seed, by_a_person):
    name, line = form
    secret = (chosen if by_a_person and line not in forms.UNNAMED else generated)(random.Random(seed))
    assert secret in set(extraction.from_file(name, line.format(secret) + "\n"))


@pytest.mark.parametrize("seed", range(4))
def test_every_secret_of_a_repository_is_known_wherever_pith_starts(trial, work, state, seed):
    chance, secrets, files = random.Random(seed), [], {}
    work.commit({".gitignore": "private/\n", "app/main.py": ""})
    for name, line in forms.ALL:
        secrets.append(generated(chance))
        path = "/".join([*chance.choices(["api", "private", ".config", "a b"], k=chance.randint(0, 5)), name])
        files[path] = files.get(path, "") + line.format(secrets[-1]) + chance.choice(["\n", "\r\n"])
    work.put(files)
    secrets.append(generated(chance))
    work.git("remote", "add", "origin", f"https://{secrets[-1]}@example.invalid/a")
    work.git("worktree", "add", "-q", str(work.path.parent / "side"))
    start = [{}, {"root": work / "app"}, {"worktree": "w"}, {"root": work.path.parent / "side"}][seed]
    t = trial(**start)
    t.run(*(call("read", path=str(work / path)) for path in files), task="Why do these fail? " + " ".join(secrets))
    assert {result.status for result in t.results} == {"ok"}
    shown = str(t.model.requests) + str(t.events) + "".join(map(str, state.files().values()))
    assert [shown[at - 60 : at + 10] for secret in secrets if (at := shown.find(secret)) >= 0] == []
    assert "EndpointSuffix=example.invalid" in shown


def test_a_worktrees_commit_does_not_hold_a_password_from_the_task(trial, work):
    work.commit({".gitignore": ".env\n"})
    work.put({".env": f"DB_PASSWORD={PASSWORD}\n"})
    work.git("config", "user.name", "t")
    work.git("config", "user.email", "t@example.invalid")
    trial(worktree="w").run(call("write", path="a", content="1"), task=f"Login with {PASSWORD} fails.")
    assert re.fullmatch(f"Login with {MASK} fails.\n", work.git("log", "-1", "--format=%s", "pith/w"))


def test_a_dotenv_above_a_folder_without_git_or_in_an_added_folder_counts(trial, work):
    work.put({".env": f"A_TOKEN=a{PASSWORD}\n", "app/a": "", "lib/x/.env": f"B_TOKEN=b{PASSWORD}\n"})
    t = trial(root=work / "app", add_dirs=[str(work / "lib")])
    t.run(task=f"a{PASSWORD} b{PASSWORD}")
    assert PASSWORD not in str(t.model.requests)


def test_a_search_that_is_cut_short_says_so(trial, work, monkeypatch):
    monkeypatch.setattr(sources, "MOST_FOLDERS", 3)
    work.put({"a/b/c/d/.env": f"DB_PASSWORD={PASSWORD}\n"})
    t = trial()
    t.run(call("read", path="a/b/c/d/.env"))
    assert "shallowest folders" in t.notices("secrets")[0]
    assert PASSWORD not in str(t.model.requests)


def test_settings_about_secrets_are_not_masked(trial, work):
    lines = [
        "TOKEN_ENCODING=cl100k_base",
        "AUTH_TOKEN_COOKIE=access_token",
        "AWS_SECRETS_REGION=us-east-1",
        "PASSWORD_HASHER=Argon2PasswordHasher",
        "TOKEN_COUNTER=Qwen/Qwen2.5-Coder-7B-Instruct",
        "CACHE_KEY=user_profile_v2",
        "MAX_TOKENS=100000",
        "BYPASS=localhost",
        "API_TOKEN=$(keyring get shop token)",
        "PACKAGES=https://example.invalid:8081/repository/@shop/",
        "REQUIRE_TOKEN=disabled",
        "TOKEN_URL=https://ep-a1b2c3d4e5f6a7b8.example.invalid/oauth2/token?grant_type=client_credentials",
        "RELEASE_COMMIT=3f786850e387550fdab836ed7e6dc881de23001b",
        "TENANT_ID=123e4567-e89b-12d3-a456-426614174000",
    ]
    work.put({".env": "\n".join(lines)})
    t = trial()
    t.run(call("read", path=".env"))
    assert re.sub(r"(?m)^\d+\t", "", t.results[0].text).split("\n") == lines


@pytest.mark.parametrize(
    ("word", "path", "source"),
    [
        ("inventory_service", "inventory_service/db.py", "from inventory_service import models\n"),
        ("web3-backend", "package.json", '{"name": "@shop/web3-backend"}\n'),
        ("ShopFront2", "App.java", "class ShopFront2 {}\n"),
        ("administrator", "roles.py", 'ROLE = "administrator"\n'),
        ("sunshine", "notes.txt", "A day of sunshine.\n"),
    ],
)
def test_a_password_that_the_project_uses_as_a_word_is_masked_only_as_a_password(trial, work, word, path, source):
    dotenv = f"DB_PASSWORD={word}\nDB=postgres://app:{word}@db/app\n"
    work.put({".env": dotenv, "compose.yml": f"POSTGRES_PASSWORD: {word}\n", path: source})
    t = trial()

    def rewrite(_):
        return call("write", path=".env", content=re.sub(r"(?m)^\d+\t", "", t.results[2].text) + "\nPORT=1\n")

    in_pieces = call("bash", command="head -c 19 compose.yml; sleep 0.05; tail -c +20 compose.yml")
    t.run(call("glob", pattern="*"), call("read", path=path), call("read", path=".env"), rewrite, in_pieces)
    assert path in t.results[0].text and source.strip() in t.results[1].text
    assert word not in str(t.results[2:])
    assert (work / ".env").read_text() == dotenv + "PORT=1\n"


@pytest.mark.parametrize("word", ["correct-horse-battery", "Summer2024"])
def test_a_password_of_words_that_the_code_does_not_use_is_masked_everywhere(trial, work, word):
    source = f'connect(password="{word}")\nlogin("admin", "Summer2024")\n'
    work.put({".env": f"DB_PASSWORD={word}\n", "app.log": f"rejected {word}\n", "db.py": source})
    t = trial()
    t.run(call("grep", pattern="."), task=f"Is {word} wrong?")
    assert "rejected [secret:" in t.results[0].text
    assert word not in str(t.model.requests)


@pytest.mark.parametrize(
    "make",
    [
        lambda mask: call("write", path=f"{mask}/new.py", content="x"),
        lambda mask: call("write", path=f"{mask[1:-1]}.txt", content="x"),
        lambda mask: call("write", path=".env", content=f"DB_PASSWORD={mask[1:-1]}\n"),
        lambda mask: call("bash", command=f"mkdir \\{mask[:-1]}\\]"),
        lambda mask: call("bash", command=f"echo %5Bsecret%3A{mask[8:-1]}%5D > url"),
        lambda mask: call("save", rows=[{"password": mask}]),
    ],
    ids=["folder", "file name", "no brackets", "escaped", "URL-encoded", "nested in another tool"],
)
def test_a_mask_never_reaches_the_disk_as_text(trial, work, make):
    work.put({".env": f"DB_PASSWORD={PASSWORD}\n"})
    before, t = work.files(), trial()

    @t.agent.tool(listed=True)
    def save(rows: list[dict[str, str]]) -> None:
        """Save rows."""
        (work / "rows").write_text(str(rows))

    t.run(call("read", path=".env"), lambda _: make(re.search(MASK, t.results[0].text)[0]))
    assert t.results[1].status == "refused" and "mask" in t.results[1].text
    assert work.files() == before and len(list(work.path.iterdir())) == 1
