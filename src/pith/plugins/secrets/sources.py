"""Where secret values are learned: variables, a repository's credentials files, and the files that calls name."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pith.host.files import listing
from pith.host.files.text import NotText, decode, read_bytes, read_text
from pith.host.git import repository
from pith.host.workspace import Workspace
from pith.plugins.secrets import extraction, patterns, values
from pith.plugins.secrets.masking import Masker

MOST_FOLDERS = 20_000  # that are searched, the shallowest first
MOST_LEARNED = 500  # from ordinary files, since each value makes every text slower to mask
LARGEST_SCANNED = 1 << 20
_NOT_SEARCHED = {*listing.NEVER_LISTED, "node_modules", "site-packages", ".cache"}
_MEANT_TO_BE_BINARY = r"\.(?:sw\w|un~|gpg|enc|age|zip|gz)$"  # an editor's own file, or a packed copy
MOST_FILES = 20_000  # of source code, that are read for the words that a project uses
MOST_CHARACTERS = 20 << 20
# Not scripts, settings or logs: those are where a password stands without a name.
_SOURCE = re.compile(
    r".*\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|cs|swift|dart|[ch](?:pp|xx)?|cc|rb|php|exs?|lua|vue|svelte|proto)"
    r"|pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|go\.mod|pom\.xml"
)
Stamp = tuple[int, int] | None


class Sources:
    def __init__(self, masker: Masker, workspace: Workspace, warn: Callable[[str], None]) -> None:
        self.masker, self._warn = masker, warn
        self._project = repository.project_of(workspace.root)
        self._files: dict[str, Stamp] = {}  # credentials files, which need not exist yet
        self._folders: dict[str, Stamp] = {}
        self._too_many_folders = False
        self._seen: set[str] = set()
        self._origins: dict[Path, dict[str, str]] = {}

    def learn(self, secrets: Iterable[str]) -> None:
        """A word that ordinary text or this project's code uses is masked only where it stands as a password."""
        new = {secret for secret in {*secrets} - self._seen if not values.is_placeholder(secret)}
        self._seen |= new
        words = set(filter(values.is_common, new))
        if identifiers := set(filter(values.is_identifier, new - words)):
            words |= _used_in(self._project, identifiers)
        for secret in new:
            self.masker.learn(secret, everywhere=secret not in words)

    def learn_variables(self, variables: Iterable[tuple[str, str]]) -> None:
        self.learn(secret for name, value in variables for secret in extraction.from_variable(name, value))

    def add_workspace(self, workspace: Workspace) -> None:
        """Search all of the workspace's repository from now on, and the checkout that a worktree was made from."""
        origin, project = workspace.origin, repository.project_of
        for top in (project(workspace.root), project(origin), repository.main_checkout(origin)):
            self._folders.setdefault(str(top), None)
        for folder in (*workspace.boundary.added, workspace.root):
            self._folders.setdefault(str(folder), None)
        # dotenv and npm look upwards for their files, and git's remotes may hold a token.
        above = [folder / name for folder in (workspace.root, *origin.parents) for name in (".env", ".npmrc")]
        for file in (*above, Path.home() / ".npmrc", *(git / "config" for git in repository.git_folders(origin))):
            self._files.setdefault(str(file), None)

    def search(self) -> None:
        """Find new credentials files. Only folders that have changed are listed again."""
        self._list(self._folders)
        self.refresh()

    def refresh(self, *folders: Path) -> None:
        """Cheap enough for every chunk of output. A value that has gone from its file stays masked."""
        self._list(folder for folder in map(str, folders) if folder in self._folders)
        changed = [file for file in list(self._files) if _has_changed(self._files, file)]
        self.learn(secret for file in changed for secret in self._read(Path(file)))

    def scan(self, path: Path, largest: int = LARGEST_SCANNED) -> dict[str, str]:
        """Each mask that has come from this file, with its value.

        A value that is recognised only by its context is learned, as a diff or `tail` may show it without that context.
        """
        origins = self._origins.get(path, {})
        with suppress(OSError, NotText):
            # What /proc holds has no size, and reading it may never end.
            content = decode(read_bytes(path, largest)).content if path.stat().st_size else ""
            if extraction.is_credentials_file(path.name):
                self._files.setdefault(str(path), None)
                self.refresh()
            found = [content[start:end] for start, end in patterns.in_context(content)]
            self.learn(found[: max(0, MOST_LEARNED - len(self.masker.known))])
            self.masker.mask(content, origins)
            origins |= {mask: mask for mask in re.findall(patterns.MASK, content) if mask not in origins}
        if origins:
            self._origins[path] = origins
        return origins

    def _list(self, folders: Iterable[str]) -> None:
        pending = deque(folders)
        while pending:
            if not _has_changed(self._folders, folder := pending.popleft()):
                continue
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        if extraction.is_credentials_file(entry.name):
                            self._files.setdefault(entry.path, None)
                    elif entry.name not in _NOT_SEARCHED and entry.path not in self._folders and self._has_room():
                        self._folders[entry.path] = None
                        pending.append(entry.path)

    def _has_room(self) -> bool:
        if len(self._folders) >= MOST_FOLDERS and not self._too_many_folders:
            self._too_many_folders = True
            self._warn(
                f"Only the {MOST_FOLDERS:,} shallowest folders are searched for .env files. "
                "A secret in a deeper one is masked once a call names its file."
            )
        return not self._too_many_folders

    def _read(self, path: Path) -> Iterator[str]:
        try:
            if path.is_file():
                yield from extraction.from_file(path.name, read_text(path))
        except NotText as error:
            if not re.search(_MEANT_TO_BE_BINARY, path.name):
                self._warn(f"{path} {error}, so it is not read, and a secret in it may go unmasked.")
        except OSError:  # what pith cannot read, its commands cannot either
            return


def _has_changed(stamps: dict[str, Stamp], path: str) -> bool:
    """Since the last time that this was asked."""
    try:
        status = os.stat(path)
    except OSError:
        return False
    before, stamps[path] = stamps[path], (status.st_ctime_ns, status.st_size)
    return before != stamps[path]


def _used_in(project: Path, words: set[str]) -> set[str]:
    """Those of the words that are part of a file's name, or stand in source code other than as a password."""
    files = list(islice(listing.files(project), MOST_FILES))
    names = "\n".join([project.name, *(file[len(str(project)) :] for file in files)])
    unseen, room = {word for word in words if word not in names}, MOST_CHARACTERS
    for file in files:
        if not unseen or room < 0:
            break
        if _SOURCE.fullmatch(os.path.basename(file)):
            with suppress(OSError, NotText):
                source = read_text(Path(file))
                room -= len(source)
                unseen = {word for word in unseen if not _is_used(word, source)}
    return words - unseen


def _is_used(word: str, source: str) -> bool:
    for match in re.finditer(re.escape(word), source):
        # A string such as "Summer2024" is more likely the password itself, passed by position.
        quoted = re.fullmatch(r"([\"'`]).*\1", source[max(0, match.start() - 1) : match.end() + 1])
        if not (quoted and re.search(r"\d", word)) and not patterns.stands_as_secret(source, *match.span()):
            return True
    return False
