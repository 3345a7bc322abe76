"""A planted bug in toolz, mended through the real command. The replies are scripted: this tests the tools."""

import shutil
from pathlib import Path

import toolz

from pith.testing import call
from support.harness import PYTHON


def test_a_real_packages_tests_go_from_red_to_green(cli, server, work):
    shutil.copytree(Path(toolz.__file__).parent, work / "toolz", ignore=shutil.ignore_patterns("__pycache__"))
    source = work / "toolz/itertoolz.py"
    original = source.read_text()
    right, wrong = "return itertools.islice(seq, 0, None, n)", "return itertools.islice(seq, 1, None, n)"
    source.write_text(original.replace(right, wrong))
    tests = call("bash", command=f"{PYTHON} -B -m pytest -q -p no:cacheprovider toolz/tests/test_itertoolz.py")

    def read_what_grep_found(_):
        path, line, _ = server.last_message().split("\n")[0].split(":", 2)
        return call("read", path=path, offset=int(line), limit=12)

    done = cli.run(
        tests,
        call("grep", pattern=r"def take_nth\("),
        read_what_grep_found,
        call("edit", path="toolz/itertoolz.py", old_string=wrong, new_string=right),
        tests,
        "take_nth skipped the first item.",
    )
    assert done.returncode == 0
    assert "FAILED toolz/tests/test_itertoolz.py::test_take_nth" in server.last_message(1)
    assert wrong in server.last_message(3)
    assert "[exit code 0]" in server.last_message(5)
    assert source.read_text() == original
