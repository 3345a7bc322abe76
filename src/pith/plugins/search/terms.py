"""Prepares text and questions for SQLite's FTS5, which by itself knows neither camelCase nor CJK."""

import re
import unicodedata
from itertools import pairwise

TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
MOST_WORDS = 24
# Scripts whose words have no spaces between them, or carry their particles: Thai, Lao, kana, Han, Hangul.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+")
_CAMEL_CASE = re.compile(r"[a-z][A-Z]")
_WORD = re.compile(r"\w+")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Letters that Unicode does not see as a plain one with an accent.
_FOLDED = {"ß": "ss", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ı": "i", "ё": "е"}
_FOLDS = re.compile("|".join(_FOLDED), re.IGNORECASE)
_GREEK = re.compile("[\u0386-\u03ce]+")
_COMMON = {
    *"a an and any are as at be but by can do does for from how i if in into is it its me my of on or".split(),  # noqa: SIM905
    *"our should so that the their there this to was we what when where which who why will with you".split(),  # noqa: SIM905
}


def indexed(text: str) -> str:
    """Each camelCase word is also given in parts, and unspaced scripts as overlapping pairs of characters."""
    if _CAMEL_CASE.search(text):
        camel_words = (word for word in _WORD.findall(text) if not word.islower() and _CAMEL_CASE.search(word))
        text = " ".join([text, *(part for word in camel_words for part in _PARTS.findall(word))])
    if text.isascii():
        return text
    return _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", fold(text))


def fold(text: str) -> str:
    text = _FOLDS.sub(lambda letter: _FOLDED.get(letter[0].lower(), letter[0]), unicodedata.normalize("NFKC", text))
    return _GREEK.sub(lambda word: re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word[0])), text)


def words(question: str) -> list[str]:
    """What a question is about. None of them holds a quotation mark."""
    spaced = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} ", fold(question))
    every = "".join(c if c == "_" or unicodedata.category(c)[0] in "LNM" else " " for c in spaced).split()
    every = [word for word in every if word.strip("_")]
    return ([word for word in every if word.lower() not in _COMMON] or every)[:MOST_WORDS]


def expression(question: str) -> str:
    """Any word will do. More of them rank higher, and so do neighbours that stand together."""
    found = words(question)
    phrases = [*found, *(f"{left} {right}" for left, right in pairwise(found))]
    phrases += [" ".join(_PARTS.findall(word)) for word in found if _CAMEL_CASE.search(word)]
    # A lone character is indexed as the start of a pair.
    terms = (f'"{phrase}"*' if len(phrase) == 1 and _UNSPACED.match(phrase) else f'"{phrase}"' for phrase in phrases)
    return " OR ".join(dict.fromkeys(terms))


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
