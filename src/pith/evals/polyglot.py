"""Aider's Polyglot benchmark, read from a checkout of Aider-AI/polyglot-benchmark."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from pith.core.messages import Json
from pith.evals.task import OFFLINE, EvalError, Task, shared_node_modules, write_calls


class Language(NamedTuple):
    programs: tuple[str, ...]
    check: str
    success_pattern: str
    prepare: str = ""
    also_graded: tuple[str, ...] = ()  # where an agent may add files
    skip_mark: tuple[bytes, bytes] | None = None  # Exercism ships most tests switched off


# Not `gradlew test`, since the stub may not compile.
_GRADLE_LIBRARIES = """\
echo 'allprojects { task fetch { doLast { configurations.testRuntimeClasspath.resolve() } } }' > fetch.gradle
./gradlew --no-daemon -I fetch.gradle fetch && rm fetch.gradle"""

LANGUAGES = {
    "cpp": Language(
        ("cmake", "make", "c++"),
        "mkdir -p build && cd build && cmake -DEXERCISM_RUN_ALL_TESTS=1 .. && make",
        r"All tests passed",
    ),
    "go": Language(("go",), "go test ./...", r"^ok\s+\S+\s+([\d.]+s|\(cached\))$"),
    "java": Language(
        ("javac",),
        "./gradlew --offline --no-daemon test",
        r" PASSED$",
        _GRADLE_LIBRARIES,
        ("/src/main/java/*.java",),
        (rb"@Disabled\([^)]*\)", b""),
    ),
    "javascript": Language(
        ("node", "npm"),
        "npm run test",
        r"^Tests:.* \d+ passed",
        shared_node_modules("javascript"),
        (),
        (rb"\bxtest\(", b"test("),
    ),
    "python": Language(("pytest",), "pytest -q -p no:cacheprovider", r"\b\d+ passed"),
    "rust": Language(
        ("cargo",),
        "cargo test --offline -- --include-ignored",
        r"test result: ok\. [1-9]",
        "cargo fetch",
        ("/src/*.rs",),
    ),
}
_NO_COMMANDS: Json = {
    "features": dict.fromkeys(("web", "browser", "bash", "jobs", "terminal", "subagents", "language_servers"), False)
}
_TEST_FILE = re.compile(r"(^|/)tests?/|_test\.\w+$|\.spec\.js$")
PROTOCOLS = ("agentic", "aider")


def load(checkout: Path, protocol: str) -> list[Task]:
    folders = sorted(path.parents[1] for path in checkout.glob("*/exercises/practice/*/.meta/config.json"))
    if not (folders := [folder for folder in folders if folder.parents[2].name in LANGUAGES]):
        raise EvalError(f"{checkout} has no exercises. Give --data a checkout of Aider-AI/polyglot-benchmark.")
    return [_task(folder, protocol) for folder in folders]


def _task(folder: Path, protocol: str) -> Task:
    name = folder.parents[2].name
    language, roles = LANGUAGES[name], json.loads((folder / ".meta/config.json").read_bytes())["files"]
    editable = [path for path in roles["solution"] if path not in ("Cargo.toml", "CMakeLists.txt")]
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    unseen = (".meta", ".approaches", ".articles", ".docs", "node_modules")
    files = {str(path): (folder / path).read_bytes() for path in paths if path.parts[0] not in unseen}
    tests = {path: content for path, content in files.items() if path in roles["test"] or _TEST_FILE.search(path)}
    if language.skip_mark:
        tests = {path: re.sub(*language.skip_mark, content) for path, content in tests.items()}

    documents = (folder / ".docs" / page for page in ("introduction.md", "instructions.md", "instructions.append.md"))
    prompt = "\n\n".join(page.read_text(encoding="utf-8").strip() for page in documents if page.exists())
    prompt += (
        f"\n\nDo this by changing these files: {', '.join(editable)}. Keep the names of their functions and classes,"
        " since tests use them. Use only the standard library, and install nothing."
    )
    agentic, crates = protocol == "agentic", folder / ".meta/Cargo-example.toml"
    return Task(
        id=f"{name}/{folder.name}",
        prompt=f"{prompt} Run the tests with: {language.check}" if agentic else prompt,
        files=files | tests if agentic else {path: files[path] for path in files.keys() - tests.keys()},
        tests=tests,
        graded=(*(f"/{path}" for path in editable), *language.also_graded),
        prepare=language.prepare,
        check=language.check,
        success_pattern=language.success_pattern,
        solution=tuple(write_calls(_solution(folder, roles["example"], editable), files)),
        solution_needs={"Cargo.toml": crates.read_bytes()} if crates.exists() else {},
        programs=language.programs,
        tries=1 if agentic else 2,
        settings=OFFLINE if agentic else _NO_COMMANDS,
        test_command=language.check if agentic else "",
        source_file=editable[0] if len(editable) == 1 else "",
    )


def _solution(folder: Path, examples: list[str], editable: list[str]) -> dict[str, str]:
    sources = [folder / example for example in examples]
    if sources and sources[0].suffix == ".java":  # a reference may have more classes than it lists
        targets = {f"src/main/java/{path.name}": path for path in sorted(sources[0].parent.glob("*.java"))}
    else:
        targets = {next(path for path in editable if path.endswith(source.suffix)): source for source in sources}
    return {target: source.read_text(encoding="utf-8") for target, source in targets.items()}
