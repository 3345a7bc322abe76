"""A missing program or extra names the command that installs it."""

import sys
import tomllib
from pathlib import Path

import pytest

from pith.host import installing


@pytest.mark.parametrize(
    ("manager", "name", "command"),
    [
        ("apt", "ripgrep", "sudo apt install ripgrep"),
        ("pacman", "tmux", "sudo pacman -S tmux"),
        ("brew", "chromium", "brew install --cask google-chrome"),
    ],
)
def test_a_program_comes_from_the_package_manager_that_is_here(work, monkeypatch, manager, name, command):
    work.put({manager: ""})
    (work / manager).chmod(0o755)
    monkeypatch.setenv("PATH", str(work.path))
    assert installing.package(name) == command


def test_an_extra_goes_where_pith_is_installed(work, monkeypatch):
    assert installing.extra("gaia").endswith(" -m pip install pyarrow")
    work.put({"pipx_metadata.json": "{}"})
    monkeypatch.setattr(sys, "prefix", str(work.path))
    assert installing.extra("ray") == "pipx inject pith-agent ray"


def test_the_extras_are_those_of_the_package():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert project["name"] == installing.DISTRIBUTION
    assert {name: project["optional-dependencies"][name] for name in installing.EXTRAS} == installing.EXTRAS
