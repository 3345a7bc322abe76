"""Finds the secrets in a variable or a credentials file, where more is suspect than in other text."""

import re
from collections.abc import Iterator
from io import StringIO
from urllib.parse import unquote

from pith.plugins.secrets import values

_DOTENV = r"\.env(?:rc|[._-].+)?|.+\.env|\.flaskenv|\.dev\.vars(?:\..+)?|\.secrets"
_OTHER_FILES = (
    r"\.(?:npmrc|yarnrc(?:\.yml)?|pypirc|netrc|pgpass|git-credentials|my\.cnf)|pip\.conf|credentials|.+\.tfvars"
    r"|\.?(?:secrets?|credentials)\.(?:toml|ya?ml|json|ini|cfg|conf|properties)"
    r"|(?:local\.settings|appsettings(?:\..+)?)\.json|(?:application(?:-.+)?|gradle|local)\.properties"
)
_CREDENTIALS_FILE = re.compile(f"{_DOTENV}|{_OTHER_FILES}")
_SAMPLE = r"(?i)example|sample|template|\.dist$"
# Also lines that a parser passes over: repeated names, broken quotes, and values that were commented out.
_LINE = (
    r"""(?m)^[ \t#]*(?:export |set )?([\w.-]+)[ \t]*(?:=|: )[ \t]*"""
    r"""(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|["']?(\S+(?:[ \t]+[^\s#]\S*)*))"""
)
# `name=`, `"name": ` or `--name `, and an HTTP scheme if one follows.
_NAME = re.compile(
    r"""(?<![\w.-])(?:([\w.-]++)["']?[ \t]*[=:](?!//)|(--[\w-]++)[ \t])[ \t]*((?i:Bearer|Basic|Token)(?: |%20))?"""
)
# A comma or an ampersand ends a bare value only where another name follows.
_VALUE = re.compile(
    r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|\{([^{}"\n]*)\}"""
    r"""|((?:(?![&,][\w.-]+[=:]|,\s|,$)[^\s;"']){1,4000})"""
)
_UP_TO_SEMICOLON = re.compile(r"""[^;"'{\n][^;"'\n]{0,200}(?=;)""")
_URL_PASSWORD = r"""://[^:/\s"]*:(?!\d+/)([^\s"]{1,500}?)@(?=[^@/\s"]*(?:[/\s"]|$))"""
_URL_TOKEN = r"://([^:/@\s]+)(?::[^/@\s]*)?@"
_DSN_PASSWORD = r"^[\w.-]+:(?!//|oracle:)(\S+)@(?:\w+\(|[\w.-]+[:/])|^jdbc:oracle:\w+:\w+/(\S+)@"  # Go's, and Oracle's
_HOST = r"(?:(?<=//)|(?<=@)|^)[a-z0-9-]+(?:\.[a-z0-9-]+)+"
SHORTEST_UNNAMED = 16


def is_credentials_file(name: str) -> bool:
    return bool(_CREDENTIALS_FILE.fullmatch(name)) and not re.search(_SAMPLE, name)


def from_file(name: str, text: str) -> Iterator[str]:
    if re.fullmatch(_DOTENV, name):
        from dotenv.parser import parse_stream

        lines = [(variable, "".join(forms)) for variable, *forms in re.findall(_LINE, text)]
        lines += [(variable, value.split()[0]) for variable, value in lines if value.strip()]  # a remark may follow
        lines += [(line.key, line.value) for line in parse_stream(StringIO(text)) if line.key and line.value]
        for variable, value in set(lines):
            yield from from_variable(variable, value)
            yield from _generated(variable, value)
    elif name == ".netrc":
        yield from re.findall(r"(?<!\S)password\s+(\S+)", text)
    elif name == ".pgpass":
        yield from re.findall(r"(?m)^(?:[^:\n]*:){4}(.+)", text)
    else:
        yield from _embedded(text)


def from_variable(name: str, value: str) -> Iterator[str]:
    bare = re.sub(r"^(?:Bearer|Basic|Token) ", "", value)
    if values.is_secret(name, bare):
        yield bare
    yield from _embedded(value)


def _embedded(text: str) -> Iterator[str]:
    """Connection strings, URLs, headers, flags, JSON and INI all hold names with values, or `user:password@`."""
    for found in _NAME.finditer(text):
        name, start = found[1] or found[2], found.end()
        in_list = text[found.start() - 1 : found.start()] == ";"  # there, a password may contain spaces
        if match := (in_list and _UP_TO_SEMICOLON.match(text, start)) or _VALUE.match(text, start):
            value = "".join(match.groups("")) or match[0]
            bare = re.sub(r"^(?:Bearer|Basic|Token) ", "", value)
            if values.is_secret("password" if name == "PWD" and in_list else name, bare):
                yield from (bare, unquote(bare))
    if "@" in text:
        passwords = [*re.findall(_URL_PASSWORD, text), *map("".join, re.findall(_DSN_PASSWORD, text))]
        for secret in (*passwords, *filter(values.is_random, re.findall(_URL_TOKEN, text))):
            yield from (secret, unquote(secret))


def _generated(name: str, value: str) -> Iterator[str]:
    """In a .env file, a long random string is a secret under any name, such as the last part of a webhook's URL."""
    if values.is_public_name(name) or value.startswith(("/", "./", "~/", "-----")):
        return
    is_base64 = re.fullmatch(r"[A-Za-z0-9]*(?:[+/][A-Za-z0-9]*)+=*", value) and re.search(r"[+=]", value)
    for run in [value] if is_base64 else re.findall(r"[\w+-]+(?:=+(?![\w\"']))?", re.sub(_HOST, "", value)):
        if len(run) >= SHORTEST_UNNAMED and values.is_random(run):
            yield run
