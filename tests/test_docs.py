"""The manual's links lead somewhere, and its settings and flags exist. tests/manual runs its examples."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from pith.agent import config, loader
from pith.ui import cli

ROOT = Path(__file__).parents[1]
PAGES = [pytest.param(page, id=page.name) for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("page", PAGES)
def test_links_settings_and_command_lines(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    for source in blocks(page, "toml"):
        if "[project" not in source:
            assert config.checked(tomllib.loads(source), page.name).get("features", {}).keys() <= {
                one.name for one in loader.builtin()
            }
    for line in re.findall(r"(?m)^(?: {4})?(?:\S+.*\| )?pith (-.*?)(?: {2,}.*)?$", text):
        cli.settings_from(cli.parser().parse_intermixed_args(shlex.split(line, comments=True)))


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]
