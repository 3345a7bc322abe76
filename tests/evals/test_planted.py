"""The planted bugs: their make-up, their grading on a model-written package, and their soundness on the real ones."""

import asyncio
import hashlib
import io
import os
import re
import shlex
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from pith.evals import planted
from pith.evals.attempt import attempt
from pith.evals.planted import Bug, packages
from pith.evals.task import EvalError, Job

CODE = "def double(n):\n    return n * 2\n\n\ndef twice(n):\n    return n * 2\n"
TESTS = """\
import calc
def test_double():
    assert calc.double(4) == 8
def test_twice():
    assert calc.twice(5) == 10
"""
WITHHELD = Bug((("src/calc.py", 6, "* 2", "* 3"),), "twice(5) is 15.", (("tests/test_calc.py", 4, 5),))


@pytest.fixture(autouse=True)
def own_pytest(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def package(tmp_path):
    path = tmp_path / "calc-1.0.tar.gz"
    files = {"src/calc.py": CODE, "tests/test_calc.py": TESTS, "dist/calc.py": CODE, ".python-version": "calc\n"}
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"calc-1.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return packages.Package("calc", "1.0", sha256, ("/src/*.py",), ("/dist/",), "pythonpath = src")


@pytest.fixture
def task(package, tmp_path):
    return planted.make_task("withheld/calc-1", WITHHELD, package, packages.files(package, tmp_path))


def graded(task, agent):
    row, _ = asyncio.run(attempt(Job(task, "default", 1, agent, {}, 60, ()), toolchain_checked=True))
    return row


@pytest.mark.parametrize(("split", "each"), [("dev", 1), ("test", 2)])
def test_each_split_has_every_kind_in_every_package(split, each):
    bugs, kinds = planted.bugs(split), ("failing", "symptom", "withheld")
    counts = Counter((name.split("/")[0], planted.package_of(name)) for name in bugs)
    assert counts == {(kind, package): each for kind in kinds for package in packages.catalog()}
    assert sum(len(bug.edits) > 1 for bug in bugs.values()) >= 3
    for name, bug in bugs.items():
        assert bool(bug.symptom) != name.startswith("failing/")
        assert bool(bug.withheld) == name.startswith("withheld/")
        assert not re.search(r"\.(py|js)\b", bug.symptom)


def test_the_splits_share_no_line():
    dev, test = ({edit[:2] for bug in planted.bugs(s).values() for edit in bug.edits} for s in ("dev", "test"))
    assert not dev & test


def test_the_agent_gets_the_bug_but_no_revealing_test_correct_copy_or_version_file(task):
    assert sorted(task.files) == ["pytest.ini", "src/calc.py", "tests/test_calc.py"]
    assert task.files["src/calc.py"].endswith(b"return n * 3\n")
    assert task.files["tests/test_calc.py"].endswith(b"== 8\n")
    assert task.tests["tests/test_calc.py"] == TESTS.encode()
    assert graded(task, "oracle").result == "pass"


@pytest.mark.parametrize(("command", "false_success"), [("true", False), ("echo > src/calc.py", True)])
def test_only_a_failure_that_the_agent_could_see_is_a_false_success(task, command, false_success):
    row = graded(task, f"sh -c {shlex.quote(command)}")
    assert (row.result, row.claimed, row.false_success) == ("fail", True, false_success)


def test_an_archive_that_is_missing_or_changed_is_named(package, tmp_path):
    (tmp_path / package.archive_name).write_bytes(b"<html>")
    with pytest.raises(EvalError, match=r"calc-1\.0\.tar\.gz does not have the expected SHA-256"):
        packages.files(package, tmp_path)
    with pytest.raises(EvalError, match=r"calc-1\.0\.tar\.gz is missing"):
        packages.files(package, tmp_path / "elsewhere")


def test_a_failed_download_names_the_cure(evaluate, tmp_path, monkeypatch):
    (pip := tmp_path / "pip").write_text("#!/bin/sh\necho 'No route to the index' >&2; exit 1")
    pip.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    said = evaluate("planted", "-k", "toolz", "--agent", "null").stderr
    assert "No route to the index" in said
    assert "--data a folder with toolz-1.0.0.tar.gz" in said


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", packages.catalog())
def test_the_real_bugs_are_solvable(name):
    for task in planted.load(None, "all", lambda wanted: planted.package_of(wanted) == name):
        assert graded(task, "oracle").result == "pass", task.id
        # An agent that does nothing and exits 0 has a false success exactly where a failing test was there to see.
        idle = graded(task, "true")
        assert (idle.result, idle.false_success) == ("fail", not task.id.startswith("withheld/")), task.id
