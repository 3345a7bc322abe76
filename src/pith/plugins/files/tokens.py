"""Where a name, a number or an operator begins and ends, and where the space between two of them matters."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

# Scripts past these ranges put no spaces between words, or attach particles to them.
_LETTER = r"(?:[^\W\u0e00-\u1dff\u2000-\U0010ffff]|[\u0300-\u036f])"
_IN_NUMBER = r"(?<=\d)\.?\d|(?<=\d\.)\d"
_IN_WORD = rf"(?<={_LETTER})(?<!\\[nrtb]){_LETTER}"  # the n of an escaped line break begins no word
_IN_OPERATOR = r"(?<=[-+*/%<>=!&|^:])=|(?<=[-=])>|(?<=&)&|(?<=\|)\||(?<=\+)\+|(?<=-)-"
_IN_TOKEN = re.compile(f"{_IN_NUMBER}|{_IN_WORD}|{_IN_OPERATOR}")
_AT_HYPHEN = re.compile(r"(?<=[A-Za-z])-[A-Za-z]|(?<=[A-Za-z]-)[A-Za-z]")
_AT_DOT = re.compile(r"(?<=\w)\.\w|(?<=\w\.)\w")
_PART_START = re.compile(rf"(?!{_IN_WORD})|(?<=_)|_|(?<=[a-z])[A-Z]")
_NUMBER_EDGE = re.compile(_IN_NUMBER)
_NAME = re.compile(r"[^\W\d]\w*")
_PHRASE_TAIL = re.compile(r"(?<=[a-z])[a-z]++(?: [A-Za-z]++)++")
_SEPARATOR = re.compile(r"[()\[\]{},;:]|[-+*/%<>=!&|]*=>?")
_BINARY_OPERATOR = re.compile(r"[-+*/%<>&|?^]+")
_SPACE_SEPARATED_FILE = re.compile(
    r".*\.(?:(?:ba|z|k|fi)?sh|ps1|bat|cmd|mk|ya?ml|env)|\.(?:env.*|\w*shrc|\w*profile)|(?:docker|make|just)file.*",
    re.IGNORECASE,
)
_SHELL_SHEBANG = re.compile(r"#![^\n]{0,100}sh\b")


def positions(text: str, part: str) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def splits_token(text: str, start: int, end: int) -> bool:
    if _IN_TOKEN.match(text, start) or _IN_TOKEN.match(text, end):
        return True
    # `size: 1` is not in `font-size: 1`, but the name `start` is in `end-start`.
    return bool(_AT_HYPHEN.match(text, start) or _AT_HYPHEN.match(text, end)) and not is_name(text[start:end])


def splits_dotted_name(text: str, start: int, end: int) -> bool:
    return bool(_AT_DOT.match(text, start) or _AT_DOT.match(text, end))


def begins_name_part(text: str, start: int, end: int) -> bool:
    """True for `colour` in `colours` and `bg_colour`; false for `count` in `account` and `v1` in `v10`."""
    return bool(_PART_START.match(text, start)) and not _NUMBER_EDGE.match(text, end)


def is_phrase_tail(text: str, start: int, end: int) -> bool:
    """Plain words of which only the first is cut short. With no operator or number, it is no statement to mistake."""
    return bool(_PHRASE_TAIL.fullmatch(text, start, end)) and not _IN_TOKEN.match(text, end)


def spaces_matter(path: Path, content: str) -> bool:
    """In shell scripts and YAML, even `x = 1` is not `x=1`."""
    return bool(_SPACE_SEPARATED_FILE.fullmatch(path.name) or _SHELL_SHEBANG.match(content))


def spaced_alike(tokens: Sequence[str], asked: Sequence[bool], found: Sequence[bool], strict: bool) -> bool:
    """`a+b` is `a + b`, but `- l` is not `-l`. `asked[n]` and `found[n]` say whether space follows `tokens[n]`."""

    def is_free(at: int) -> bool:
        if tokens[at] == "\n":
            return True
        if strict:
            return False
        if _SEPARATOR.fullmatch(tokens[at]):
            return True
        between_operands = 0 < at < len(tokens) - 1 and bool(_BINARY_OPERATOR.fullmatch(tokens[at]))
        return between_operands and asked[at - 1] == asked[at] and found[at - 1] == found[at]

    return all(asked[at] == found[at] or is_free(at) or is_free(at + 1) for at in range(len(tokens) - 1))
