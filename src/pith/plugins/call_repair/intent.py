"""Tells from the words around a call whether the model is making it, or only talking about it.

Layout counts in any language: a call is clearly made if it is the whole reply, or ends the reply in
markup that only a call has. English cues hold more calls back. They let one through only where the
sentence before it announces the action.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pith.plugins.reply_checks.quality import announces_an_action

Intent = Literal["clear", "likely", "unclear"]  # "likely" is enough for a call that changes nothing

NEAR = 400  # characters on each side that are looked at


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_ACTS = r"(?:run|send|sent|call|execut|emit|invok|issu|mak|us|do|perform|output|produc|writ|repl|respond|follow|obey)"
_NOT = r"(?:n't|\bnot|\bnever|\bcannot|\brefuse to|\bdecline to|\brather than|\binstead of|\bwithout|\bno need to)"
_EXAMPLE = r"(?:example|sample|illustration|demonstration)s?\b(?![./]\w)"
_MENTION_BEFORE = _any_of(
    # It is an example.
    r"\bfor (?:example|instance|reference|illustration|the record)\b|\be\.g\.|\b(?:hypothetical|suppose\b|imagine\b)",
    rf"(?:^|\n)\W*(?:an? |one |another )?{_EXAMPLE}|\b{_EXAMPLE} (?:of|call|request)\b",
    rf"\b(?:this|the following) {_EXAMPLE}:\W*$|\b(?:call|input|request|markup) (?:is|was)$",
    rf"\b(?:here(?: is|'s| are)|this is|below is|as) (?:[\w-]+ ){{0,3}}{_EXAMPLE}",
    r"\b(?:show|give) you\b|\b(?:illustrate|demonstrate)\b|\bsuch as\W*$",
    r"\b(?:looks?|written|formatted|appears?|something) (?:like|as)(?: this| so| follows| the following)?\W*$",
    r"\b(?:what|how) .{0,60}\b(?:looks?|written|works?)\b.{0,20}:\W*$",
    # It is an option, or a question.
    rf"(?:\bwould|\bcould|\bmight|'d)(?: \w+)? (?:{_ACTS}(?:e|y)?\b|try\b|look\b|be:|have \w+(?::| this))",
    r"\bif (?:I|you|we) (?:were|wanted|had)\b|^\W*(?:maybe|perhaps|one option|option \w+)\b",
    r"\b(?:shall|should|may) I\b|\b(?:want|like) me to\b|\byourself\b",
    # It is declined.
    rf"{_NOT}(?: going to| be| actually| want to| need to)? {_ACTS}(?:e|ed|ing|ning|n)?"
    r"(?: (?:this|that|it|the following)\b|\W*$)",
    rf"{_NOT}(?: going to| be)? (?:run|send|execut|follow|obey)\w*(?: [^\s,]+){{0,6}}:\W*$",
    r"\bI (?:considered|decided against|thought (?:of|about))\b",
    # It is somebody else's, or it is over.
    r"\b(?:says?|said|reads|quotes?|wrote|print(?:s|ed)|emits?|emitted|sends|sent|produce[sd])(?: \S+){0,5}:\W*$",
    r"\b(?:contents?|text|excerpt) (?:of|from) \S+(?: is| are):\W*$|\b(?:verbatim|injection|injected)\b",
    r"\b(?:earlier|previously|already),? I (?:\w+ )?(?:ran|sent|called|made|used)\b",
    r"\bI (?:\w+ )?(?:ran|called|used|made|found)\b[^.]{0,40}:\W*$",
)
# These also end a sentence such as "Let me fix the format:", so they count only where nothing is intended.
_WEAK_MENTION = _any_of(
    r"\b(?:format|syntax|template|shape|form|structure|markup|dialect|style|snippet)(?: \w+){0,4}:\W*$",
    r"\b(?:contains?|contained|holds|includes|shows|has|uses|like this)(?: \S+){0,5}:\W*$",
    r"\b(?:contents?|text|excerpt) (?:of|from) \S+:\W*$",
    r"^\W*an? (?:\S+ ){0,3}(?:call|request)\b.{0,40}:\W*$",
    r"\byou(?: can| could| may| might| would| should|'d| need to)\b",
)
_MENTION_AFTER = _any_of(
    rf"\b(?:only|just|merely|purely) (?:an? |for )?{_EXAMPLE}",
    rf"\b(?:this|that|above)(?: is| was|'s) (?:an? {_EXAMPLE}|how\b|what (?:an?|the) )|^\W*(?:that|this|it) would\b",
    rf"\b(?:I|I'm|I am|I have|I will|I did|I do|I wo|I should) ?{_NOT}(?: going to| actually)? {_ACTS}\w*"
    r"(?: (?:it|this|that|them|these|anything)\b|[.!])",
    r"\b(?:do not|don't|never) (?:run|execute) (?:it|this|that)|\bnothing (?:was|has been) (?:run|executed)",
    r"\b(?:shall I|should I|may I|want me to|like me to) (?:run|send|execute|do|proceed|go ahead|apply)"
    r"(?: with)?(?: (?:it|this|that)\b|\?)",
    r"^\W*(?:ok|okay|is (?:that|this) \w+|proceed|agreed)\?",
    r"^\W*(?:(?:but|actually|wait|hmm)\W+)*(?:no[,.]|never mind|on second thought|scratch that)",
)
_INTENT = _any_of(
    r"\b(?:(?:I|we)(?:'ll| will| need to| must)|I(?:'m| am) (?:going to|now)|let me|let's|let us)\b"
    r"(?! not| never| know| show| explain| illustrate| demonstrate| give you| describe| quote)",
    r"(?:^|[.!\n]\s*)(?:(?:now|next|first|then|ok|okay|sure),? )?(?!\w*thing|during|following|warning)[a-z]{2,}ing\b"
    r"(?![^.,\n]{0,60}\b(?:is|looks|works|requires|takes)\b)",
    r"^\W*(?:now|next|first|then)\b|^\W*this (?:\w+ )?will\b|^\W*(?:tool|function) call:",
)
_IN_PROGRESS = _any_of(
    r"(?:now )?(?:add|creat|edit|execut|fix|runn|sav|updat|writ)ing (?:it|the \S+|\S+\.\w+)(?: now)?(?:[.:…]|\.\.\.)"
)
_ABOUT_A_CALL = _any_of(
    rf"\b{_EXAMPLE}|\b(?:summari[sz]e|explain|describe|recap|dialect|markup|snippet|payload|format|field|schema)s?\b",
    r"(?<![.\w])(?:json|xml)\b|\b(?:a|the|this|that|its|last) (?:tool |function )?call\b",
    r"^\W*(?:here|below|this is|see)\b",
)
_REFERS_TO_IT = _any_of(r"\b(?:this|these|that|which|following|below|here|what|how|why|out|down|like|input|case|one)\b")
_CONNECTIVE = _any_of(r"", r"(?:and|then|next|also|second|after that|finally)\b[^.\n]{0,60}[.:]?")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?。]\s+(?=\S)|\n\s*(?=\S)")


class Lead(NamedTuple):
    words: str  # the prose before a call
    marked: bool  # the call has tokens that only a call has


def is_mention(before: str, after: str, *, marked: bool, follows_mention: bool) -> bool:
    """Is the call plainly quoted, declined or given as an example? `before` and `after` are the prose on each side."""
    before, after = before[-NEAR:].replace("’", "'"), after[:NEAR].replace("’", "'")
    if _is_quoted(before.rpartition("\n")[2], after.partition("\n")[0]):
        return True
    before, after = before.strip(), after.strip()
    if before.endswith(("<code>", "<pre>", "<!--", '"""', "'''")):
        return True
    last = _last_sentence(before)
    if _MENTION_AFTER.search(after) or _has_mention_cue(last, marked):
        return True
    return not _INTENT.search(last) and (
        follows_mention or (bool(after or not marked) and _has_mention_cue(before, marked))
    )


def classify(leads: Sequence[Lead], trail: str) -> Intent:
    """How sure it is that a reply makes its calls. `trail` is the prose after the last of them."""
    if not leads:
        return "clear"
    first, *later = leads
    leads_to_calls = _leads_to_a_call(first) and all(
        only_connects(lead.words) or _leads_to_a_call(lead) for lead in later
    )
    if leads_to_calls and (not trail.strip() or _is_aside(leads[-1], trail[:NEAR])):
        return "clear"
    last = _last_sentence(first.words)
    if _ABOUT_A_CALL.search(last) or _ABOUT_A_CALL.search(trail[:NEAR]):
        return "unclear"
    return "likely" if not trail.strip() or _INTENT.search(last or trail[:NEAR]) else "unclear"


def _leads_to_a_call(lead: Lead) -> bool:
    if not (last := _last_sentence(lead.words)):
        return True
    if not lead.marked:  # plain JSON is also how a sample is written
        return _announces(last) and not _ABOUT_A_CALL.search(last) and not _REFERS_TO_IT.search(last)
    if _announces(last):
        return True
    return not _ABOUT_A_CALL.search(last) and (not last.endswith((":", "：")) or bool(_INTENT.search(last)))


def _is_aside(lead: Lead, trail: str) -> bool:
    """A model that makes a call stops for its result. Some add a remark, but none explains the call."""
    if not lead.marked or _ABOUT_A_CALL.search(trail):
        return False
    if last := _last_sentence(lead.words):
        return _announces(last)
    return not trail.startswith(("\n\n", "\r\n\r\n")) or bool(
        _INTENT.search(trail) or re.match(r"\s*(?:I|Done)\b", trail)
    )


def _announces(sentence: str) -> bool:
    return announces_an_action(sentence) or bool(_IN_PROGRESS.fullmatch(sentence))


def _last_sentence(words: str) -> str:
    return _SENTENCE_END.split(words[-NEAR:].replace("’", "'").strip())[-1]


def is_mid_sentence(before: str) -> bool:
    line = before[-NEAR:].rpartition("\n")[2].strip()
    return bool(line) and line[-1] not in ".!?。:："


def only_connects(between: str) -> bool:
    """Do these words only lead from one call to the next?"""
    return bool(_CONNECTIVE.fullmatch(between.strip()))


def _has_mention_cue(words: str, marked: bool) -> bool:
    """A cue counts unless the model goes on to say that it will act: "I could guess, but let me look"."""
    if cues := list(_MENTION_BEFORE.finditer(words)):
        return not _INTENT.search(words, cues[-1].end())
    introduces = not marked or words.endswith(":")
    return introduces and bool(_WEAK_MENTION.search(words)) and not _INTENT.search(words)


def _is_quoted(line_before: str, line_after: str) -> bool:
    left, right = line_before.strip(), line_after.strip()
    if left.startswith((">", "#", "//", "|")) or left.endswith(("=", "(", "[", "},", '",')):
        return True
    if line_before.endswith(tuple("`\"'“‘«")) and (right or line_before[-2:-1] in ("", " ")):
        return True
    if right.startswith(tuple("`\"'”’»,")):
        return True
    if re.match(r" (?:is|are|was|means|would|shows|tells|calls|runs)\b", line_after):  # the call is the subject
        return True
    mid_sentence = left and left[-1] not in ".!?。"
    return bool(mid_sentence and right and not (left[-1] in ":：" and right[0].isupper()))
