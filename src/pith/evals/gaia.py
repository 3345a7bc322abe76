"""GAIA's questions, from a folder that the user supplies, and its rule for scoring an answer."""

import json
import re
import string
from importlib import import_module
from pathlib import Path

from pith.core.messages import Json
from pith.evals.task import EvalError, Task
from pith.host import installing
from pith.host.files.text import LARGEST_FILE, read_text

FORMAT = (
    "End with one line: `FINAL ANSWER: ` and then a number, a few words, or a list of those separated by commas. "
    "Write a number in plain digits, with no separators or units. Leave out articles and abbreviations."
)


def load(folder: Path) -> list[Task]:
    places = (
        place / f"metadata.{kind}" for place in (folder, folder / "2023/validation") for kind in ("jsonl", "parquet")
    )
    if not (path := next(filter(Path.exists, places), None)):
        raise EvalError(f"{folder} has no metadata.parquet or metadata.jsonl. Give --data GAIA's validation folder.")
    try:
        return [_task(row, path.parent) for row in _rows(path)]
    except KeyError as error:
        raise EvalError(f"A row of {path} has no column {error}.") from None
    except (OSError, ValueError, TypeError) as error:
        raise EvalError(f"Cannot read the questions in {path}: {error}") from None


def final_answer(text: str) -> str:
    marked = re.findall(r"(?i)final answer\**:\**[ \t]*(.*)", text)
    return str(marked[-1] if marked else text).strip().strip("*`")


def is_right(answer: str, expected: str) -> bool:
    """The expected answer's form decides: a number, a list, or words."""
    if _number(expected) is not None or not re.search("[,;]", expected):
        return _same(answer, expected, string.punctuation)
    answers, truths = re.split("[,;]", answer), re.split("[,;]", expected)
    return len(answers) == len(truths) and all(map(_same, answers, truths))


def _same(answer: str, expected: str, ignored: str = "") -> bool:
    if (number := _number(expected)) is not None:
        return _number(re.sub("[$%,]", "", answer)) == number
    noise = rf"[\s{re.escape(ignored)}]"
    return re.sub(noise, "", answer.lower()) == re.sub(noise, "", expected.lower())


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _rows(path: Path) -> list[Json]:
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in read_text(path, LARGEST_FILE).split("\n") if line.strip()]
    try:
        return list(import_module("pyarrow.parquet").read_table(path).to_pylist())
    except ImportError:
        raise EvalError(f"Reading {path.name} needs pyarrow. Add it with: {installing.extra('gaia')}") from None


def _task(row: Json, folder: Path) -> Task:
    if (expected := str(row["Final answer"])) == "?":
        raise EvalError(f"The answers in {folder} are withheld. Use GAIA's validation split.")
    name = Path(row.get("file_name") or "").name
    attachment = f"\n\nThe attached file is {name}, in this folder." if name else ""
    return Task(
        id=f"level-{int(row['Level'])}/" + re.sub(r"[^\w-]", "-", str(row["task_id"])),
        prompt=f"{row['Question']}{attachment}\n\n{FORMAT}",
        files={name: (folder / name).read_bytes()} if name else {},
        expected=expected,
    )
