"""What a task's words ask for. The cues are English, so each test says "yes" only when it is plain."""

import re

from pith.host.words import ends
from pith.plugins.verify import commands

_LEAD = (
    r"(?:^|[.!?:;,] +|\n|\b(?:and|then|so) )\W*"
    r"(?:(?:please|now|also|just|(?:can|could|would|will) you|I (?:want|need|'d like|would like) you to|let's) )*"
)
_FIX = re.compile(rf"(?i){_LEAD}(?:fix|repair|correct|implement|refactor|(?:make|get) [^\n]{{1,120}}?\bpass(?:ing)?)\b")
_EDIT = re.compile(
    rf"(?i){_LEAD}(?:add(?! up)|change|replace|set|make(?! sure)|update|rename|remove|delete|write|rewrite"
    r"|create|give(?= \S+ (?:in \S+ )?an? )|raise"
    r"|handle|support|convert|move|extract|edit|modify|simplify|complete|finish"
    r"|append|insert)\b"
)
_CODE = re.compile(
    r"(?i)\w\.[a-z]{1,5}\b|\w\(|\btests?\b|\b(?:the|this|these|that|every|all|our|my) (?:\w+ )?"
    r"(?:function|method|class|module|parameter|argument|docstring|variable|constant|import|field|script|code|bug)s?\b"
)
# Things that are done with a command, or said in the answer.
_NO_EDIT = re.compile(
    r"(?i)\b(?:git|commit|branch|stag(?:e|ing)|executable|permissions?|folder|director(?:y|ies)|summary|overview|plan"
    r"|list of|explanation|memory|to-?do)\b"
)
_OF_FILES = re.compile(
    rf"(?i){_LEAD}(?:rename|remove|delete|move|copy) (?:(?:the|every|all|each) )?(?:\S+ )?"
    r"(?:files?\b|`?[\w./*-]*\.\w+`?(?: to |\W*$))"
)
_FORBIDS = re.compile(
    r"(?i)\b(?:do not|don't|without) (?:chang|edit|modify|touch|fix)\w* "
    r"(?:anything(?! else| but| except| outside| other| in )|any (?:files?|code)\W*$|it yet)"
    r"|\bchange nothing\b|\bno changes\b|\bif (?:needed|necessary|you (?:find|see))"
    r"|\bif (?:there (?:is|are) )?(?:any|one)(?=[.,;]|\s*$)"
    r"|\bif (?:any|there (?:is|are))(?: \w+){0,2} (?:bug|problem|issue|mistake|typo|wrong|fail|broken)"
)
_QUESTION = re.compile(
    r"(?i)\W*(?:(?:please|(?:can|could) you) )*(?:what|why|how|where|which|who|when|is|are|does|did|should|explain"
    r"|describe|summari[sz]e|show|list|tell|review|compare|say|reply|answer|hi|hello|thanks?)\b"
)
_COMMAND = re.compile(r"(?i)\W*(?:please )?(?:run|execute|install|commit|push|copy|start|stop|search|read|open)\b")
_TESTS = re.compile(
    r"(?i)\b(?:fail\w*|broken|red) (?:\w+ ){0,2}(?:tests?|specs?|suite)\b"
    r"|(?:\b|_)(?:tests?|specs?|suite)(?:\b|_)[^\n]{0,60}?\b(?:fail|pass|green|broken?\b|hang)"
    r"|\bfix (?:the |my |these )?tests\b"
)
_CLAIM = re.compile(
    r"(?i)(?:\bI(?:'ve| have)?|\b(?:has|have) (?:now )?been|\b(?:is|are) now|^\W*)"
    r"(?: (?:now|just|also|successfully))* ?"
    r"(?:fixed|corrected|implemented|updated|modified|changed|edited|patched|refactored|rewritten)\b"
)
_IDENTIFIER = re.compile(
    r"(\w+)(?=\()|`(?:[\w.]*\.)?(\w+)`|\b(\w*_\w+|[A-Za-z]+[a-z][A-Z]\w*)\b"
    r"|\b(?:function|method|class) (\w+)"
)
_FILLER = frozenset(
    """the and for with that this from not are but when then should would does did have has was were its into than
    fix bug bugs wrong code test tests spec fail fails failing pass make please file function method class give gives
    get gets return returns instead only all any can now self none true false def const var let use run""".split()  # noqa: SIM905
)


def asks_for_a_fix(task: str) -> bool:
    return bool(_FIX.search(_prose(task))) and not _FORBIDS.search(_prose(task))


def asks_for_an_edit(task: str) -> bool:
    """Is the task plainly not done unless what is in some file changes?"""
    text = _prose(task)
    if _FORBIDS.search(text):
        return False
    if _QUESTION.match(text):  # only a plain order after it makes it more than a question
        return bool(_FIX.search(text)) and not text.rstrip().endswith("?")
    names_code = re.search(r"\w\(", text)
    if _FIX.search(text):
        is_about_git = re.search(r"(?i)\b(?:commit|branch|permissions?)\b", text)
        return bool(names_code or not is_about_git or is_about_tests(task))
    if _OF_FILES.search(text) or (_NO_EDIT.search(text) and not names_code):
        return False
    return bool(_EDIT.search(text) and (_CODE.search(text) or renamed(task)))


def asks_for_a_command(task: str) -> bool:
    """Does it begin with a plain order to run something?"""
    text = _prose(task)
    verbs = r"(?:re-?)?run(?! (?:me|us|through|over|down|time)\b)|execute"
    verbs += r"|(?:install|commit|push)(?= (?:the|this|these|it|them|my|all|everything|to)\b|\W*$)"  # also nouns
    order = re.match(rf"(?i)\W*(?:(?:please|now|just|((?:can|could) you)) )*(?:{verbs})(?:[ :.]|$)", text)
    return bool(order and (order[1] or "?" not in text))


def asks_to_run_tests(task: str) -> bool:
    """Does one of its sentences, anywhere, order the test command that it gives?"""
    order = re.search(r"(?i)(?:^|[.!] +|\n)(?:please |then |now )?run\b", _prose(task))
    return bool(order and commands.named_in(task)) and not is_only_a_question(task)


def is_no_edit(task: str) -> bool:
    """Is it plainly a question, or work for a command?"""
    text = _prose(task)
    plain = _QUESTION.match(text) or _COMMAND.match(text) or _FORBIDS.search(text) or _OF_FILES.search(text)
    return bool(plain or _NO_EDIT.search(text) or text.rstrip().endswith(("?", "？"))) and not asks_for_an_edit(task)


def is_only_a_question(task: str) -> bool:
    """By how it begins or ends, or because it rules out changes."""
    text = _prose(task)
    return bool(_QUESTION.match(text) or text.rstrip().endswith("?") or _FORBIDS.search(text)) and not asks_for_a_fix(
        task
    )


def is_a_file_operation(task: str) -> bool:
    """Does it ask to rename, delete, move or copy files, and for nothing else?"""
    text = _prose(task)
    has_more = re.search(r"(?i)[.!?;] +\S|\n|\b(?:then|and(?! nothing)|commit|git)\b", text.strip())
    return bool(_OF_FILES.match(text)) and not (has_more or _FORBIDS.search(text) or asks_for_an_edit(task))


def asks_to_manage_files(task: str) -> bool:
    """Does it begin with an order to move, copy or delete files, make a folder or change permissions?"""
    text = _prose(task)
    others = r"chmod|mkdir|(?:make|mark) (?:\S+ ){1,3}(?:executable|read-only|writable)"
    others += r"|(?:create|make|remove|delete|rename|move|copy) (?:an?|the) (?:\S+ )?(?:folder|directory)"
    order = _OF_FILES.match(text) or re.match(rf"(?i){_LEAD}(?:{others})\b", text)
    return bool(order) and not re.search(r"(?i)\b(?:if|unless)\b", text) and not _FORBIDS.search(text)


def asks_to_compute(task: str) -> bool:
    """As the shell's own tools do, and unlike writing prose or code."""
    verbs = "count|add up|sum|total|average|compute|calculate|sort|merge|concatenate|combine|extract|filter"
    return bool(re.search(rf"(?i){_LEAD}(?:{verbs})\b", _prose(task))) and not _FORBIDS.search(_prose(task))


def is_about_tests(task: str) -> bool:
    """Does it say that tests fail, or that they must pass?"""
    command = commands.named_in(task)
    return bool(_TESTS.search(ends(task)) or (command and re.search(r"(?i)\b(?:fail|pass)", task)))


def says_tests_fail(task: str) -> bool:
    return is_about_tests(task) and bool(
        re.search(r"(?i)\b(?:tests?|suite|`)[^.\n]{0,40}\bfail|\bfailing (?:\w+ )?test", task)
    )


def wants_a_failing_test(task: str) -> bool:
    return bool(
        re.search(r"(?i)\b(?:write|add|create) [^.\n]{0,30}?(?:failing test|test (?:that|to) (?:fail|reproduce))", task)
    )


def asks_for_more_than_a_fix(task: str) -> bool:
    """Something is to be added or changed, whatever the tests say."""
    return any(not _FIX.match(verb.string, verb.start()) for verb in _EDIT.finditer(_prose(task)))


def reports_a_bug(task: str) -> bool:
    """Code does the wrong thing. A typo or a comment is fixed too, but no test would show it."""
    is_no_bug = re.search(
        r"(?i)\b(?:implement|refactor|typos?|spelling|comments?|docstrings?|docs?|format\w*ting)\b", task
    )
    return not is_no_bug and not asks_for_more_than_a_fix(task) and (asks_for_a_fix(task) or not asks_for_an_edit(task))


def asks_for_an_implementation(task: str) -> bool:
    return bool(re.search(rf"(?i){_LEAD}(?:implement|complete|finish|fill in)\b", _prose(task))) or is_about_tests(task)


def asks_for_an_addition(task: str) -> bool:
    return bool(re.search(rf"(?i){_LEAD}(?:add|create|write)\b", _prose(task))) and not _FIX.match(_prose(task))


def asks_to_add(task: str) -> bool:
    """And for nothing else, so the code can only grow."""
    verbs = [verb[0].split()[-1].lower() for verb in _EDIT.finditer(_prose(task))]
    return set(verbs) == {"add"} and not asks_for_a_fix(task) and not re.search(r"(?i)\badd -?\d", task)


def to_be_added(task: str) -> str:
    """The name of the function that it asks for, or ""."""
    found = re.search(
        rf"(?i){_LEAD}(?:add|write|create) (?:an? |the )?(?:new )?(?:function |method )?`?(\w+)\(", _prose(task)
    )
    return found[1] if found else ""


def asks_for_a_removal(task: str) -> bool:
    verbs = "remove|delete|drop|move|extract|inline|simplify|refactor|rewrite|merge"
    return bool(re.search(rf"(?i){_LEAD}(?:{verbs})\b", _prose(task)))


def blames_the_test(task: str) -> bool:
    wrong = r"test\w*(?: in \S+)?:? (?:it )?(?:is (?:wrong|outdated|out of date)|expects the (?:wrong|old))"
    return bool(re.search(rf"(?i){wrong}|\bcode is (?:right|correct)|{_LEAD}update (?:the )?test", _prose(task)))


def asks_for_tests(task: str) -> bool:
    return bool(re.search(rf"(?i){_LEAD}(?:write|add|create) (?:\w+ ){{0,3}}tests?\b", _prose(task)))


def asks_for_a_definition(task: str) -> bool:
    kinds = "function|method|class|helper|test"
    return bool(re.search(rf"(?i){_LEAD}(?:write|add|create) (?:an? |the )?(?:new )?(?:{kinds})", _prose(task)))


def protects(task: str, file: str) -> bool:
    """Does it say to leave this file alone, or only to look at it?"""
    name = rf"`?(?:\S*/)?{re.escape(file.rpartition('/')[2])}`?"
    before = (
        rf"(?:\bnot|n't|\bwithout|\bnever) \w+ {name}|\b(?:see|per|according to|(?:as|described) in) (?:the )?{name}"
    )
    return bool(re.search(rf"(?i){before}|{name} (?:as it is|alone|unchanged|untouched|is (?:auto-?)?generated)", task))


def renamed(task: str) -> str:
    """The name in the code that is to be renamed, or ""."""
    found = re.search(r"(?i)\brename (?:the )?(?:\w+ )?`?(\w+)(?:\(\))?`? (?:in \S+ )?to\b", _prose(task))
    return found[1] if found else ""


def claims_a_change(answer: str) -> bool:
    return bool(_CLAIM.search(ends(answer).replace("’", "'")))


def may_claim_success(answer: str) -> bool:
    """Unlike the others, this says "yes" when in doubt."""
    words = "fixed|fixes|done|pass(?:es|ed|ing)?|works?|resolved|solved|success\\w*|verified|complete\\w*|now|added"
    return claims_a_change(answer) or not answer.isascii() or bool(re.search(rf"(?i)\b(?:{words})\b", answer))


def identifiers(text: str) -> set[str]:
    """The words that are written as names in code are."""
    return {"".join(groups) for groups in _IDENTIFIER.findall(ends(text))}


def topic(text: str) -> set[str]:
    """The stems of a text's distinctive words, with names in code taken apart."""
    words = (word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text))
    return {
        re.sub(r"(?<=...)(?:ation|ing|ed|er|es|e|s|ly)$", "", w)[:7] for w in words if len(w) > 2 and w not in _FILLER
    }


def _prose(task: str) -> str:
    """Without code blocks, indented lines and attached files, whose words are not the user's."""
    pasted = r"(?s)```.*?(?:```|$)|\n\n\[attached: .*|\n(?: {2,}|\t)(?![-*] )[^\n]*"
    return ends(re.sub(pasted, " ", task)).replace("’", "'")
