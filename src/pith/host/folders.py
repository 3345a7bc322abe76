"""Where pith keeps its own files. None of them is inside a workspace."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple, Self


class Folders(NamedTuple):
    config: Path  # config.toml, plugins/
    state: Path  # sessions/ and whatever else must last
    cache: Path  # what can be made again

    @classmethod
    def find(cls, home: str | Path | None = None) -> Self:
        if home := home or os.environ.get("PITH_HOME"):
            path = Path(home).expanduser().resolve()
            return cls(path, path, path / "cache")
        from platformdirs import PlatformDirs

        platform = PlatformDirs("pith")
        paths = platform.user_config_path, platform.user_state_path, platform.user_cache_path
        return cls(*(path.resolve() for path in paths))

    def of_project(self, kind: str, root: Path) -> Path:
        """One workspace's share of the state, such as `sessions/myapp-1a2b3c4d5e6f7a8b`."""
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", root.name)[:40]
        return self.state / kind / f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}"

    @property
    def spill(self) -> Path:
        """Output that was too long for the prompt. The model may read it."""
        return self.state / "spill"


def private_folder(path: Path) -> Path:
    """Make a folder, and any missing parents, for this user alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
