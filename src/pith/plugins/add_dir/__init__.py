"""`/add-dir`: what `--add-dir` does, in a session that has begun."""

import os

from pith import CodingAgent, CommandError, Plugin
from pith.events import Notice
from pith.host.boundary import Access, access_in, within
from pith.host.folders import real
from pith.host.words import split_arguments

PLUGIN = Plugin("add_dir", "`/add-dir` opens another folder to work in.", stage="extensions", after=["commands"])


def setup(agent: CodingAgent) -> None:
    boundary, shell = agent.workspace.boundary, agent.workspace.shell

    @agent.command("/add-dir", fallback=True)
    def add_dir(name: str) -> str:
        """Also work in another folder, until pith exits: /add-dir FOLDER"""
        if not name:
            return "\n".join(["pith works in:", *(f"  {folder}" for folder in boundary.work_folders)])
        words = split_arguments(name)  # a dragged folder comes quoted or escaped, and a typed one may not
        folder = real(agent.workspace.origin / os.path.expanduser(words[0] if len(words) == 1 else name))
        if not folder.is_dir():
            raise CommandError(f"{folder} is not a folder.")
        if within(folder, boundary.work_folders) and access_in(boundary.for_tools, folder) is Access.WRITE:
            return f"pith already works in {folder}."
        boundary.add(folder)
        agent.note(f"The user added the folder {folder}. You may read and write there, by absolute paths.")
        exposed = [path for path in boundary.exposed if path.is_relative_to(folder) and os.path.exists(path)]
        if exposed and shell.sandbox and shell.sandbox.back_end == "landlock":
            text = f"Landlock cannot keep commands from writing to {exposed[0]}, which lies inside that folder."
            agent.emit(Notice("sandbox", text, "warning"))
        running = " Commands that are already running cannot write there." if shell.sandbox and shell.busy() else ""
        return f"Added {folder}.{running}"
