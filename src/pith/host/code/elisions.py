"""Finds comments that stand where code should be, such as "... rest of the file unchanged".

A comment that speaks of the source itself is a placeholder. One that says what the program does is not.
One that can be read either way, such as "Other fields stay the same", is judged by what the change drops.
"""

import re
from collections import Counter
from pathlib import Path

MOST_LINES_EXPLAINED = 8  # that an ambiguous comment may replace

_FILLER = re.compile(
    r"""\W*$|(?:#(?!include|define|if)|//|/\*|\* |--|<!--)|pass$|return(?: (?:None|null|nil|0|false|""|\[\]))?;?$"""
    r"|.*(?:NotImplemented|UnsupportedOperation|todo!|unimplemented!|not implemented|implement (?:me|this))",
    re.IGNORECASE,
)
_DOCSTRING = re.compile(r'(?s)(?<=:\n)\s*"""(?:[^"]|"(?!""))*+"""|\A"""(?:[^"]|"(?!""))*+"""')
_PROSE = {".md", ".markdown", ".rst", ".txt"}
_COMMENT = re.compile(r"\s*(?:#+|//+|\{?/\*+|<!--|--|;+|%+|\"\"\"|[\[(]|(?=\.\.\.|…))\s*(.*?)[\s*/}>\])\"-]*")
_CODE = r"(?:code|function|method|class|import|implementation|logic|test|definition|helper|loop|body)(?:e?s)?\b"
_THINGS = (
    rf"(?:{_CODE}|(?:file|content|line|case|section|style|config\w*|setting|field|propert\w+|route|handler|module"
    r"|script|component|entrie|item|part|document|text|rule|one)(?:e?s)?\b)"
)
_STAYS = r"(?:unchanged|unmodified|untouched|omitted|the same|same|as before|as is|as above|as they were|as it was)"
_IS = r"(?: (?:is|are|remains?|stays?|should|will|be|left|kept|all|exactly|here|above|below))*"
_WHERE = r"(?: (?:here|goes here|go here|follows?|continues?|above|below))?\W*$"
_OF_THE_SOURCE = re.compile(
    rf"\b{_CODE}(?: (?:of|in|for) (?:the )?\S+)?{_IS}\W+{_STAYS}\W*$"
    rf"|^\W*(?:the )?(?:rest|remainder) of (?:\S+ ){{0,3}}?(?:{_CODE}|file|module|script|component)"
    rf"(?:{_WHERE}|{_IS}\W+{_STAYS})"
    rf"|^\W*(?:keep |all |the |your )*(?:existing|previous|original|remaining|other|unchanged) "
    rf"(?:\S+ ){{0,2}}?{_CODE}{_WHERE}"
    rf"|^\W*(?:(?:the )?rest{_IS} )?(?:{_STAYS}|same as (?:before|above|original)|snip|truncated|etc)\W*$",
    re.IGNORECASE,
)
_MARKS_A_GAP = re.compile(
    r"^(?:\.\.\.|…)\W*(?:$|(?:the )?(?:rest|existing|previous|remaining|other|more|same|keep|and so on)\b)"
    rf"|^(?:\.\.\.|…).*\b{_STAYS}|\bfor brevity\b",
    re.IGNORECASE,
)
_AMBIGUOUS = re.compile(
    rf"^\W*(?:the )?(?:rest|remainder) of (?:\S+ ){{0,3}}?{_THINGS}{_WHERE}"
    rf"|^\W*(?:keep |all |the |your )*(?:existing|previous|original|remaining|other|unchanged) "
    rf"(?:\S+ ){{0,2}}?{_THINGS}{_WHERE}"
    rf"|\b(?:rest|remainder|remaining|everything|others?|existing|previous|original|{_THINGS})\b"
    rf".{{0,50}}\b{_STAYS}\W*$"
    r"|^\W*(?:same as \w+|no changes?(?: \w+){0,3})\W*$",
    re.IGNORECASE,
)
_ENDS_ON_STAYS = re.compile(rf"\b{_STAYS}\W*$", re.IGNORECASE)
# A condition, a reason or something that is done to data: "Otherwise the other items are returned unchanged."
_DESCRIBES = re.compile(
    r"^(?:leave|return|pass|copy|treat|handle|ensure|check|verify|assert)\b"
    r"|\b(?:otherwise|if|when(?:ever)?|unless|until|while|because|since|so|after|on (?:error|failure|success)"
    r"|by default|always|never|must|leaves|keeps|returns|returned|passe[sd]|copie[sd]|forwarded|written|sent)\b",
    re.IGNORECASE,
)
_NAMES_THE_REST = re.compile(rf"\b(?:rest of the|existing|remaining) (?:\S+ ){{0,2}}?{_CODE}", re.IGNORECASE)
_DEFINITION = re.compile(
    r"(?:\w+ )*(?:def|class|function|fn|func|struct|enum|interface|import|public|private|protected|export)\b"
    r"""|["']?(?!else|try|finally|default)[\w-]+["']?\??:\s*\S|\[[\w.-]+\]$"""
)
_DEFINED_NAME = re.compile(r"(?<=class )\w+|\b\w+(?=\()")
_SETTINGS = {".ini", ".cfg", ".conf", ".toml", ".json", ".yaml", ".yml", ".env", ".properties"}
# Without one of these, it may be a real heading, such as "Other imports".
_UNMISTAKABLE = re.compile(r"\.\.\.|…|\b(?:unchanged|omitted|brevity|rest of|here|as before)\b", re.IGNORECASE)


def elisions(old: str, new: str, path: Path) -> list[str]:
    """The new lines that stand for code which the new text lacks."""
    had = set(map(str.strip, old.split("\n")))
    added = (line for line in new.split("\n") if len(line) < 200 and line.strip() not in had)
    if not (comments := [(line, words) for line in added if (words := _comment_in(line))]):
        return []
    before, after = code_lines(old, path), code_lines(new, path)
    lost = Counter(before) - Counter(after)
    definitions = [line for line in lost if _DEFINITION.match(line)]
    dropped = set(_DEFINED_NAME.findall("\n".join(definitions)))
    lost_much = bool(definitions) or lost.total() > MOST_LINES_EXPLAINED or path.suffix in _SETTINGS
    found = [line for line, words in comments if _is_placeholder(words, lost_much, dropped)]
    if len(after) < 0.8 * len(before):
        return found
    if path.suffix in _PROSE:  # whose samples leave code out with good reason
        return []
    # Beside a new comment, a line or two may simply have been changed.
    return list(filter(_UNMISTAKABLE.search, found)) if lost.total() > 2 or len(after) < len(before) else []


def code_lines(text: str, path: Path) -> list[str]:
    """The lines that hold real work. A stub has few: signatures, but no comments or placeholders."""
    if path.suffix in _PROSE:
        return [line for line in map(str.strip, text.split("\n")) if line]
    lines = map(str.strip, _DOCSTRING.sub("", text).split("\n"))
    return [line for line in lines if not _FILLER.match(line)]


def _comment_in(line: str) -> str:
    """The words of a line that is only a comment."""
    code, mark, remark = line.partition("#" if "#" in line else "//")
    if code.strip() in ("...", "pass"):
        line = mark + remark or line
    return comment[1] if line.strip() != "..." and (comment := _COMMENT.fullmatch(line)) else ""


def _is_placeholder(words: str, lost_much: bool, dropped: set[str]) -> bool:
    if _MARKS_A_GAP.search(words):
        return True
    if _DESCRIBES.search(words) and not _NAMES_THE_REST.search(words):
        return False
    if _OF_THE_SOURCE.search(words) or (lost_much and _AMBIGUOUS.search(words)):
        return True
    return bool(_ENDS_ON_STAYS.search(words)) and not dropped.isdisjoint(re.findall(r"\w+", words))
