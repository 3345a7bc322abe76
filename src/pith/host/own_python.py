"""pith's own Python runs outside the sandbox, so it must import nothing that was put in the workspace."""

# Nothing of pith's own: this is loaded while the workspace may still be on the path.
import os
import sys
from pathlib import Path

_PACKAGES = Path(os.path.realpath(__file__)).parents[2]
_RUN = "import runpy, sys; sys.path += {path!a}; runpy.run_module({module!r}, run_name='__main__')"


def safe_path() -> list[str]:
    """`sys.path`, less what `python -m` or PYTHONPATH added from the current folder."""
    here, home = Path.cwd(), Path(os.path.realpath(os.path.expanduser("~")))
    added = [Path(os.path.realpath(entry)) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    # Above a project, as in the home folder, PYTHONPATH more likely names where libraries are installed.
    unsafe = {here, *(place for place in added if place.is_relative_to(here) and not home.is_relative_to(here))}
    return [entry for entry in sys.path if Path(os.path.realpath(entry)) not in unsafe - {_PACKAGES}]


def command(module: str) -> list[str]:
    """Runs one of pith's modules as a program. Its arguments follow."""
    return [sys.executable, "-I", "-c", _RUN.format(path=safe_path(), module=module)]
