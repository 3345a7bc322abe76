"""The packages that bugs are planted in: downloaded by pip or npm, checked, and given a plain test command."""

import json
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

import msgspec

from pith.core.messages import Json, Value
from pith.evals.task import EvalError, cache_folder, has_hash
from pith.host.files import atomic
from pith.host.files.patterns import Patterns

DOWNLOAD_SECONDS = 600
# pyenv and the like would look for the author's interpreter, and run no test.
VERSION_FILES = (".python-version", ".node-version", ".nvmrc", ".tool-versions")


class Package(Value, forbid_unknown_fields=True):
    name: str
    version: str
    sha256: str
    source: tuple[str, ...]
    omit: tuple[str, ...] = ()
    pytest: str = ""
    npm: Json = {}

    @property
    def archive_name(self) -> str:
        return f"{self.name}-{self.version}.{'tgz' if self.npm else 'tar.gz'}"


def catalog() -> dict[str, Package]:
    tables = tomllib.loads(Path(__file__).with_name("packages.toml").read_text(encoding="utf-8"))
    return {name: msgspec.convert(table | {"name": name}, Package) for name, table in tables.items()}


def files(package: Package, data: Path | None) -> dict[str, bytes]:
    """The package without a bug. `data` is the user's folder of archives."""
    omitted = Patterns(["*.egg-info/", *VERSION_FILES, *package.omit])
    with tarfile.open(_archive(package, data)) as archive:
        found = {
            path: content.read()
            for member in archive
            if member.isfile() and not omitted.verdict(path := member.name.partition("/")[2])
            if (content := archive.extractfile(member))
        }
    if package.npm:
        found["package.json"] = json.dumps(json.loads(found["package.json"]) | package.npm, indent=4).encode() + b"\n"
    else:
        found["pytest.ini"] = f"[pytest]\naddopts = --disable-warnings\n{package.pytest}\n".encode()
    return found


def _archive(package: Package, data: Path | None) -> Path:
    path = (data or cache_folder("data")) / package.archive_name
    if not data and not has_hash(path, package.sha256):
        _download(package, path)
    if not has_hash(path, package.sha256):
        problem = "does not have the expected SHA-256" if path.exists() else "is missing"
        cure = "Put the registry's source archive there, or leave out --data." if data else "Check the registry in use."
        raise EvalError(f"{path} {problem}. {cure}")
    return path


def _download(package: Package, path: Path) -> None:
    """Through the user's own client, so that their mirror and certificates apply."""
    print(f"Downloading {package.name} {package.version}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        if package.npm:
            command = ["npm", "pack", "--ignore-scripts", f"{package.name}@{package.version}"]
        else:
            # With the hash, pip checks the archive before it runs the build backend that the archive names.
            Path(folder, "pinned.txt").write_text(f"{package.name}=={package.version} --hash=sha256:{package.sha256}")
            command = ["pip", "download", "--no-deps", "--no-binary", package.name, "-r", "pinned.txt"]
        try:
            subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=DOWNLOAD_SECONDS)
            atomic.write(path, Path(folder, package.archive_name).read_bytes())
        except (OSError, subprocess.SubprocessError) as error:
            cause = (getattr(error, "stderr", None) or str(error).encode()).decode(errors="replace").strip()[-400:]
            cure = f"Check that {command[0]} works, or give --data a folder with {package.archive_name} in it."
            raise EvalError(f"Cannot download {package.name} {package.version}: {cause}\n{cure}") from None
