"""Gets a local model and its server onto this machine. Nothing is downloaded without consent."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from pith.core.events import Answer, Event, Notice, Question
from pith.core.model import ModelError
from pith.host.folders import Folders, private_folder
from pith.models.local import catalogue, gguf, library, machine, programs, sizing
from pith.models.local.catalogue import Entry
from pith.models.local.library import Pulled, Source, Unavailable, gigabytes
from pith.models.local.program import Program

ONLY_A_CHECK = "good only for checking the installation"
OTHER_WAYS = "Or start a server such as Ollama or llama.cpp, give --base-url, or set a key such as ANTHROPIC_API_KEY."


class Offer:
    """With somebody to ask, it asks. With nobody, it downloads only if `yes`."""

    def __init__(
        self,
        folders: Folders,
        tell: Callable[[Event], None],
        ask: Callable[[Question], Answer | None] | None,
        yes: bool,
    ) -> None:
        self.folders, self.tell, self.ask, self.yes = folders, tell, ask, yes
        self._agreed = False

    def model(self, name: str) -> Pulled:
        """`local` alone is the largest model on disk, or else the best that can be had."""
        if not name.removeprefix("local").strip(": "):
            return next(iter(library.pulled(self.folders)), None) or self.best()
        if isinstance(source := library.parse(name), Path):
            gguf.shape_of(source)
            return Pulled(f"local:{source}", gguf.parts_of(source)[0])
        return library.find(self.folders, source) or self._named(source)

    def best(self) -> Pulled:
        from pith.models.local import hub, pull

        here = machine.detect()
        entries = catalogue.fitting(here)
        for entry, smaller in zip(entries, [*entries[1:], None], strict=False):
            source = Source(entry.repository, entry.quant)
            if found := library.find(self.folders, source):
                return found
            about = f"pith can run a model on this machine, which has {machine.describe(here)}."
            try:
                # After one yes the hub may be asked first, which spares a question about a model that it refuses.
                files = hub.files_for(source) if self._agreed else None
                if self._consent(_offered(entry), about, smaller):
                    return pull.pull(source, files or hub.files_for(source), self.folders, self.tell)
            except Unavailable as error:
                self.tell(Notice("local", str(error), "warning"))
        why = "could be downloaded" if entries else f"fits in {machine.describe(here)}"
        raise ModelError(f"No model of the catalogue {why}. Name a file with --model local:FILE.gguf. {OTHER_WAYS}")

    def program(self, retry: bool = False) -> Program:
        """A faster build is offered in place of a slow one once, and again with `retry`."""
        found = programs.find(self.folders)
        if found and not found.is_slow:
            return found
        if not found:
            if not self._agreed:
                self._consent("llama.cpp", "There is no llama-server on PATH to run the model.")
            return programs.install(machine.detect(), self.folders, self.tell)
        offered = programs.folder(self.folders) / "faster-offered"
        if offered.exists() and not retry:
            return found
        about = f"{found.name} was built without AVX2, which makes it several times slower than this CPU allows."
        answer = self.ask(Question("Download a faster llama.cpp?", ("yes", "no"), about)) if self.ask else None
        if answer.option == "yes" if answer else self.yes:
            try:
                found = programs.install(machine.detect(), self.folders, self.tell, slow_will_do=False)
            except Unavailable as error:
                self.tell(Notice("local", str(error), "warning"))
        if found.is_slow and (answer or self.yes):
            private_folder(offered.parent)
            offered.touch()
        return found

    def _named(self, source: Source) -> Pulled:
        from pith.models.local import hub

        entry = next((entry for entry in catalogue.entries() if entry.name == source.name), None)
        size = entry.shape.weights if entry else sum(f.size for f in hub.files_for(source)) if self.ask else 0
        here = machine.detect()
        if size + sizing.BUFFERS > sizing.room(here):
            self.tell(Notice("local", f"{source.repository} will hardly fit in {machine.describe(here)}.", "warning"))
        self._consent(_offered(entry) if entry else source.repository + f" ({gigabytes(size)})" * bool(size), "")
        return self._pull(source)

    def _pull(self, source: Source) -> Pulled:
        from pith.models.local import hub, pull

        return pull.pull(source, hub.files_for(source), self.folders, self.tell)

    def _consent(self, what: str, about: str, smaller: Entry | None = None) -> bool:
        """False asks for the smaller one. A no ends it all."""
        detail = f"{about} It goes into {self.folders.cache / 'local'}.".strip()
        if not programs.find(self.folders):
            detail += " llama.cpp takes about 0.1 GB there, or up to 2 GB for a GPU."
        options = ("yes", *([f"smaller, {_offered(smaller)}"] if smaller else []), "no")
        answer = self.ask(Question(f"Download {what}?", options, detail)) if self.ask else None
        if answer is None and self.yes:
            self.tell(Notice("local", f"Downloading {what}."))
        elif answer is None:
            raise ModelError(
                f"No model is ready. To download {what}, start pith with --yes, or run `pith local pull`. {OTHER_WAYS}"
            )
        elif answer.option.startswith("smaller"):
            return False
        elif answer.option != "yes":
            raise ModelError(f"Nothing was downloaded. `pith local pull` does it later. {OTHER_WAYS}")
        self._agreed = True
        return True


def _offered(entry: Entry) -> str:
    size = gigabytes(entry.shape.weights)
    if entry.download:
        size = f"{gigabytes(entry.download)}, converted to {size}"
    return f"{entry.title} ({size}, {ONLY_A_CHECK})" if entry.only_a_check else f"{entry.title} ({size})"
