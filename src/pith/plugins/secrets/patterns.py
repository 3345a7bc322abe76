"""What a secret looks like in any text: a token's well-known form, or a value whose context marks it."""

import re
from collections.abc import Iterator

from pith.plugins.secrets import values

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
_URL_TOKEN = r"://([A-Za-z0-9_-]{16,200})(?::[a-z-]*)?@"
_BEARER = r"Bearer ([A-Za-z0-9._~+/-]{16,}+=*)"
_NAME_PARTS = ("key", "token", "secret", "pass", "pwd")
_ASSIGNED = r"""[a-z0-9_]{0,40}=(["']?)((?:(?!&[a-z_]+=)[!#%&*+./0-9:=?@^_a-z~-]){8,}+)(?=["'\\;&]|[^!-~]|\Z)"""
_NAME_BEFORE = re.compile(r"""(?<![\w.-])(?:([\w.-]++)["']?[ \t]{0,20}[=:]|(--[\w-]++)[ \t])[ \t]{0,20}["'{]?\Z""")
_USER_BEFORE = re.compile(r"(?://[^:/\s]*|=[\w.-]+):\Z")
_OPEN_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]{0,20}+(?:[=:][ \t]{0,20})?\Z""")
_BEFORE = 120  # characters of context
_KEY_BEGINS = r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE = rf"(?<!\\)[A-Za-z0-9+/]{{40,}}=*|{MASK}|-----(?:END|BEGIN) "
_SHORT_KEY_LINE = r"""(?<!\\)[A-Za-z0-9+/]{2,39}=*(?=\\[nr]|["', +]*\r?\n| \Z)"""
KEY_GAP = 200  # characters between a key's lines: line numbers, paths, quotes or headers


def tokens(text: str) -> Iterator[Span]:
    """Secrets that can be recognised by their own text."""
    for prefix, form in _FORMS:
        if prefix in text:
            for match in re.finditer(form, text):
                if _is_token(prefix, match[0][len(prefix) :]):
                    yield match.span()


def in_context(text: str) -> Iterator[Span]:
    """Secrets that are recognised by what stands around them."""
    if "://" in text:
        for match in re.finditer(_URL_PASSWORD, text):
            if not values.is_ordinary(match[1]) and not re.fullmatch(r"[\d.]+|\$\w+|[a-z_]+|[A-Z_]+", match[1]):
                yield match.span(1)
        yield from (match.span(1) for match in re.finditer(_URL_TOKEN, text) if values.is_random(match[1]))
    if "Bearer " in text:
        yield from (match.span(1) for match in re.finditer(_BEARER, text) if values.is_random(match[1]))
    if "=" in text:
        yield from _assignments(text)
    if "PRIVATE KEY" in text:
        for header in re.finditer(_KEY_BEGINS, text):
            yield from _key_body(text, header.end())[0]


def stands_as_secret(text: str, start: int, end: int) -> bool:
    """Whether this span is the whole value of a password's name, or the password in a URL."""
    if re.match(r"[\w(\[]|[./-]\w", text[end : end + 2]):
        return False
    before = text[max(0, start - _BEFORE) : start]
    if text[end : end + 1] == "@" and _USER_BEFORE.search(before):
        return True
    named = _NAME_BEFORE.search(before)
    return named is not None and values.is_secret_name(named[1] or named[2])


def open_assignment(text: str, cut: int) -> int | None:
    """Where a password's name begins whose value may follow the cut, as in `password: `."""
    match = _OPEN_ASSIGNMENT.search(text, max(0, cut - _BEFORE), cut)
    return match.start() if match and (match[1] == "Bearer" or values.is_secret_name(match[1])) else None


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
    """NAME=value as `env` prints it, or name=value as in a connection string or a URL's query."""
    lower = text.encode("ascii", "replace").decode().lower()  # unlike text.lower(), always of the same length
    for part in _NAME_PARTS:
        for match in re.finditer(part + _ASSIGNED, lower) if part in lower else ():
            start, end = match.span(2)
            name, value = re.findall(r"\w+", text[max(0, match.start() - 40) : start])[-1], text[start:end]
            is_code = re.fullmatch(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z_]+(?:\.[A-Za-z_]\w*)+|=.*", value)
            if is_code or not re.search(r"\d", value) or not _looks_random(value) or not values.is_secret(name, value):
                continue
            # In lower case and quoted it is a keyword argument, and a page token is needed to fetch the next page.
            is_plain = not match[1] and not re.search(r"(?i)page|next|continuation|csrf", name)
            if name.isupper() or (is_plain and values.is_secret_name(name) and values.is_random(value)):
                yield start, end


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
