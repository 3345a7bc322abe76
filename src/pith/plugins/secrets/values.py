"""Whether a named value is a secret, judged by its name and by its characters."""

import os
import re

_PASSWORD = r"PASSWORDS?|PASSWD|PASSPHRASE|PASSCODE|(?<!BY)(?<!COM)(?<!ASK)PASS|(?<!^)(?<!^OLD)PWD?"
_KEY = r"(?:API|ACCESS|ACCOUNT|SECRET|PRIVATE|SHARED|MASTER|SIGNING|ENCRYPTION|LICENSE|AUTH)_?KEYS?"
_SECRET = rf"{_PASSWORD}|{_KEY}|SECRETS?|TOKEN|(?:^|_)(?:CREDENTIALS?|PAT|AUTHORIZATION)"
_WHICH_ONE = r"(?:_?\d+|_(?:PROD|PRODUCTION|STAGING|DEV|TEST|LIVE|LOCAL|OLD|NEW|PREVIOUS|ADMIN|ROOT|RO|RW|BASE|VALUE))*"
_POSSIBLE = r"KEYS?|TOKENS|(?:^|_)(?:AUTH|SALT|PEPPER|COOKIE|SIG|SIGNATURE|DSN|WEBHOOK)"
_PUBLIC = (
    r"PUBLIC_?KEY|PUBLISHABLE|(?:^|_)(?:FILE|PATH|DIR|SOCK|HOST|DOMAIN|NAME|USER|USERNAME|ID|ARN|TYPE|METHOD|HEADER"
    r"|PREFIX|FIELD|ALGORITHM|TTL|EXPIRY|LIFETIME|TIMEOUT|COMMAND|CMD|PROVIDER|BACKEND|REGEX|PATTERN|MODEL|BUCKET"
    r"|IMAGE|VERSION|REVISION|COMMIT|SHA\d*|DIGEST|CHECKSUM|TAG|ADDRESS)$"
)
_PLACEHOLDER = (
    r"(?i)(?:^|[^a-z0-9])(?:your|example|placeholder|dummy|todo|change.?(?:me|this|it)|replace.?me|x{4,})(?:[^a-z]|$)"
    r"|^(?:password|passw0rd|secret|admin|test|postgres|root)\d{0,4}$|^not.(?:needed|required|set|used)$"
    r"|^(?:enabled|disabled|required|optional|default|include|bearer)$"
    r"|^\$(?:[{(][\w{]|(?-i:[A-Z_][A-Z0-9_]*)$)|^<.*>$|^\{\{.*\}\}$"
)
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"  # a word of a name in any casing, or a number
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
SHORTEST = 6


def is_secret(name: str, value: str) -> bool:
    """A name's last word says what it holds: `DB_PASSWORD` is a password, and `TOKEN_ENCODING` an encoding."""
    if is_placeholder(value):
        return False
    if is_secret_name(name):
        return True
    name = _normalized(name)
    if re.search(_PUBLIC, name) or len(value) < 8 or "://" in value:
        return False
    if re.search(rf"(?:{_POSSIBLE}){_WHICH_ONE}$", name):
        mixed = value.isalnum() and not value.isalpha() and not value.isdigit()
        return is_random(value) or mixed or bool(re.fullmatch(r"\S*[A-Za-z]\S*[!@#$%^&*:]\S*", value))
    return bool(re.search(rf"(?:{_SECRET}|{_POSSIBLE})_", name)) and is_random(value)


def is_secret_name(name: str) -> bool:
    """Whether any value under this name is a secret. `Pwd` is ODBC's password, and `PWD` the shell's directory."""
    return name in ("Pwd", "pwd") or bool(re.search(rf"(?:{_SECRET}){_WHICH_ONE}$", _normalized(name)))


def is_public_name(name: str) -> bool:
    """Whether a random-looking value is expected under this name, as with an id or a commit."""
    return bool(re.search(_PUBLIC, _normalized(name)))


def is_placeholder(value: str) -> bool:
    """A dummy value, a switch, a path, or something too short to tell from other text."""
    if len(value) < SHORTEST or len(set(value)) < 3:
        return True
    if re.fullmatch(r"(?:~|\.{0,2})/[\w./-]+", value) and ("." in value or value.islower() or os.path.exists(value)):
        return True
    return bool(re.search(_PLACEHOLDER, value))


def is_common(value: str) -> bool:
    """One short word or number, which any text may contain by chance."""
    return len(value) < 12 and bool(re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|[\d.]+", value))


def is_ordinary(value: str) -> bool:
    return is_placeholder(value) or is_common(value)


def is_identifier(value: str) -> bool:
    """Words that could name a package or a variable, such as `inventory_service` or `cl100k_base`."""
    return bool(re.fullmatch(r"[A-Za-z][\w.-]*", value)) and not is_random(value)


def is_random(value: str) -> bool:
    """Whether some part of it was generated: letters and digits alternate more often than they do in names."""
    runs = re.findall(r"[A-Za-z0-9]+", value)
    all_pieces = len(re.findall(_PIECE, value))
    if all_pieces - len(runs) >= 6 and sum(map(len, runs)) < 4 * all_pieces:
        return True
    for run in (run for run in runs if len(run) >= 8):
        pieces, numbers = len(re.findall(_PIECE, run)), len(re.findall(r"\d+", run))
        one_case = run.islower() or run.isupper()
        if numbers >= 3 or (pieces >= 5 and len(run) < 3 * pieces) or (numbers and one_case and len(run) >= 20):
            return True
    return bool(re.search(_UUID, value))


def _normalized(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).upper().strip("_")
