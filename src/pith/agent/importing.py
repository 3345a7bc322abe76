"""Imports a plug-in from a file of the user's."""

import hashlib
import os
import sys
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType


class _FromSource(SourceFileLoader):
    """Leaves no __pycache__ in the workspace, and runs none that came with it: what was read is what runs."""

    def get_code(self, fullname: str) -> CodeType:
        if b"\0" in (source := self.get_data(self.path)):
            raise SyntaxError("it seems to be in UTF-16. Save it as UTF-8")
        return compile(source, self.path, "exec", dont_inherit=True)


def import_file(path: Path) -> ModuleType:
    """Under a name of its own, so that a plug-in called json.py hides nothing."""
    name = f"pith_plugin_{path.stem}_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"
    for stale in [key for key in list(sys.modules) if key.startswith(f"{name}.")]:
        sys.modules.pop(stale, None)
    for folder, _, _ in os.walk(path.parent) if path.stem == "__init__" else ():
        sys.path_importer_cache[folder] = FileFinder(folder, (_FromSource, [".py"]))
    loader = _FromSource(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module
