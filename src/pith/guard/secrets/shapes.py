"""What a secret looks like: by its variable's name, by its value, or by a token's well-known form."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

Span = tuple[int, int]
MASK = r"\[secret:[0-9a-f]{8}\]"

# Each form follows its literal prefixes, since looking for a literal is many times faster than any pattern.
_TOKENS = {
    ("sk-",): r"[A-Za-z0-9_-]{20,}",  # OpenAI, Anthropic, DeepSeek, OpenRouter and others
    ("sk_live_", "sk_test_", "rk_live_", "whsec_"): r"[A-Za-z0-9]{16,}",  # Stripe
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "hf_", "npm_", "gsk_", "xai-", "shpat_", "dop_v1_"): r"[A-Za-z0-9]{30,}",
    ("github_pat_", "glpat-", "pypi-Ag", "GOCSPX-", "ya29.", "hvs.", "dckr_pat_"): r"[A-Za-z0-9_-]{20,}",
    ("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"): r"[A-Za-z0-9-]{16,}",  # Slack
    ("hooks.slack.com/services/",): r"[A-Za-z0-9/]{30,}",
    ("AKIA", "ASIA"): r"[A-Z0-9]{16}(?![A-Za-z0-9])",  # AWS
    ("AIza",): r"[A-Za-z0-9_-]{35,}",  # Google
    ("AGE-SECRET-KEY-1",): r"[A-Z0-9]{50,}",
    ("SG.",): r"[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{30,}",  # SendGrid
    ("eyJ",): r"(?<![_-]eyJ)[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{10,}",  # a signed JWT
}
# A token begins a word, or follows an escape such as \n or %20.
_FORMS = [
    (prefix, rf"{re.escape(prefix)}(?:(?<![A-Za-z0-9]{skip})|(?<=\\[nrt]{skip})|(?<=%[0-9A-F]{{2}}{skip})){rest}")
    for prefixes, rest in _TOKENS.items()
    for prefix in prefixes
    for skip in ["." * len(prefix)]
]
_URL_PASSWORD = r"://[A-Za-z0-9._~%+-]{0,100}:([!$%&*+,.0-9:;=@A-Z^_a-z~-]{6,200})@"
_NAME_PARTS = ("KEY", "TOKEN", "SECRET", "PASS", "_PWD")
_ASSIGNED = r"""[A-Z0-9_]{0,40}=["']?([!#%&*+./0-9:=?@A-Z^_a-z~-]{8,}+)(?=["'\\]|[^!-~]|\Z)"""
_KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = rf"(?<!\\)[A-Za-z0-9+/]{{40,}}=*|{MASK}|-----(?:END|BEGIN) "
_SHORT_KEY_LINE = r"""(?<!\\)[A-Za-z0-9+/]{2,39}=*(?=\\[nr]|["', +]*\r?\n| \Z)"""
KEY_GAP = 200  # characters between a key's lines: line numbers, paths, quotes or headers

_SURE_WORDS = r"SECRETS?|TOKEN|PASSWORD|PASSWD|PASSPHRASE|(?:^|_)(?:PASS|CREDENTIALS?|PAT)|_PWD|_PW"
_SURE_KEYS = r"(?:API|ACCESS|PRIVATE|MASTER|SIGNING|ENCRYPTION|LICENSE|AUTH)_?KEYS?"
_SURE = rf"(?:{_SURE_WORDS}|{_SURE_KEYS})(?:_|\d|$)"
_MAYBE = r"(?:^|_)(?:KEYS?|AUTH|AUTHORIZATION|SALT|PEPPER|COOKIE|DSN|WEBHOOK)(?:_|\d|$)"
_ABOUT_A_SECRET = (
    r"PUBLIC_?KEY|PUBLISHABLE|_(?:FILE|PATH|DIR|SOCK|HOST|DOMAIN|ENDPOINT|NAME|USER|USERNAME|ID|ARN|TYPE|METHOD"
    r"|HEADER|PREFIX|FIELD|ALGORITHM|TTL|EXPIRY|LIFETIME|TIMEOUT|COMMAND|CMD|PROVIDER|BACKEND|(?<!WEBHOOK_)UR[LI])$"
)
_PLACEHOLDER = (
    r"(?i)(?:^|[^a-z0-9])(?:your|example|placeholder|dummy|todo|change.?(?:me|this|it)|replace.?me|x{4,})(?:[^a-z]|$)"
    r"|^(?:password|passw0rd|secret|admin|test|postgres|root)\d{0,4}$|^not.(?:needed|required|set|used)$"
    r"|^\$(?:\{.*\}|\(.*\)|(?-i:[A-Z_][A-Z0-9_]*))$|^<.*>$|^\{\{.*\}\}$"
)


def is_secret(name: str, value: str) -> bool:
    """Is this variable's value worth masking wherever it turns up?"""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).upper()
    if not (sure := re.search(_SURE, name)) and not re.search(_MAYBE, name):
        return False
    if re.search(_ABOUT_A_SECRET, name) or is_ordinary(value):
        return False
    return bool(sure) or (len(value) >= 12 and _looks_random(value))


def is_ordinary(value: str) -> bool:
    """A word, a number, a path or a stand-in. To mask `postgres` everywhere would hide more code than secrets."""
    if len(value) < (6 if _looks_random(value) else 8) or len(set(value)) < 3:
        return True
    if len(value) < 12 and re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|[\d.]+", value):
        return True
    if re.fullmatch(r"(?:~|\.{0,2})/[\w./-]+", value) and ("." in value or value.islower() or os.path.exists(value)):
        return True
    return bool(re.search(_PLACEHOLDER, value))


def tokens(text: str) -> Iterator[Span]:
    """Secrets that can be told from their own text."""
    for prefix, form in _FORMS:
        if prefix in text:
            for match in re.finditer(form, text):
                if _is_token(prefix, match[0][len(prefix) :]):
                    yield match.span()


def in_context(text: str) -> Iterator[Span]:
    """Secrets that are told by what stands around them."""
    if "://" in text:
        for match in re.finditer(_URL_PASSWORD, text):
            if not is_ordinary(match[1]) and not re.fullmatch(r"[\d.]+|\$\w+|[a-z_]+|[A-Z_]+", match[1]):
                yield match.span(1)
    if "=" in text:
        yield from _assignments(text)
    if "PRIVATE KEY" in text:
        for header in re.finditer(_KEY_BEGINS, text):
            yield from _key_body(text, header.end())[0]


def open_key(text: str) -> int | None:
    """Where a private key begins that may go on past the end of the text."""
    at = text.rfind("-----BEGIN ")
    if at < 0:
        return None
    if header := re.match(_KEY_BEGINS, text[at : at + 80]):
        return at if _key_body(text, at + header.end())[1] else None
    return at if re.fullmatch(r"-----BEGIN [A-Z0-9 ]{0,50}-{0,4}", text[at : at + 80]) else None


def _is_token(prefix: str, rest: str) -> bool:
    if prefix == "sk-":  # also how CSS classes and Slovak locales begin
        return any(len(part) >= 12 and _looks_random(part) for part in rest.split("-")) or (
            len(rest) >= 32 and _looks_random(rest) and not rest.islower()
        )
    return len(set(rest)) > 2 and not re.fullmatch(r"[a-z-]*_[a-z_-]*", rest)


def _looks_random(value: str) -> bool:
    return bool(re.search(r"[A-Za-z]", value) and re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]", value))


def _assignments(text: str) -> Iterator[Span]:
    """NAME=value, as `env` prints it: for variables that a command made, or from files that pith does not know."""
    for part in _NAME_PARTS:
        for match in re.finditer(part + _ASSIGNED, text) if part in text else ():
            name = re.findall(r"[A-Z0-9_]+", text[max(0, match.start() - 40) : match.start(1)])[-1]
            value = match[1]
            is_code = re.fullmatch(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z_]+(?:\.[A-Za-z_]\w*)+|=.*", value)
            if re.search(r"\d", value) and _looks_random(value) and not is_code and is_secret(name, value):
                yield match.span(1)


def _key_body(text: str, at: int) -> tuple[list[Span], bool]:
    """Each line of a key, so that masking keeps the number of lines; and whether more may follow."""
    spans: list[Span] = []
    line, began = re.compile(_KEY_LINE), at
    while (near := line.search(text, at, at + KEY_GAP + 40)) and (match := line.match(text, near.start())):
        if match[0].startswith("-"):
            if at > began and "END" in match[0]:
                spans += [short.span() for short in re.compile(_SHORT_KEY_LINE).finditer(text, at, match.start())]
            return spans, False
        if not match[0].startswith("["):
            spans.append(match.span())
        at = match.end()
    return spans, len(text) < at + KEY_GAP + 40
