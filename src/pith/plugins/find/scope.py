"""The files that a search covers."""

import asyncio
import os
from collections.abc import AsyncGenerator, Iterable
from pathlib import Path

from pith import ToolError
from pith.host.files import listing
from pith.host.files.patterns import glob_matcher
from pith.host.workspace import Workspace
from pith.plugins.files.reading import missing


class Scope:
    """One file, or those under a folder that match a glob and are neither ignored nor hidden."""

    def __init__(self, workspace: Workspace, warn: listing.Warn, start: Path, glob: str | None) -> None:
        if not start.exists():
            raise missing(workspace, start)
        if not start.is_dir() and not start.is_file():
            raise ToolError(f"{workspace.show(start)} is not a regular file.")
        self._workspace, self._warn, self.start, self.glob = workspace, warn, start, glob

    @property
    def where(self) -> str:
        """Such as " in src". Empty for the whole workspace."""
        return "" if self.start == self._workspace.root else f" in {self._workspace.relative(self.start)}"

    @property
    def remark(self) -> str:
        """After a `cd`, a search of "." is easily taken for one of the whole workspace."""
        workspace = self._workspace
        if self.start != workspace.shell.cwd or self.start == workspace.root:
            return ""
        advice = f'For the whole workspace, give path="{workspace.show(workspace.root)}".'
        return f"[Searched only {workspace.directory}, the shell's directory. {advice}]\n"

    async def files(self, among: Iterable[str] | None = None) -> AsyncGenerator[str, None]:
        """In order. `among` holds files that another program found under the folder, and spares the walk."""
        start, workspace = self.start, self._workspace
        if not start.is_dir():
            yield str(start)
            return
        wanted = glob_matcher(self.glob) if self.glob else None
        # `src/*.py` may be meant from the shell's directory even when the path is `src`.
        bases = {len(os.path.join(base, "")) for base in (start, workspace.shell.cwd) if start.is_relative_to(base)}
        listed = listing.files(start, self._warn) if among is None else listing.among(start, among, self._warn)
        for count, file in enumerate(listed):
            if count % 2000 == 1999:
                await asyncio.sleep(0)  # lets an interrupt in
            if not wanted or any(wanted(file[base:]) for base in bases):
                if not (workspace.hiding and workspace.hidden(Path(file))):
                    yield file
