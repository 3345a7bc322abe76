"""Every secret here is made up. Tokens are put together from parts, so that no scanner takes them for real."""

import base64
import json
import random
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pith
from pith.core.filter import Filter
from pith.plugins.secrets.masking import Masker
from pith.plugins.secrets.patterns import MASK
from pith.plugins.secrets.values import is_secret

NOISE = base64.b64encode(random.Random(1).randbytes(600)).decode()
PLAIN = re.sub(r"\W", "", NOISE)
ROWS = [NOISE[:64], NOISE[64:128], NOISE[128:192], NOISE[192:214] + "=="]
KEY = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *ROWS, "-----END RSA " + "PRIVATE KEY-----"])
TOKENS = [
    *(prefix + PLAIN[:40] for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-")),
    *(prefix + PLAIN[:40] for prefix in ("xoxb-1-", "AIza", "hf_", "npm_", "sk_live_")),
    "AKIA" + PLAIN[:16].upper(),
    f"eyJ{PLAIN[:20]}.eyJ{PLAIN[20:50]}.{PLAIN[50:90]}",
]
KNOWN = ["madeUp-7hT2pX9v", "correct horse battery 9", 'pä"ss,w/örd 12']
ORDINARY = [
    "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
    f'"integrity": "sha512-{NOISE[:88]}"',
    "postgres://postgres:postgres@localhost:5432/db redis://:${REDIS_PASSWORD}@cache https://user:password@host",
    "https://example.com:8443/a@b git@github.com:me/repo.git",
    'API_KEY = os.environ["API_KEY"]\nf(API_KEY=settings.key2, TOKEN=OAUTH2_TOKEN)\nTOKEN=$(cat file1)',
    "OPENAI_API_KEY=your-key-here-123 MAX_TOKENS=100000000 KEY_FILE=/etc/ssl/key1.pem SECRET_NAME=my-secret-v2",
    "task-runner-configuration-2024-abcdef sk-fading-circle-animation-wrapper-2 npm_config_registry_for_this_project",
    f"f(password=sha256_hash, token=oauth2Token) /list?page_token={PLAIN[:24]} Bearer authentication_scheme",
    "ghp_" + "x" * 36 + " hf_hub_download_with_a_very_long_function_name",
    'if text.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    return parse(text, "-----END RSA PRIVATE KEY-----")\n',
    f"-----BEGIN CERTIFICATE-----\n{NOISE[:64]}\n-----END CERTIFICATE-----",
]


@pytest.fixture
def masker(state):
    made = Masker(state / "mask-key")
    for value in KNOWN:
        made.learn(value)
    made.learn("shop_backend", everywhere=False)
    return made


@pytest.mark.parametrize("secret", TOKENS + KNOWN)
def test_a_secret_is_masked_and_nothing_around_it(masker, secret):
    for around in ("{}", "a={} b", '"x\\n{}",', "Bearer%20{}", "密钥{}。"):
        assert re.sub(MASK, "{}", masker.mask(around.format(secret))) == around


@pytest.mark.parametrize(
    "text",
    ["mysql://me:{}@db/x", "export STRIPE_SECRET={}\n", 'declare -x DB_PASSWORD="{}"', "a/.env:3:PGPASSWORD='{}' # x"],
)
def test_a_secret_is_told_by_its_context(masker, text):
    assert re.sub(MASK, "{}", masker.mask(text.format("n0t-Real-at4ll"))) == text


@pytest.mark.parametrize(
    "text",
    [
        "Server=db;Password={};Port=1",
        "GET /v1?api_key={}&n=1",
        "https://{}@example.invalid",
        "Authorization: Bearer {}",
    ],
)
def test_a_generated_secret_is_told_by_more_contexts(masker, text):
    assert re.sub(MASK, "{}", masker.mask(text.format(PLAIN[:24]))) == text


@pytest.mark.parametrize(
    "text",
    [
        KEY,
        KEY.replace("\n", "\r\n"),
        json.dumps({"private_key": KEY}),
        "\n".join(f"keys/id.pem:{n}:{row}" for n, row in enumerate(KEY.split("\n"))),
        " +\n".join(f'    "{row}\\n"' for row in KEY.split("\n")),
        KEY.replace("\n", " "),
        KEY[:170],
    ],
)
def test_a_private_key_is_masked_line_by_line(masker, text):
    masked = masker.mask(text)
    assert not [row for row in ROWS if row[:10] in masked]
    assert (masked.count("\n"), masked.count("-----")) == (text.count("\n"), text.count("-----"))


def test_a_value_is_masked_in_json_and_in_a_url(masker):
    assert "12" not in re.sub(MASK, "", masker.mask(json.dumps(KNOWN[2]) + " p%C3%A4%22ss%2Cw%2F%C3%B6rd%2012"))


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(masker, text):
    assert masker.mask(text) == text


def test_piths_own_source_is_left_alone(masker):
    sources = [path.read_text() for path in Path(pith.__file__).parent.rglob("*.py")]
    assert [source[:80] for source in sources if masker.mask(source) != source] == []


@pytest.mark.parametrize(
    "line",
    [
        "DB_PASSWORD=hunter2",
        "SMTP_PASS=open sesame now",
        "AWS_SECRET_ACCESS_KEY=/" + NOISE[:39],
        "HEROKU_API_KEY=123e4567-e89b-12d3-a456-426614174000",
        "SECRET_KEY_BASE=3f786850e387550fdab836ed7e6dc881de23001b",
        "STRIPE_KEY=" + PLAIN[:20],
        "githubToken=" + PLAIN[:20],
        "JWT_SECRET=supersecretsigningwords",
        "DB_PASSWORD=$tr0ng!pass",
    ],
)
def test_secret_variables(line):
    assert is_secret(*line.split("=", 1))


@pytest.mark.parametrize(
    "line",
    [
        "POSTGRES_PASSWORD=postgres",
        "DB_PASSWORD=password123",
        "API_KEY=your_api_key_here",
        "SECRET_KEY=change-me",
        "API_TOKEN=${OTHER_TOKEN}",
        "PWD=/home/me/Project1",
        "OLDPWD=/home/me/Project1",
        "SSH_AUTH_SOCK=/tmp/ssh-Xy12/agent.1",
        "GOOGLE_APPLICATION_CREDENTIALS=/home/me/key.json",
        "GIT_AUTHOR_NAME=Some Body2",
        "TOKENIZERS_PARALLELISM=disabled-4-now",
        "SORT_KEY=created_at",
        "TOKEN_URL=https://example.com/oauth2/token",
        "STRIPE_PUBLISHABLE_KEY=" + PLAIN[:20],
        "GIT_COMMIT=3f786850e387550fdab836ed7e6dc881de23001b",
    ],
)
def test_ordinary_variables(line):
    assert not is_secret(*line.split("=", 1))


def test_masks_differ_between_secrets_and_between_users(masker, state):
    assert masker.mask(TOKENS[0]) == Masker(state / "mask-key").mask(TOKENS[0]) != masker.mask(TOKENS[1])
    assert masker.mask(TOKENS[0]) != Masker(state / "another-users-key").mask(TOKENS[0])


PIECES = [*TOKENS[::4], *KNOWN, KEY, "A_TOKEN=n0t-Real-at4ll", "x://u:n0t-Real-at4ll@h", *ORDINARY[:3], "correct", "文"]
PIECES += ["shop_backend", "db_password", ":", "= ", "--password", "Bearer", PLAIN[:24]]
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " ", "\n", '"', ","])), max_size=6).map(
    lambda pairs: "".join(piece + gap for piece, gap in pairs)
)


def streamed(masker, text, size):
    text_filter, passed, held = Filter(), "", ""
    text_filter.add(masker.mask, masker.hold)
    for at in range(0, len(text), size):
        ready, held = text_filter.split(held + text[at : at + size])
        passed += ready
    return passed + text_filter(held)


@settings(max_examples=200)
@given(TEXTS, st.integers(1, 70))
def test_chunks_make_no_difference_and_masking_twice_makes_none(masker, text, size):
    masked = masker.mask(text)
    assert streamed(masker, text, size) == masked == masker.mask(masked)
    assert masked.count("\n") == text.count("\n")


def test_a_token_in_one_endless_line_is_not_cut_in_two(masker):
    text = json.dumps([TOKENS[3]] * 2000, separators=(",", ":"))
    assert streamed(masker, text, 4099) == masker.mask(text)


def test_text_without_spaces_still_streams(masker):
    assert masker.hold("这是一个很长的句子") == 0
