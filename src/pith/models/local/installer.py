"""Gets a local model and its server onto this machine. Nothing is downloaded without approval."""

from dataclasses import dataclass
from pathlib import Path

from pith.core.events import Notice, Question
from pith.core.model import ModelError
from pith.host.folders import Folders, private_folder
from pith.models import Ask, Emit
from pith.models.local import gguf, library, machine, programs, sizing
from pith.models.local.library import Entry, Pulled, Source, Unavailable, gigabytes
from pith.models.local.program import Program

SMOKE_TEST = "good only for checking the installation"
OTHER_WAYS = "Or run `pith login`, start a server such as Ollama, give --base-url, or set a provider's API key."


@dataclass
class Installer:
    """With somebody to ask, it asks. With nobody, it downloads only if `yes`."""

    folders: Folders
    emit: Emit
    ask: Ask | None
    yes: bool
    _approved: bool = False

    def model(self, name: str) -> Pulled:
        """`local` alone is the largest model on disk, or else the best that can be downloaded."""
        if not name.removeprefix("local").strip(": "):
            return next(iter(library.pulled(self.folders)), None) or self.best()
        if isinstance(source := library.parse(name), Path):
            gguf.shape_of(source)
            return Pulled(f"local:{source}", gguf.parts_of(source)[0])
        return library.find(self.folders, source) or self._named(source)

    def best(self) -> Pulled:
        from pith.models.local import hub

        here = machine.detect()
        entries = library.fitting(here)
        for entry, smaller in zip(entries, [*entries[1:], None], strict=False):
            if found := library.find(self.folders, entry):
                return found
            about = f"pith can run a model on this machine, which has {machine.describe(here)}."
            try:
                # After one yes the hub may be asked first, which spares a question about a model that it refuses.
                files = hub.files_for(entry) if self._approved else None
                if self._ask_approval(_label(entry), about, smaller):
                    return hub.pull(entry, files or hub.files_for(entry), self.folders, self.emit)
            except Unavailable as error:
                self.emit(Notice("local", str(error), "warning"))
        why = "could be downloaded" if entries else f"fits in {machine.describe(here)}"
        raise ModelError(f"No model of the catalogue {why}. Name a file with --model local:FILE.gguf. {OTHER_WAYS}")

    def program(self, retry: bool = False) -> Program:
        """A faster build is offered in place of a slow one once, and again with `retry`."""
        found = programs.find(self.folders)
        if found and not found.is_slow:
            return found
        if not found:
            if not self._approved:
                self._ask_approval("llama.cpp", "There is no llama-server on PATH to run the model.")
            return programs.install(machine.detect(), self.folders, self.emit)
        offered = programs.folder(self.folders) / "faster-offered"
        if offered.exists() and not retry:
            return found
        about = f"{found.name} was built without AVX2, which makes it several times slower than this CPU allows."
        answer = self.ask(Question("Download a faster llama.cpp?", ("yes", "no"), about)) if self.ask else None
        if answer.option == "yes" if answer else self.yes:
            try:
                found = programs.install(machine.detect(), self.folders, self.emit, allow_slow=False)
            except Unavailable as error:
                self.emit(Notice("local", str(error), "warning"))
        if found.is_slow and (answer or self.yes):
            private_folder(offered.parent)
            offered.touch()
        return found

    def _named(self, source: Source) -> Pulled:
        from pith.models.local import hub

        entry = next((entry for entry in library.catalogue() if entry.name == source.name), None)
        size = entry.shape.weights if entry else sum(f.size for f in hub.files_for(source)) if self.ask else 0
        here = machine.detect()
        if size + sizing.BUFFERS > sizing.room(here):
            self.emit(Notice("local", f"{source.repository} will hardly fit in {machine.describe(here)}.", "warning"))
        label = f"{source.repository} ({gigabytes(size)})" if size else source.repository
        self._ask_approval(_label(entry) if entry else label, "")
        return hub.pull(source, hub.files_for(source), self.folders, self.emit)

    def _ask_approval(self, what: str, about: str, smaller: Entry | None = None) -> bool:
        """False asks for the smaller one. A no ends it all."""
        detail = f"{about} It goes into {self.folders.cache / 'local'}.".strip()
        if what != "llama.cpp":
            detail += " A model that can see images also gets its vision projector, usually under 1 GB."
        if not programs.find(self.folders):
            detail += " llama.cpp takes about 0.1 GB there, or up to 2 GB for a GPU."
        options = ("yes", *([f"smaller, {_label(smaller)}"] if smaller else []), "no")
        answer = self.ask(Question(f"Download {what}?", options, detail)) if self.ask else None
        if answer is None and self.yes:
            self.emit(Notice("local", f"Downloading {what}."))
        elif answer is None:
            raise ModelError(
                f"No model is ready. To download {what}, start pith with --yes, or run `pith local pull`. {OTHER_WAYS}"
            )
        elif answer.option.startswith("smaller"):
            return False
        elif answer.option != "yes":
            raise ModelError(f"Nothing was downloaded. `pith local pull` does it later. {OTHER_WAYS}")
        self._approved = True
        return True


def _label(entry: Entry) -> str:
    size = gigabytes(entry.shape.weights)
    if entry.download:
        size = f"{gigabytes(entry.download)}, converted to {size}"
    return f"{entry.title} ({size}, {SMOKE_TEST})" if entry.smoke_test else f"{entry.title} ({size})"
