"""pith as users get it: built, installed outside the checkout, and put to its main job."""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from pith.testing import call
from support.harness import Folder, need

PROJECT = Path(__file__).parents[1]
REAL_ENVIRONMENT = dict(os.environ)  # with the real home folder, where installers keep their caches and settings
NOBODY = 65534
pytestmark = [pytest.mark.timeout(900), pytest.mark.xdist_group("install")]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **{"env": REAL_ENVIRONMENT} | options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=PROJECT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def place():
    """A folder that another user can reach."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder).resolve()


def does_its_main_job(program, place, server, user=None):
    work, home = Folder(place / "work"), Folder(place / "home")
    work.put({"calc.py": "print(6 - 7)\n"})
    for path in (work.path, work / "calc.py", home.path) if user else ():
        os.chown(path, user, user)
    server.steps = [call("edit", path="calc.py", old_string="-", new_string="*"), call("bash", command="cat calc.py")]
    options = {"cwd": work.path, "env": {"PATH": "/usr/bin:/bin", "HOME": str(home.path)}, "stdin": subprocess.DEVNULL}
    options |= {"user": user, "group": user, "extra_groups": []} if user else {}
    assert run(program, "-p", "Mend it.", "-y", "-m", "scripted", "--base-url", server.url, **options) == "done\n"
    assert "print(6 * 7)" in server.last_message()
    assert "Qwen" in run(program, "local", "list", **options)
    run(program, "undo", **options)
    assert work.files() == {"calc.py": b"print(6 - 7)\n"}


def test_the_wheel_holds_every_file_of_the_source(wheel):
    found = (path for path in (PROJECT / "src").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    assert {str(path.relative_to(PROJECT / "src")) for path in found} <= set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_works_with_only_its_own_dependencies(wheel, place, server):
    need(os.environ.get("PITH_TEST_REQUIRE_PARTS"), "the network: run .ci/run or scripts/test --full")
    run(sys.executable, "-m", "venv", place / "venv")
    run(place / "venv/bin/pip", "install", "--no-compile", "-c", PROJECT / "constraints.txt", wheel)
    does_its_main_job(place / "venv/bin/pith", place, server)


@pytest.mark.full
@pytest.mark.parametrize(
    ("installer", "source", "version"),
    [
        ("pip", "git", "3.11"),
        ("pip", "wheel", "3.13"),
        ("pipx", "wheel", "3.12"),
        ("pipx", "git", "3.13"),
        ("uv", "git", "3.12"),
        ("uv", "wheel", "3.11"),
    ],
)
def test_each_installer_and_python_as_an_ordinary_user(wheel, place, server, installer, source, version):
    python = Path(f"/var/tmp/pith-test-pythons/{version}/bin/python")
    tools = {name: shutil.which(name, path=Path(sys.executable).parent) for name in ("pipx", "uv")}
    need(python.exists() and all(tools.values()), "Pythons, pipx and uv: run scripts/parts/installers")
    wanted = wheel if source == "wheel" else f"git+{PROJECT.as_uri()}"
    folders = {
        "PIPX_HOME": "pipx",
        "PIPX_BIN_DIR": "bin",
        "PIPX_MAN_DIR": "man",
        "UV_TOOL_DIR": "uv",
        "UV_TOOL_BIN_DIR": "bin",
    }
    environment = REAL_ENVIRONMENT | {name: str(place / folder) for name, folder in folders.items()}
    if installer == "pip":
        run(python, "-m", "venv", place)
        run(place / "bin/pip", "install", "--no-compile", wanted)
    else:
        verb = ["tool", "install", "--link-mode", "copy"] if installer == "uv" else ["install"]
        run(tools[installer], *verb, "--python", python, wanted, env=environment)
    does_its_main_job(place / "bin/pith", place, server, NOBODY if os.getuid() == 0 else None)

    if source == "wheel":  # a missing extra names a command, which works for this kind of installation
        Folder(place / "gaia").put({"metadata.parquet": b""})
        ask = [place / "bin/pith", "eval", "gaia", "--data", place / "gaia", "--agent", "null"]
        command = subprocess.run(ask, cwd=place, capture_output=True, text=True).stderr.split("Add it with: ")[1]
        path = f"{Path(sys.executable).parent}:{environment['PATH']}"
        run("sh", "-c", command, env=environment | {"PATH": path})
        assert "needs pyarrow" not in subprocess.run(ask, cwd=place, capture_output=True, text=True).stderr
