"""Puts a mask in each secret's place. One secret always gets the same mask, which tells nothing about it."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from pith.host.folders import private_folder
from pith.plugins.secrets import patterns, values
from pith.plugins.secrets.patterns import MASK, Span
from pith.plugins.secrets.values import SHORTEST

LONGEST_WORD = 8000  # of a stream; past it, a word is passed on up to its last comma
_WORD = "".join(map(chr, range(0x21, 0x7F))) + "\x1b"


class Masker:
    def __init__(self, key_file: Path) -> None:
        self._key_file = key_file
        self.known: frozenset[str] = frozenset()  # replaced whole, as tools filter from their own threads
        self._words: frozenset[str] = frozenset()  # masked only where they stand as a password
        self.issued: set[str] = set()  # the digests of the masks made so far

    def learn(self, value: str, *, everywhere: bool = True) -> None:
        """From now on, mask this wherever it stands: as it is, in JSON, or in a URL."""
        if not everywhere:
            self._words |= {value}
            return
        value = value.encode(errors="replace").decode()
        rows = [row.strip() for row in value.splitlines()]
        if len(rows) > 1:  # line by line, since a mask must not change the number of lines
            rows = [row for row in rows if not row.startswith("-----") and not values.is_ordinary(row)]
        forms = {form for row in rows for form in (row, json.dumps(row)[1:-1], quote(row, safe=""))}
        self.known |= {form for form in forms if len(form) >= SHORTEST and not re.search(MASK, form)}

    def mask(self, text: str, found: dict[str, str] | None = None) -> str:
        """`found` is given each mask that was made, with what it stands for."""
        while len(text) >= SHORTEST and (spans := self._spans(text)):  # a mask's edge may expose another secret
            pieces, done = [], 0
            for start, end in spans:
                secret = text[start:end]
                digest = hashlib.blake2s(secret.encode(errors="replace"), key=self._key, digest_size=4).hexdigest()
                pieces += [text[done:start], f"[secret:{digest}]"]
                done = end
                self.issued.add(digest)
                if found is not None:
                    found[pieces[-1]] = secret
            text = "".join(pieces) + text[done:]
        return text

    def hold(self, text: str) -> int:
        """How much of a stream's end may belong to a secret that is not yet whole."""
        key = patterns.open_key(text)
        cut = len(text) if key is None else key
        while True:
            word = len(text[:cut].rstrip(_WORD))
            cut = max(word, text.rfind(",", word, cut) + 1) if cut - word > LONGEST_WORD else word
            starts = [patterns.open_assignment(text, cut), *(_across(text, cut, value) for value in self.known)]
            earlier = min((at for at in starts if at is not None), default=cut)
            if earlier == cut:
                return len(text) - cut
            cut = earlier

    def _spans(self, text: str) -> list[Span]:
        """In order, with those that overlap joined, and none inside a mask."""
        spans = sorted([*self._values(text), *patterns.tokens(text), *patterns.in_context(text)])
        if spans and "[secret:" in text:
            masked = {at for mask in re.finditer(MASK, text) for at in range(*mask.span())}
            spans = [span for span in spans if masked.isdisjoint(range(*span))]
        joined: list[Span] = []
        for start, end in spans:
            if joined and start < joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            else:
                joined.append((start, end))
        return joined

    def _values(self, text: str) -> Iterator[Span]:
        for word in self._words:
            spans = (match.span() for match in re.finditer(re.escape(word), text))
            yield from (span for span in spans if patterns.stands_as_secret(text, *span))
        for value in self.known:
            at = text.find(value)
            while at >= 0:
                end = at + len(value)
                # A few hex digits also turn up by chance, in the middle of a hash.
                if len(value) > 10 or not re.fullmatch(r"[0-9a-f]+", text[max(0, at - 1) : end + 1]) or text == value:
                    yield at, end
                at = text.find(value, end)

    @cached_property
    def _key(self) -> bytes:
        """Without a key, whoever sees a mask could test guesses at a weak password against it."""
        with suppress(OSError):
            private_folder(self._key_file.parent)
            with open(os.open(self._key_file, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b", 0) as file:
                if len(file.read(32)) < 32:
                    file.write(os.urandom(32))  # if two write at once, both read what the first wrote
                return os.pread(file.fileno(), 32, 0)
        return os.urandom(32)


def _across(text: str, cut: int, value: str) -> int | None:
    """Where the value, or as much of it as has come, begins before the cut and ends after it."""
    at = text.find(value[0], max(0, cut - len(value) + 1), cut)
    while at >= 0 and not value.startswith(text[at : at + len(value)]):
        at = text.find(value[0], at + 1, cut)
    return at if at >= 0 else None
