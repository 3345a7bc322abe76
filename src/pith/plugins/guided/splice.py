"""Puts the code that a model wrote into a file: definitions by their names, other lines by their likeness."""

import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from pith.host.code import comments, languages
from pith.host.code.comments import docstring, without_prose
from pith.host.code.definitions import Definition
from pith.host.files import lines
from pith.plugins.guided.alignment import Replacement, anchored, indented, likeness, similarity
from pith.plugins.guided.places import Place
from pith.plugins.verify import intent
from pith.plugins.verify.project import functions, outline, owners

_IMPORT = re.compile(r"(?:import|from|use|#include)\b|(?:const|let|var) [^=]+= *require\(")
_ASSIGNMENT = re.compile(r"(?:export )?(?:const |let |var )?([\w.$]+) *(?::[^=\n]+)?=(?!=)")


class Target(NamedTuple):
    place: Place
    source: str  # the file's whole text
    shown_whole: bool
    repairing: bool  # only the behaviour is to change, so comments and layout stay as they are
    task: str
    mask: Callable[[str], str]  # a line as the model saw it
    is_unwritten: bool = False  # all of the file is to be written


def replace_definitions(target: Target, code: str) -> str | None:
    """The file's new text, if the code is a whole file or holds whole definitions."""
    place, old, new = target.place, lines.split(target.source), lines.split(code.strip("\n"))
    if not new:
        return None
    if not target.source.strip():
        return code.strip("\n") + "\n"
    known = {one.name for one in outline(place.file, target.source)}
    written = {one.name for one in outline(place.file, code)}
    if target.is_unwritten and {one.name for one in outline(place.file, target.source) if not one.depth} <= written:
        return _replaced(target, [Replacement(0, len(old), _in_place_of_stubs(target, code))])
    covers = target.shown_whole and likeness(old, new) >= 0.5 and len(new) >= 0.6 * len(old)
    covers = covers and (
        known <= written or intent.asks_for_a_removal(target.task) or bool(intent.renamed(target.task))
    )
    covers = covers or (target.shown_whole and len(old) <= 3 and not known and len(new) >= len(old))
    merged = None if covers and not target.repairing else _merge(target, code)
    if covers and merged in (None, target.source):
        new = new if re.search(r"(?i)indent|\b(?:tabs?|spaces)\b|format", target.task) else indented(new, old)
        return _replaced(target, [Replacement(0, len(old), _keep_omitted_lines(target, old, new))])
    if merged is None and not place.function and likeness(part := old[place.first - 1 : place.last], new) >= 0.7:
        return _replaced(target, [anchored(part, new, place.first - 1)])
    return merged


def replace_lines(target: Target, code: str) -> str | None:
    """The file's new text, if the code is a new version of a few lines of the place."""
    place, new = target.place, [row for row in lines.split(code) if row.strip()]
    first, last = (1, None) if target.shown_whole else (place.first, place.last)
    old = lines.split(target.source)[first - 1 : last]
    if not new or not old or max(similarity(row, new[0]) for row in old) < 0.6:
        return None
    return _replaced(target, [anchored(old, new, first - 1)])


def _in_place_of_stubs(target: Target, code: str) -> list[str]:
    """All of the code, with the docstrings, comments and exports that the stubs had."""
    file, old, new = target.place.file, lines.split(target.source), lines.split(code)
    bare, leaves = comments.stripped(file, old), functions(file, code)
    head = re.match(r'(?s)\s*(?:""".*?"""\s*)?', "\n".join(bare))
    start = head[0].count("\n") if head else 0  # of the code, after the file's comments and docstring
    stubs = {(one.name, one.depth): one for one in outline(file, target.source)}
    for one in reversed(outline(file, code)):
        if not (stub := stubs.get((one.name, one.depth))):
            continue
        if one in leaves and stub in functions(file, target.source):
            span = slice(one.first - 1, one.last)
            new[span] = _restore_surroundings(old[stub.first - 1 : stub.last], new[span], repairing=False)
        above = takewhile(lambda at: old[at].strip() and not bare[at], range(stub.first - 2, start - 1, -1))
        remarks = [old[at] for at in above][::-1]
        new[one.first - 1 : one.first - 1] = [] if "\n".join(remarks) in code else remarks
    exports = [text for *_, text in _top_level(file, target.source) if text.startswith("module.exports")]
    end = ["", *exports] if exports and "module.exports" not in code else []
    return ([] if "\n".join(old[:start]).strip() in code else old[:start]) + new + end


def _keep_omitted_lines(target: Target, old: list[str], new: list[str]) -> list[str]:
    """Asked for a whole file, a model drops the lines around the functions that it thinks beside the point."""
    if intent.asks_for_a_removal(target.task):
        return new
    inside = {at for one in functions(target.place.file, target.source) for at in range(one.first - 1, one.last)}
    rows = []
    for tag, i, j, k, m in lines.align(_masked(target, old), new):
        may_be_the_change = j - i == 1 and (m > k or target.repairing)
        omitted = [
            old[at]
            for at in range(i, j)
            if at not in inside and not any(row.strip() and similarity(old[at], row) >= 0.6 for row in new[k:m])
        ]
        keeps = tag != "equal" and not may_be_the_change and (m == k or any(map(str.strip, omitted)))
        rows += new[k:m] + (omitted if keeps else [])
    return rows


def _masked(target: Target, rows: list[str]) -> list[str]:
    """Together, since a secret may take several lines."""
    masked = target.mask("\n".join(rows)).split("\n")
    return masked if len(masked) == len(rows) else list(map(target.mask, rows))


def _merge(target: Target, code: str) -> str | None:
    place, source = target.place, target.source
    code = textwrap.dedent(code)
    is_method = place.function and place.function.depth and languages.language_of(place.file) != "python"
    if is_method and not outline(place.file, code):  # a method alone is no definition to the grammar
        code = f"class _ {{\n{code}\n}}"
    old, new = lines.split(source), lines.split(code)
    replacements, added = {}, []
    for one in functions(place.file, code):
        rows = new[one.first - 1 : one.last]
        if before := _same_name(target, code, one):
            is_shown = target.shown_whole or place.first <= before.first <= place.last
            was = old[before.first - 1 : before.last]
            is_stub = len(rows) <= 3 and without_prose(rows[-1]).strip() in ("...", "pass")
            rows = _restore_surroundings(was, rows, target.repairing) if is_shown and not is_stub else was
            replacements[before] = Replacement(before.first - 1, before.last, rows)
        else:
            added.append(one)
    changes = list(replacements.values())
    used = " ".join(row for change in changes for row in change.rows)
    unchanged = _replaced(target, changes) == source
    for one in added:  # models add tests and samples that nobody asked for
        wanted = re.search(rf"\b{re.escape(one.name)}\b", f"{used} {target.task}")
        may_be_the_change = one.name.startswith("__") or not (target.repairing and changes)
        if wanted or (unchanged and may_be_the_change and not one.name.startswith(("test", "main"))):
            changes.append(_addition(target, code, one))
            used += " ".join(changes[-1].rows)
    changes += _statements(target, code, used)
    return _replaced(target, changes) if changes else None


def _same_name(target: Target, code: str, written: Definition) -> Definition | None:
    place, source = target.place, target.source
    classes = {one.name for one in owners(place.file, code, written)} - {"_"}
    found = [one for one in functions(place.file, source) if one.name == written.name]
    found = [one for one in found if classes <= {owner.name for owner in owners(place.file, source, one)}]
    return max(found, key=lambda one: (one.signature == written.signature, one == place.function), default=None)


def _restore_surroundings(old: list[str], new: list[str], repairing: bool) -> list[str]:
    """Models leave out what stands around a function's code: its indentation, decorators, export and docstring."""
    new = indented(new, old)
    if not new[0].lstrip().startswith("@"):
        annotations = next((at for at, row in enumerate(old) if not row.lstrip().startswith("@")), 0)
        head = next((at for at, row in enumerate(old) if re.match(r"\s*(?:async )?def ", row)), annotations)
        new = old[:head] + new
    if (export := re.match(r"\s*export (?:default )?", old[0])) and not new[0].lstrip().startswith("export "):
        new[0] = export[0] + new[0].lstrip()
    if old[-1].rstrip().endswith("},") and new[-1].rstrip().endswith("}"):
        new[-1] += ","
    if (had := docstring(old)) and (repairing or not docstring(new)):
        ends = (at + 1 for at, row in enumerate(new) if without_prose(row).rstrip().endswith(":"))
        has = docstring(new) or range(start := next(ends, len(new)), start)
        new[has.start : has.stop] = old[had.start : had.stop]
    return new


def _addition(target: Target, code: str, written: Definition) -> Replacement:
    """A method goes at the end of its class. Anything else goes after the last definition."""
    file, source, function = target.place.file, target.source, target.place.function
    old, new = lines.split(source), lines.split(code)
    classes = [one for one in owners(file, code, written) if one.name != "_"]
    name = classes[-1].name if classes else ""
    if function and not classes and (re.search(r"\((?:self|cls)\b", written.signature) or written.depth):
        name = next((one.name for one in reversed(owners(file, source, function))), "")
    siblings = [one for one in functions(file, source) if [o.name for o in owners(file, source, one)[-1:]] == [name]]
    if siblings:
        last = siblings[-1]
        return Replacement(
            last.last,
            last.last,
            ["", *indented(new[written.first - 1 : written.last], old[last.first - 1 : last.last])],
        )
    written = classes[0] if classes else written
    tops = [one for one in outline(file, source) if one.depth == 0]
    at = tops[-1].last if tops else len(old)
    return Replacement(at, at, _gap(file) + new[written.first - 1 : written.last])


def _statements(target: Target, code: str, used: str) -> Iterator[Replacement]:
    """New imports and constants that the code uses, and new values for constants that the model was shown."""
    place, new = target.place, lines.split(code)
    old = list(_top_level(place.file, target.source))
    header = [end for _, end, text in old if _IMPORT.match(text)] or [
        e for s, e, t in old[:1] if t.startswith(('"', "'"))
    ]
    at = header[-1] if header else int(target.source.startswith("#!"))
    assigned = {match[1]: (start, end) for start, end, text in old if (match := _ASSIGNMENT.match(text))}
    bound = set(re.findall(r"\w+", " ".join(text for _, _, text in old if _IMPORT.match(text))))
    bound |= {one.name for one in outline(place.file, target.source)} | assigned.keys()
    needed = set(re.findall(r"\w+", used)) - bound - {"import", "from", "as", "const", "let", "var", "require"}
    is_joined = at == 0 and bool(target.source.partition("\n")[0].strip())  # to the code that the file begins with
    gap = []
    for start, end, text in _top_level(place.file, code):
        match = None if _IMPORT.match(text) else _ASSIGNMENT.match(text)
        if match and (span := assigned.get(match[1])):
            if target.shown_whole or (place.first <= span[1] and span[0] < place.last):
                yield Replacement(*span, new[start:end])
        elif (match and match[1] in needed and re.fullmatch(r"[A-Z_\d]+|_\w+", match[1])) or (
            _IMPORT.match(text) and needed & set(re.findall(r"\w+", text.partition(" import ")[2] or text))
        ):
            yield Replacement(at, at, new[start:end])
            gap = _gap(place.file) if is_joined else []
    if gap:
        yield Replacement(at, at, gap)


def _gap(file: str) -> list[str]:
    return [""] * (2 if languages.language_of(file) == "python" else 1)


def _top_level(file: str, source: str) -> Iterator[tuple[int, int, str]]:
    """The statements that define no function or class."""
    tree, taken = languages.parse(file, source), [one.first for one in outline(file, source)]
    for node in tree.root_node.named_children if tree else ():
        start, end = node.start_point[0], node.end_point[0] + (node.end_point[1] > 0)
        if node.type != "comment" and not any(start < first <= end for first in taken):
            yield start, end, (node.text or b"").decode()


def _replaced(target: Target, changes: list[Replacement]) -> str:
    rows, done, result = lines.split(target.source), 0, []
    unique = {(change.start, change.end, tuple(change.rows)): change for change in changes}
    for change in sorted(unique.values(), key=lambda change: change[:2]):
        if change.start >= done:
            result += rows[done : change.start] + _keep_unchanged_lines(
                target, rows[change.start : change.end], change.rows
            )
            done = change.end
    return "\n".join(result + rows[done:]) + ("\n" if target.source.endswith("\n") else "")


def _keep_unchanged_lines(target: Target, old: list[str], new: list[str]) -> list[str]:
    """A line that means the same keeps its bytes, so the diff shows only the change, and a secret stays in place."""

    file, masked = target.place.file, _masked(target, old)
    if not old:
        return new
    if target.repairing:  # its comments are left out, and those that it dropped stay
        bare, new = comments.stripped(file, masked), list(filter(None, comments.stripped(file, new)))
    else:
        bare = [row.rstrip() for row in masked]
    code = [at for at, row in enumerate(bare) if row or not target.repairing]
    kept, done = [], 0
    for tag, i, j, k, m in lines.align([bare[at] for at in code], [row.rstrip() for row in new]):
        start, end = (code[i], code[j - 1] + 1) if j > i else (done, done)
        rows = old[start:end]
        if tag != "equal" and j - i == m - k:  # line for line, so each comment stays in its place
            for at, row in zip(code[i:j], new[k:m], strict=True):
                remark = old[at][len(bare[at]) :] if old[at].startswith(bare[at]) else ""
                rows[at - start] = row + remark.rstrip()
        elif tag != "equal":  # the comments in it go too, if most of the code does
            remarks = [old[at] for at in range(start, end) if old[at].strip() and not bare[at]]
            rows = (remarks if 2 * (m - k) >= j - i else []) + new[k:m]
        kept += old[done:start] + rows
        done = end
    return kept + old[done:]
