"""What `pith login` saves. The keys enter no environment, and the file is hidden from tools and commands."""

from pathlib import Path

from pith.core.messages import Value
from pith.host.files import stored
from pith.host.folders import Folders
from pith.host.settings import SettingsError

FILE = "credentials.json"


class Credentials(Value):
    keys: dict[str, str] = {}  # by the address that accepted it, and the only one that it is sent to
    server: str = ""  # stands in for `base_url` when that is not set


def path(folders: Folders) -> Path:
    return folders.state / FILE


def read(folders: Folders) -> Credentials:
    return stored.read(path(folders), Credentials, SettingsError, strict=True) or Credentials()


def write(folders: Folders, credentials: Credentials) -> None:
    stored.write(path(folders), credentials)
    path(folders).chmod(0o600)  # a file that is replaced keeps its mode
