"""Tells a reply that ends on "I will now fix it" from one that is an answer."""

from __future__ import annotations

import re

_VERBS = (
    "add analy[sz]e apply begin build call change check continue correct create debug delete do edit examine execute "
    "explore find fix get grep implement inspect install investigate list look make modify move open patch proceed put "
    "read refactor remove rename replace rerun re-run review rewrite run save search see set start take test try "
    "update use verify view write"
)
_PROMISE = re.compile(
    r"(?:^|[,;:—-] |\b(?:so|and|now|next|first|then) )\W*"
    r"(?:I(?:'ll| will| am going to|'m going to| need to)|let me|let's)"
    rf"(?: (?:now|first|next|then|also|just|quickly|go ahead and))* (?:{'|'.join(_VERBS.split())})\b",
    re.IGNORECASE,
)
_WAITS_FOR_THE_USER = re.compile(
    r"\?|\b(?:you|your (?:\w+ )?(?:approval|answer|reply)|once|unless|future|next time|from now on|later)\b",
    re.IGNORECASE,
)


def ends_with_a_promise(text: str) -> bool:
    last = re.split(r"(?<=[.!?])\s+|\n", text[-600:].strip().replace("’", "'"))[-1]
    return bool(_PROMISE.search(last)) and not _WAITS_FOR_THE_USER.search(last)
