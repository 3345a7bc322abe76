"""Finds the tests in a file, and the part of one that is worth showing."""

import re
from collections.abc import Callable, Iterator, Sequence

from pith.plugins.verify.project import is_test

HEAD = re.compile(r"\s*(?:def test\w*\((?:self|\w*)(?:, \w+)*\)|(?:\w+\.)?(?:it|test)\(['\"`].*\{\s*$)")


def tests_in(rows: list[str]) -> Iterator[tuple[int, int]]:
    """Each test's first and last line. Indentation tells them in Python and JavaScript alike. A group is no test."""
    heads = [at for at, row in enumerate(rows) if HEAD.match(row)]
    for at, following in zip(heads, [*heads[1:], len(rows)], strict=False):
        depth = len(rows[at]) - len(rows[at].lstrip())
        outside = (end for end in range(at + 1, len(rows)) if rows[end][: depth + 1].strip())
        end = next(outside, len(rows))
        if end <= following:
            yield at + 1, end + 1 if end < len(rows) and rows[end].lstrip().startswith("}") else end


def failing_test(read: Callable[[str], list[str]], name: str, stack: Sequence[tuple[str, int]]) -> str:
    """A test's code, up to the end of the statement that failed. Earlier assertions passed, and are left out."""
    frames = [(rows, line) for file, line in stack if is_test(file) and 0 < line <= len(rows := read(file))]
    if not frames:
        return name
    # The innermost frame may be a helper that the test has passed in.
    rows, line = next((frame for frame in frames if "test" in frame[0][_start_of_test(*frame) - 1]), frames[0])
    end = line
    while end < min(len(rows), line + 8) and _goes_on(rows[line - 1 : end], rows[end]):
        end += 1
    before = rows[_start_of_test(rows, line) - 1 : line - 1]
    before = [row for row in before if row.strip() and not _is_one_assertion(row)]
    before[3:-10] = []
    return "\n".join(row[:300] for row in [*before, *rows[line - 1 : end]])


def _start_of_test(rows: list[str], line: int) -> int:
    indent = len(rows[line - 1]) - len(rows[line - 1].lstrip())
    head = re.compile(rf"\s{{0,{indent - 1}}}(?:(?:async )?def |(?:\w+\.)?(?:it|test)\(|(?:const|function) test)")
    return next((at for at in range(line - 1, 0, -1) if indent and head.match(rows[at - 1])), max(line - 6, 1))


def _goes_on(statement: list[str], following: str) -> bool:
    """A block such as `with raises(Error):` fails at its first line, and says little without its body."""
    depth = len(statement[0]) - len(statement[0].lstrip())
    is_in_the_block = statement[0].rstrip().endswith(":") and following[: depth + 1].isspace()
    return is_in_the_block or is_open("".join(statement))


def is_open(code: str) -> bool:
    bare = re.sub(r"""(["'])(?:\\.|(?!\1).)*\1""", "", code)
    return code.endswith("\\") or sum(map(bare.count, "([{")) > sum(map(bare.count, ")]}"))


def _is_one_assertion(row: str) -> bool:
    return bool(
        re.match(r"\s*(?:(?:\w+\.)?(?:assert|(?:deep|strict|not)*[Ee]qual\(|ok\()|expect\(|#|//)", row)
    ) and not is_open(row)
