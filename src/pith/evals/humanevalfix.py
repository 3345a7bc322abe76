"""HumanEvalFix, from OctoPack (Muennighoff et al., 2023; MIT): each task is a source file and its failing tests."""

import hashlib
import re
import sys
from itertools import chain, zip_longest
from pathlib import Path

import msgspec

from pith.core.messages import Value
from pith.evals.task import OFFLINE, EvalError, Task, cache_folder, has_hash, write_calls
from pith.host.files import atomic
from pith.host.files.text import NotText, read_text

SOURCE = "https://raw.githubusercontent.com/bigcode-project/octopack/e17a8f6470264286bc6a52eb8263582083bf3bf6"
LAYOUT = "evaluation/create/humaneval-x/data/{}/data/humanevalpack.jsonl"
SHA256 = {
    "python": "b1376d72be4bd016a62ad043d9de3846edb8d63edf1222da802a31330c14c3a7",
    "js": "04c86c1fac5f33818d9187cba278ed1dfc66cc259372dd8342126aa580fb7569",
}
CHECK_SECONDS = 30  # some of the bugs are endless loops


class Problem(Value):
    task_id: str
    prompt: str  # the file up to the function's body
    buggy_solution: str
    canonical_solution: str
    test: str

    @property
    def number(self) -> int:
        return int(self.task_id.rpartition("/")[2])


def load(data: Path | None, split: str) -> list[Task]:
    """Even problems are the dev split. The order is a fixed shuffle, with the languages in turn."""
    paths = [path for language in SHA256 if (path := _find(data, language) if data else _download(language))]
    if not paths:
        raise EvalError(f"{data} has no {LAYOUT.format('python')}. Give --data a checkout of bigcode-project/octopack.")
    by_language = [sorted(_read(path, split), key=lambda t: hashlib.sha256(t.id.encode()).digest()) for path in paths]
    return [task for task in chain.from_iterable(zip_longest(*by_language)) if task]


def _download(language: str) -> Path:
    url, sha256 = f"{SOURCE}/{LAYOUT.format(language)}", SHA256[language]
    path = cache_folder("data") / f"humanevalpack-{language}.jsonl"
    if has_hash(path, sha256):
        return path
    import httpx2

    print(f"Downloading {url}", file=sys.stderr)
    cure = "Check the network, or name your own copy with --data DIR."
    try:
        content = httpx2.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx2.HTTPError as error:
        raise EvalError(f"Cannot download {url}: {str(error).partition(chr(10))[0]}. {cure}") from None
    if hashlib.sha256(content).hexdigest() != sha256:
        raise EvalError(f"{url} does not have the expected SHA-256. {cure}")
    atomic.write(path, content)
    return path


def _find(data: Path, language: str) -> Path | None:
    """In a checkout, or in any of its folders above the languages."""
    parts = LAYOUT.format(language).split("/")
    return next(filter(Path.is_file, (data.joinpath(*parts[depth:]) for depth in range(5))), None)


def _read(path: Path, split: str) -> list[Task]:
    try:
        lines = read_text(path, 64 << 20).split("\n")
    except (OSError, NotText) as error:
        raise EvalError(f"Cannot read {path}: {error}. Get the file again.") from None
    if not any(line.strip() for line in lines):
        raise EvalError(f"{path} is empty. Get the file again.")
    tasks = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            problem = msgspec.json.decode(line, type=Problem)
            task = _python(problem) if problem.task_id.startswith("Python/") else _javascript(problem)
            wanted = split in ("all", "test" if problem.number % 2 else "dev")
        except ValueError as error:
            raise EvalError(
                f"{path}, line {number}, is not a HumanEvalPack task: {error}. Get the file again."
            ) from None
        if wanted and "require('js-md5')" not in problem.canonical_solution:  # the one that needs a package
            tasks[task.id] = task
    return list(tasks.values())


def _python(problem: Problem) -> Task:
    function = _last(r"^def check\((\w+)\):", problem.test, "`check` function")
    body = re.sub(
        r"(?m)^check\(\w+\)\s*\Z", "", problem.test.replace(f"def check({function})", f"def test_{function}()")
    )
    names = [name for name in re.findall(r"(?m)^def (\w+)", problem.prompt) if re.search(rf"\b{name}\(", body)]
    test = f"from {function} import {', '.join(names)}\n\n\n{body.strip()}\n"
    files = f"{function}.py", f"test_{function}.py"
    return _task("python", problem, function, files, test, "pytest -q", r"\b1 passed", "")


def _javascript(problem: Problem) -> Task:
    """The data's tests use console.assert, which only prints. They become assertions that fail."""
    names = re.findall(r"(?m)^(?:const|function) (\w+)", problem.prompt)
    function = _last(r"^(?:const|function) (\w+)", problem.prompt, "function")
    runner = _last(r"^(test\w*)\(\);?\s*\Z", problem.test, "call of its test")
    body = problem.test.replace("console.assert", "assert").rpartition(f"{runner}()")[0].strip()
    exported = f"{{ {', '.join(names)} }}"
    test = (
        "const assert = require('node:assert')\nconst { test } = require('node:test')\n"
        f"const {exported} = require('./{function}.js')\n\n{body}\n\ntest('{runner}', {runner})\n"
    )
    files, passed = (f"{function}.js", f"{function}.test.js"), rf"^(ok \d+ -|✔) {runner}\b"
    return _task(
        "javascript", problem, function, files, test, "node --test", passed, f"\nmodule.exports = {exported}\n"
    )


def _last(pattern: str, text: str, what: str) -> str:
    if not (found := re.findall(pattern, text, re.MULTILINE)):
        raise ValueError(f"it has no {what}")
    return str(found[-1])


def _task(
    language: str,
    problem: Problem,
    function: str,
    files: tuple[str, str],
    test: str,
    run: str,
    passed: str,
    end: str,
) -> Task:
    source_file, test_file = files
    buggy, fixed = (
        f"{(problem.prompt + body).strip()}\n{end}" for body in (problem.buggy_solution, problem.canonical_solution)
    )
    command, tests = f"{run} {test_file}", {test_file: test.encode()}
    return Task(
        id=f"{language}/{problem.number:03}-{function}",
        prompt=f"There's a bug in {function} in {source_file}, and its tests fail. Please fix it."
        f" Run the tests with `{command}`.",
        files={source_file: buggy.encode()} | tests,
        tests=tests,
        graded=(f"/{source_file}",),
        check=command,
        success_pattern=passed,
        solution=tuple(write_calls({source_file: fixed}, files)),
        programs=(run.split()[0],),
        settings=OFFLINE,
        check_seconds=CHECK_SECONDS,
        test_command=command,
        source_file=source_file,
        function=function,
    )
