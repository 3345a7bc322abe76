"""Unified diffs, numbered and coloured. Text around them is shown as it is."""

import re

from rich.text import Text

from pith.ui.terminal.rows import chop, columns, literal

_HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_COLOURS = {"+": "green", "-": "red"}


def is_diff(text: str) -> bool:
    return bool(_HUNK.search(text))


def line_counts(diff: str) -> Text:
    """Such as `+3 -1`."""
    signs = [line[:1] for line in diff.partition("\n@@")[2].split("\n")]
    return Text(" ").join(
        Text(f"{sign}{signs.count(sign)}", colour) for sign, colour in _COLOURS.items() if sign in signs
    )


def draw(text: str, width: int, *, names: bool = True, most: int | None = None) -> list[Text]:
    """Stops once there are more than `most` rows."""
    lines = text.removesuffix("\n").split("\n")
    digits = max((len(str(int(a) + int(b or 1))) for h in _HUNK.findall(text) for a, b in (h[:2], h[2:])), default=1)
    rows: list[Text] = []
    old = new = old_left = new_left = hunks = 0
    for at, line in enumerate(lines):
        sign = line[:1] or " "
        if most and len(rows) > most:
            break
        if (old_left > 0 or new_left > 0) and sign in "+- ":
            colour = _COLOURS.get(sign, "")
            gutter = Text.assemble((f"  {old if sign == '-' else new:>{digits}} ", "dim"), (f"{sign} ", colour))
            rows += chop(line[1:].removesuffix("\r"), colour, width, gutter)
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            rows += [Text(f"  {'⋮':>{digits}}", "dim")] if hunks else []
            hunks += 1
        elif _begins_a_file(lines, at - 1):
            name = lines[at - 1][4:] if line == "+++ /dev/null" else line[4:]
            from_git = lines[at - 1].startswith(("--- a/", "--- /dev/null"))
            rows += [literal(name[2:] if from_git and name[:2] in ("a/", "b/") else name, "bold")] if names else []
            hunks = 0
        elif not _begins_a_file(lines, at) and not _repeats_the_name(lines, at):
            rows += columns(line, width)
    return rows


def _begins_a_file(lines: list[str], at: int) -> bool:
    return at >= 0 and [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _repeats_the_name(lines: list[str], at: int) -> bool:
    """Git's own headers, where the file's name is about to be shown anyway."""
    is_header = lines[at].startswith(("diff --git ", "index ", "new file mode 100644"))
    ahead = next((later for later in range(at + 1, at + 4) if _begins_a_file(lines, later)), None)
    return is_header and ahead is not None and not any(line.startswith("diff ") for line in lines[at + 1 : ahead])
