"""Finds the command that runs a project's tests, and tells such a command from others."""

import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from pith.host.files.text import NotText, read_text
from pith.host.words import ends
from pith.host.workspace import Workspace

# A file, what it must hold, and the command that it then suggests. The first that fits is taken.
_BY_FILE = (
    ("scripts/test", "", "scripts/test"),
    ("Makefile", r"(?m)^test\s*:.*\n(?!\t@?[nt]ox\b)", "make test"),  # those two install an environment for each Python
    ("justfile", r"(?m)^test\b.*:", "just test"),
    ("pnpm-lock.yaml", "", "pnpm test"),
    ("yarn.lock", "", "yarn test"),
    ("package.json", r'"test"\s*:\s*"(?!echo )', "npm test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("gradlew", "", "./gradlew test"),
    ("pom.xml", "", "mvn test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
    (
        "CMakeLists.txt",
        r"(?i)enable_testing|add_test|CTest",
        "cmake -B build && cmake --build build && ctest --test-dir build",
    ),
)
_SCRIPT = r"(?:[\w.-]*/)*(?:[\w.-]*[_.-])?(?:tests?|check|spec)(?:[_.-][\w.-]*\w)?"
_RUNNER = (
    r"(?:(?:uv|poetry|pdm|hatch|pipenv) run |npx |bundle exec |pnpm exec )?(?:[\w./-]*/)?"
    r"(?:(?:python[\d.]*(?: -\w)* -m )?(?:pytest|py\.test)|python[\d.]*(?: -\w)* -m (?:unittest|doctest)"
    r"|jest|vitest|mocha|rspec|ctest|phpunit|tox|node(?: --[\w=-]+)* --test|(?:npm|pnpm|yarn|bun)(?: run)? test[\w:-]*"
    r"|(?:cargo|go|mix|mvn|gradlew?|dotnet|deno|swift|just|rake) test|make (?:-\w+ )*(?:test|check)s?"
    rf"|(?:python[\d.]*(?: -\w)*|node|ruby|perl|php|lua|bash|sh) (?:manage\.py test|{_SCRIPT}))(?![\w/-]|\.\w)"
    rf"|(?:\./|scripts/){_SCRIPT}(?![\w/-]|\.\w)"
)
PROGRAM = r"`((?:python[\d.]*|node|ruby|(?:ba)?sh|go run|cargo run) [^`\n]+)`"
_IN_COMMAND = re.compile(rf"(?:^|[;&|(\n])\s*(?:\w+=\S* |timeout \S+ |env |time )*(?:{_RUNNER})")
# Without quotes around a command, only options and paths can be told from the sentence that goes on.
_ARGUMENTS = (
    r"(?: (?:discover\b|-[kmsp] [\w.:/-]*\w|-[nj] (?:\d+|auto)\b|--?\w[\w=-]*|\./\.\.\."
    r"|tests?\b(?![ ./]\w)/?|[\w/-]*[./_][\w./:-]*[\w/]))*"
)
_IN_PROSE = re.compile(rf"(?<![\w./-])(?:{_RUNNER}){_ARGUMENTS}")
_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|testdata)/|(?:^|[/_.-])(?:tests?|spec)[_.][^/]*$|Tests?\.\w+$"
)
_TEST_SETUP = re.compile(r"(?:^|/)(?:conftest\.py|pytest\.ini|tox\.ini|(?:jest|vitest)\.config\.\w+)$")
_RUNNERS = {"make": "Makefile", "just": "justfile"} | dict.fromkeys(("npm", "pnpm", "yarn"), "package.json")
_RUNS_A_SCRIPT = r"(?:^|[;&|(]|\b(?:sh|bash|python[\d.]*|pytest|node|ruby|perl)(?: -\S+)* )\s*(?:\./)?"


def is_test_file(name: str) -> bool:
    return bool(_TEST_FILE.search(name))


def is_test_setup(name: str) -> bool:
    return bool(_TEST_SETUP.search(name))


def is_part_of(command: str, path: str, existed: bool) -> bool:
    """Could a change to this file have weakened the check? A new test cannot; new set-up can."""
    is_run = re.search(rf"{_RUNS_A_SCRIPT}{re.escape(path)}(?!\S)", command)
    by_a_runner = any(_RUNNERS.get(word) == path for word in command.split())
    return bool(is_test_setup(path) or (existed and (is_test_file(path) or is_run or by_a_runner)))


def runs_tests(command: str) -> bool:
    return bool(_IN_COMMAND.search(command[:2000]))


def named_in(task: str) -> str:
    """The test command that a task gives, or ""."""
    task = ends(task, 18_000, 2000, "\n")
    for _, quoted in re.findall(r"""(?<!\w)([`"'])([^\n]{3,300}?)\1(?!\w)""", task):
        if runs_tests(quoted := quoted.strip("`")):
            return str(quoted)
    if failing := re.search(rf"{PROGRAM} (?:fails|crashes)(?! (?:when|if|on|for)\b)", task):
        return failing[1]
    if not (found := _IN_PROSE.search(task)) or re.match(r"make \w+ (?:pass|work|green)", task[found.start() :]):
        return ""
    is_only_a_name = re.fullmatch(r"(?:jest|vitest|mocha|rspec|pytest|tox|phpunit|ctest)(?: tests?)?", found[0])
    return "" if is_only_a_name and not re.search(r"(?i)\brun $", task[: found.start()]) else found[0]


def of_project(root: Path, names: Sequence[str]) -> str:
    """The usual test command of a project with these files, or ""."""
    for name, pattern, command in _BY_FILE:
        is_installed = name not in ("justfile", "pnpm-lock.yaml", "yarn.lock") or shutil.which(command.split()[0])
        if is_installed and (root / name).is_file() and (not pattern or re.search(pattern, _text(root / name))):
            return command
    if tests := [name for name in names if re.search(r"(?:^|/)test_[^/]*\.py$|_test\.py$", name)]:
        if (root / "uv.lock").exists() and shutil.which("uv"):
            return "uv run pytest"
        venv = next((name for name in (".venv", "venv") if (root / name / "pyvenv.cfg").exists()), None)
        python = f"{venv}/bin/python" if venv else "python3"
        has_pytest = (root / venv / "bin/pytest").exists() if venv else shutil.which("pytest")
        if has_pytest and not venv and Path(str(has_pytest)).parent != Path(shutil.which(python) or "").parent:
            return "pytest"  # it belongs to another Python than the first on the PATH
        if has_pytest or "unittest" not in _text(root / tests[0]):
            return f"{python} -m pytest"
        folder = Path(tests[0]).parent
        found_alone = not folder.name or (root / folder / "__init__.py").exists()
        return f"{python} -m unittest" if found_alone else f"{python} -m unittest discover -s {folder}"
    return "node --test" if any(re.search(r"[._-]test\.[cm]?js$", name) for name in names) else ""


def in_folder(workspace: Workspace, command: str, folder: str = "") -> str:
    """For the model's shell, which may be elsewhere and is to stay where it is. `folder` is from the root."""
    if workspace.directory != folder:
        return f"(cd {shlex.quote(str(workspace.root / folder))} && {command})"
    return f"({command})" if re.search(r"\bcd\b", command) else command


def _text(path: Path) -> str:
    try:
        return read_text(path)
    except (OSError, NotText):
        return ""
