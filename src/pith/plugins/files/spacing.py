"""Where a missing or an extra space leaves the meaning of code alone: `a+b` is `a + b`, but `- l` is not `-l`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

_SEPARATOR = re.compile(r"[()\[\]{},;:]|[-+*/%<>=!&|]*=>?")
_BINARY_OPERATOR = re.compile(r"[-+*/%<>&|?^]+")
_SPACE_SEPARATED_FILE = re.compile(
    r".*\.(?:(?:ba|z|k|fi)?sh|ps1|bat|cmd|mk|ya?ml|env)|\.(?:env.*|\w*shrc|\w*profile)|(?:docker|make|just)file.*",
    re.IGNORECASE,
)
_SHELL_SHEBANG = re.compile(r"#![^\n]{0,100}sh\b")


def spaces_matter(path: Path, content: str) -> bool:
    """In shell scripts and YAML, even `x = 1` is not `x=1`."""
    return bool(_SPACE_SEPARATED_FILE.fullmatch(path.name) or _SHELL_SHEBANG.match(content))


def spaced_alike(tokens: Sequence[str], asked: Sequence[bool], found: Sequence[bool], strict: bool) -> bool:
    """`asked[n]` and `found[n]` say whether white space follows `tokens[n]`."""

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
