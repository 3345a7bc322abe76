import re
from collections.abc import Iterator
from urllib.parse import unquote

from msgspec.structs import replace

from pith import CodingAgent, Effects, Outcome, Plugin, Result, ToolError, Value
from pith.events import Notice
from pith.host.files import lines
from pith.host.files.text import LARGEST_FILE, NotText, read_text

PLUGIN = Plugin(
    "evidence", "The `evidence` tool: checked quotations that an answer can cite.", stage="context", after=["todo"]
)
KIND = "evidence.entry"
LONGEST_SNIPPET = 1024  # bytes
_URL = re.compile(r"https?://", re.IGNORECASE)
_LINES = re.compile(r"(?::|#L)(\d+)(?:-L?\d+)?$")
_JSON = re.compile(r'\{.*\}|\[\s*[{"].*\]', re.DOTALL)
_CITATION = re.compile(r"(?<![\w`])\[(E\d+(?:, ?E\d+)*)\]")


class Entry(Value):
    label: str  # E1, E2, ...
    source: str  # path:first-last, or a URL
    snippet: str

    def __str__(self) -> str:
        return f"[{self.label}] {self.source}\n{self.snippet}"


def setup(agent: CodingAgent) -> None:
    store: dict[str, Entry] = {}
    corrected = False

    @agent.on("session_start")
    @agent.on("branch")
    def load() -> None:
        store.clear()
        store.update((entry.label, entry) for entry in agent.records(KIND, Entry))

    def effects(source: str, snippet: str) -> Effects:
        is_file = source and snippet and not _URL.match(source)
        reads = (agent.workspace.resolve(_LINES.sub("", source)),) if is_file else ()
        return Effects(read_only=True, alone=True, reads=reads)

    @agent.tool(effects=effects)
    async def evidence(source: str, snippet: str = "") -> str:
        """Save an exact quotation to cite in your answer. It outlives compaction.

        Args:
            source: a file's path, or a URL that you fetched; or "all" or a label such as E2, to see what is saved
            snippet: copied from the source, at most 1 KB
        """
        if not snippet.strip():
            return _show(store, source)
        if len(snippet.encode(errors="replace")) > LONGEST_SNIPPET:
            raise ToolError(f"Not saved: a snippet takes at most {LONGEST_SNIPPET} bytes. Quote only what matters.")
        check = _from_the_web if _URL.match(source) else _from_a_file
        place, quoted = check(agent, source, agent.filter(snippet))
        entry = next((e for e in store.values() if (e.source, e.snippet) == (place, quoted)), None)
        if not entry:
            entry = Entry(f"E{len(store) + 1}", place, quoted)
            agent.record(KIND, entry)
            load()
        return f"Saved from {place}. Cite it in your answer as [{entry.label}]."

    @agent.on("before_compact")
    def preserve_entries() -> str | None:
        heading = '## Your evidence, newest first. Cite it as [E1]; evidence(source="all") shows all of it'
        return "\n".join([heading, *map(str, reversed(store.values()))]) if store else None

    @agent.on("before_stop")
    def refuse_invented_citations(outcome: Outcome) -> str | None:
        nonlocal corrected
        if outcome.status != "done" or corrected or not (cited := _cited(outcome.answer)) or not store:
            return None
        if not (unknown := [label for label in cited if label not in store]):
            return None
        corrected = True
        return f"You cite {', '.join(unknown)}, but the evidence ends at E{len(store)}. Give your answer again."

    @agent.on("turn_end")
    def name_the_sources(outcome: Outcome) -> Outcome | None:
        nonlocal corrected
        corrected = False
        if not (cited := _cited(outcome.answer)) or not store:
            return None
        rows = (f"[{label}] {store[label].source if label in store else 'is no saved evidence'}" for label in cited)
        sources = "\n".join(["Sources:", *rows])
        if agent.can_ask:  # that user has seen the answer stream by already
            agent.emit(Notice("evidence", sources))
        if _JSON.fullmatch(outcome.answer.strip()):  # a program is going to read it
            return None
        return replace(outcome, answer=f"{outcome.answer.rstrip()}\n\n{sources}")


def _cited(answer: str) -> list[str]:
    groups = _CITATION.findall(answer)
    return list(dict.fromkeys(label for group in groups for label in re.findall(r"E\d+", group)))


def _show(store: dict[str, Entry], wanted: str) -> str:
    if entry := store.get(wanted.strip("[]")):
        return str(entry)
    if wanted not in ("all", ""):
        raise ToolError('Give a snippet to save, or source="all" to see what is saved.')
    return "\n\n".join(map(str, store.values())) or "No evidence is saved yet."


def _matches(snippet: str, text: str) -> Iterator[re.Match[str]]:
    """Only white space may differ, and line numbers that were copied from `read`."""
    for form in dict.fromkeys([snippet, re.sub(r"(?m)^ *\d+\t", "", snippet)]):
        if words := form.split():
            # Edges too: "port 80" is no quotation from "port 8080".
            start = r"(?<![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", words[0]) else ""
            end = r"(?![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", words[-1][-1]) else ""
            yield from re.finditer(start + r"\s+".join(map(re.escape, words)) + end, text)


def _quotation(match: re.Match[str]) -> str:
    fits = len(match[0].encode()) <= LONGEST_SNIPPET
    return match[0] if fits else " ".join(match[0].split())


def _from_a_file(agent: CodingAgent, source: str, snippet: str) -> tuple[str, str]:
    workspace = agent.workspace
    path = workspace.resolve(_LINES.sub("", source))
    name = workspace.relative(path)
    try:
        if workspace.hidden(path):
            raise NotText("is not to be read")
        text = lines.to_lf(agent.filter(read_text(path, LARGEST_FILE)))
    except OSError as error:
        raise ToolError(f"Not saved: cannot read {name}: {error.strerror}.") from None
    except NotText as error:
        raise ToolError(f"Not saved: {name} {error}.") from None
    hint = int(given[1]) if (given := _LINES.search(source)) else 1
    start = sum(len(row) + 1 for row in text.split("\n", hint)[: max(hint - 1, 0)])
    match = next(_matches(snippet, text[start:]), None)
    if not match:
        start, match = 0, next(_matches(snippet, text), None)
    if not match:
        raise ToolError(f"Not saved: {name} does not hold that text. Read it, and copy one unbroken passage exactly.")
    first = text.count("\n", 0, start + match.start()) + 1
    last = first + match[0].count("\n")
    return f"{name}:{first}-{last}" if last > first else f"{name}:{first}", _quotation(match)


def _from_the_web(agent: CodingAgent, source: str, snippet: str) -> tuple[str, str]:
    """Nothing is fetched: the snippet must be in what this session was shown of that page."""
    results = (result for result in agent.records("finished", Result) if result.status == "ok")
    pages = [result.text for result in results if _canonical(source) in map(_canonical, result.details.get("urls", ()))]
    if not pages:
        raise ToolError(f"Not saved: this session has not seen {source}. Fetch it first, then quote from it.")
    for page in pages:
        for text in (page, re.sub(r"\[([^\[\]]*)\]\([^()\s]*\)|\*\*|`", r"\1", page)):  # as it is, and as it reads
            if match := next(_matches(snippet, text), None):
                return source, _quotation(match)
    raise ToolError(f"Not saved: what you were shown of {source} does not hold that text. Copy it exactly.")


def _canonical(url: str) -> str:
    return unquote(url.strip().partition("#")[0]).rstrip("/").lower()
