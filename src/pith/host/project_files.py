"""A project's own settings and code, which count only once it is trusted."""

from pathlib import Path
from typing import NamedTuple

from pith.core.messages import Json
from pith.host.files import structured
from pith.host.files.text import NotText, read_text
from pith.host.git import repository

PROJECT_CONFIG = ".pith/config.toml"
PROJECT_PLUGINS = ".pith/plugins"
PROJECT_SERVERS = ".mcp.json"
CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")


class Trust(NamedTuple):
    """What the user has accepted. Plug-ins get it as `agent.state(Trust)`."""

    project: bool = False
    allow_rules: bool = False  # in Claude Code's settings
    outer_servers: bool = False  # in the .mcp.json of a folder above


FULL_TRUST = Trust(project=True, allow_rules=True, outer_servers=True)


def read_json(path: Path) -> Json:
    """Empty if there is no such file. Any other problem is a ValueError that says what is wrong."""
    try:
        text = read_text(path)
        value = structured.from_json(text) if text.strip() else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ValueError(f"it cannot be read: {error.strerror}") from None
    except NotText as error:
        raise ValueError(f"it {error}") from None
    except ValueError as error:
        raise ValueError(f"it is not strict JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError("it must hold one JSON object")
    return value


def read_table(path: Path) -> Json:
    """Empty for a damaged file: whoever reads it for use says what is wrong."""
    try:
        return structured.from_toml(read_text(path)) if path.suffix == ".toml" else read_json(path)
    except (OSError, ValueError):
        return {}


def server_folders(root: Path) -> list[Path]:
    """The folders whose .mcp.json applies in `root`, from the repository's top down."""
    top = repository.project_of(root)
    return [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]


def claude_hooks(root: Path) -> list[object]:
    return [read_table(root / name).get("hooks") for name in CLAUDE_SETTINGS]
