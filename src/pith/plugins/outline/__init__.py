import asyncio
import math
import re
import threading
import time
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from pith import Call, CodingAgent, Effects, Plugin, Result, ToolError
from pith.host import tokens
from pith.host.code import definitions, languages
from pith.host.code.definitions import Definition
from pith.host.files import listing
from pith.host.files.text import LARGEST_FILE, NotText, read_text

LEAST_BUDGET = 100
MOST_FILES = 5000
LONGEST_READING = 15  # seconds
_NAME = re.compile(r"[^\W\d][\w$]*")
_MINOR = re.compile(r"(^|/)(tests?|spec|examples?|vendor|third_party|benchmarks?)/|(^|/)test_|[._](test|spec|min)\.")
PLUGIN = Plugin(
    "outline",
    "The `outline` tool, and an outline at the start of a file too long to show.",
    stage="context",
    after=["search"],
)


def setup(agent: CodingAgent) -> None:
    workspace = agent.workspace

    @agent.tool(effects=lambda path, budget: Effects(read_only=True, reads=(workspace.resolve(path),)))
    async def outline(path: str = ".", budget: int = 1500) -> str:
        """List a file's definitions or headings with their lines, or map a folder, its most used definitions first.

        Args:
            budget: most tokens to show
        """
        target, stop = workspace.resolve(path), threading.Event()
        name = workspace.show(target)
        budget = min(max(budget, LEAST_BUDGET), agent.output_limit // tokens.CHARACTERS_PER_TOKEN)
        try:
            if target.is_dir():
                return await asyncio.to_thread(_of_folder, agent, target, budget, stop)
            if workspace.hidden(target):
                raise NotText("is not to be read")
            found = await asyncio.to_thread(_of_file, agent, target, budget)
            return found or f"No definitions were found in {name}. Read it."
        except OSError as error:
            raise ToolError(f"Cannot outline {name}: {error.strerror}.") from None
        except NotText as error:
            raise ToolError(f"{name} {error}.") from None
        finally:
            stop.set()

    @agent.on("after_tool")
    async def begin_a_big_read_with_its_outline(result: Result, call: Call) -> Result | None:
        if call.name != "read" or result.status != "ok" or "lines_shown" not in result.details:
            return None
        (first, last), total = result.details["lines_shown"], result.details["lines_total"]
        if first > 1 or last in (total, call.arguments.get("limit")):  # it shows all that was wanted
            return None
        lines = result.text.split("\n")
        rows, appended = lines[:last], lines[last + 1 :]  # between them is read's footer
        try:
            budget = min(agent.output_limit // 3 // tokens.CHARACTERS_PER_TOKEN, 1500)
            found = await asyncio.to_thread(_of_file, agent, workspace.resolve(call.arguments["path"]), budget)
        except (OSError, NotText):
            return None
        if not found:
            return None
        head = f"[Too long to show at once. Its outline, with lines to give as offset:]\n{found}\n[It begins:]"
        room = agent.output_limit - len("\n".join([head, *appended])) - 100
        if not (rows := [row for row in rows if (room := room - len(row) - 1) >= 0]):
            return None
        footer = f"[Lines 1-{len(rows)} of {total}. To go on, read with offset={len(rows) + 1}.]"
        details = result.details | {"lines_shown": [1, len(rows)]}
        return replace(result, text="\n".join([head, *rows, footer, *appended]), details=details)


def _of_file(agent: CodingAgent, path: Path, room: int) -> str:
    """Inner levels are left out first. If the top one is still too long, it is thinned evenly."""
    if not (found := definitions.find(str(path), agent.filter(read_text(path, LARGEST_FILE)))):
        return ""
    for depth in range(max(definition.depth for definition in found), -1, -1):
        rows = [_row(definition) for definition in found if definition.depth <= depth]
        if len(rows) == len(found) and tokens.of_text("\n".join(rows)) <= room:
            return "\n".join(rows)
        outer = sum(definition.depth < depth for definition in found)
        if tokens.of_text("\n".join(rows)) <= room - 20 or outer <= 3:  # one class, or one title, says too little
            break
    chosen = [definition for definition in found if definition.depth <= depth]
    rows = [_row(definition) for definition in chosen]
    if tokens.of_text("\n".join(rows)) > room - 20:
        rows = [_row(definition._replace(signature=definition.name)) for definition in chosen]
    every = 1
    while every < len(rows) and tokens.of_text("\n".join(rows[::every])) > room - 20:
        every += max(1, every // 4)
    left_out = len(found) - len(rows[::every])
    return "\n".join(rows[::every]) + (f"\n[{left_out} more are left out.]" if left_out else "")


def _of_folder(agent: CodingAgent, folder: Path, room: int, stop: threading.Event) -> str:
    """What other files use most comes first. This blocks."""
    workspace = agent.workspace
    names = (name for name in listing.files(folder) if languages.language_of(name) or definitions.is_prose(name))
    prefix, deadline = len(str(folder)), time.monotonic() + LONGEST_READING
    ordered = sorted(names, key=lambda name: (bool(_MINOR.search(name[prefix:])), name.count("/")))
    defined: dict[str, list[Definition]] = {}
    mentions: Counter[str] = Counter()  # in how many files each name stands
    unread = max(0, len(ordered) - MOST_FILES)
    for at, name in enumerate(ordered[:MOST_FILES]):
        if stop.is_set() or time.monotonic() > deadline:
            unread = len(ordered) - at
            break
        if (path := Path(name)).is_symlink() or workspace.hidden(path):
            continue
        try:
            text = agent.filter(read_text(path))
        except (OSError, NotText):
            continue
        defined[name] = definitions.find(name, text)
        if not definitions.is_prose(name):
            mentions.update(set(_NAME.findall(text)))
    if not defined:
        return "There is no code or prose here that pith can outline. Use glob."

    chosen: dict[str, set[Definition]] = {}
    room -= 40
    for _, name, ancestry in sorted(_scored(defined, mentions, prefix), key=lambda item: -item[0]):
        new = [definition for definition in ancestry if definition not in chosen.get(name, ())]
        cost = sum(tokens.of_text(_row(definition)) + 1 for definition in new)
        cost += 0 if name in chosen else tokens.of_text(workspace.show(Path(name))) + 1
        if cost <= room:
            room -= cost
            chosen.setdefault(name, set()).update(new)
        elif room < 20:
            break
    rows = []
    for name, kept in chosen.items():
        rows += [workspace.show(Path(name)), *(f" {_row(found)}" for found in defined[name] if found in kept)]
    left_out = sum(map(len, defined.values())) - sum(map(len, chosen.values()))
    if left_out or len(defined) > len(chosen) or unread:
        more = f"{left_out} more definitions, and {len(defined) + unread - len(chosen)} more files"
        rows.append(f"[{more}. Outline a subfolder or a file.]")
    return "\n".join(rows)


def _scored(
    defined: dict[str, list[Definition]], mentions: Counter[str], prefix: int
) -> list[tuple[float, str, list[Definition]]]:
    """Each definition with its score, its file and those that it stands in."""
    definers = Counter(name for found in defined.values() for name in {definition.name for definition in found})
    scored: list[tuple[float, str, list[Definition]]] = [(0.0, name, []) for name in defined if not defined[name]]
    for name, found in defined.items():
        ancestry: list[Definition] = []
        own = []
        for definition in found:
            ancestry = [*ancestry[: definition.depth], definition]
            users = max(0, mentions[definition.name] - definers[definition.name])
            score = 0.5 + math.sqrt(users / definers[definition.name])
            if definitions.is_prose(name):
                score = 0.5
            elif definition.name.isalpha() and definition.name.islower():
                score = 0.5 + (score - 0.5) / 4  # `get` and `name` are mentioned everywhere, and mean other things
            score *= 0.5**definition.depth * (0.3 if definition.name.startswith("_") else 1)
            own.append((score * (0.2 if _MINOR.search(name[prefix:]) else 1), ancestry))
        # Each further definition of a file counts for less, so that the map is wide before it is deep.
        own.sort(key=lambda item: -item[0])
        scored += [(score / math.sqrt(rank), name, ancestry) for rank, (score, ancestry) in enumerate(own, 1)]
    return scored


def _row(definition: Definition) -> str:
    return f"{'  ' * definition.depth}{definition.first}-{definition.last} {definition.signature}"
