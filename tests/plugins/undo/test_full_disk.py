"""A disk that is really full: a small tmpfs, in a mount namespace that only this test's processes see."""

import json
import subprocess

import pytest

from pith.testing import call
from support.harness import PYTHON, need

pytestmark = pytest.mark.full


@pytest.fixture
def on_small_disk(tmp_path, server):
    """Runs a script in a workspace on the small disk, where `pith` keeps its state too."""
    namespace = ["unshare", "--user", "--map-root-user", "--mount"]
    probe = subprocess.run(["sh", "-c", f"{' '.join(namespace)} true"], capture_output=True)
    need(probe.returncode == 0, "unshare, and user namespaces")
    (disk := tmp_path / "disk").mkdir()

    def run(script):
        preamble = f"""
            mount -t tmpfs -o size=2m none {disk} && mkdir {disk}/work && cd {disk}/work || exit
            export PITH_HOME={disk}/state PITH_MODEL=scripted PITH_BASE_URL={server.url}
            pith() {{ {PYTHON} -m pith "$@" < /dev/null 2>&1; echo "exit $?"; }}
            fill() {{ cat /dev/zero > {disk}/ballast 2>/dev/null; truncate -s -$1 {disk}/ballast; }}
            free() {{ rm {disk}/ballast; }}
        """
        said = subprocess.run([*namespace, "bash", "-c", preamble + script], capture_output=True, text=True).stdout
        assert "Traceback" not in said, said
        return said

    return run


@pytest.mark.parametrize("pages", [0, 1, 2, 3, 5, 8])
def test_the_session_resumes_and_every_file_is_whole(on_small_disk, server, pages):
    steps = [call("bash", command="echo once >> log"), call("edit", path="a", old_string="old", new_string="new")]
    server.steps = [call("bash", command="echo begun > log"), "done"]
    server.rest = lambda body: steps.pop(0) if steps and "Resume." not in json.dumps(body) else "done"
    said = on_small_disk(f"""
        (echo old; seq 9000) > a
        pith -p "Mark 4417." --yes
        fill {pages * 4096}
        pith -p "Change." --yes --continue
        free
        pith -p "Resume." --yes --continue
        echo "files:" $(ls -A) $(wc -l < a) $(sort log | uniq -d)
        pith undo --force; pith undo --force
        echo "undone:" $(ls -A) $(head -1 a)
    """)
    assert "No space left" in said, said
    assert "done\nexit 0\nfiles: a log 9001\n" in said, said
    assert "undone: a old\n" in said, said
    assert "Mark 4417." in json.dumps(server.requests[-1])


def test_an_undo_on_a_full_disk_can_be_finished_later(on_small_disk, server):
    server.steps = [call("bash", command="echo small > a")]
    said = on_small_disk("""
        seq 9000 > a
        pith -p "Shrink it." --yes
        fill 0; pith undo; echo "full:" $(ls -A) $(cat a)
        free; pith undo --force; echo "freed:" $(wc -l < a)
    """)
    assert "No space left" in said, said
    assert "exit 1\nfull: a small\n" in said, said
    assert "freed: 9000\n" in said, said
