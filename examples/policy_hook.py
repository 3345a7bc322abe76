"""A policy hook: the file tools may not change a lock file, or a migration that exists.

    [[hooks]]
    event = "before_tool"
    command = "python3 /path/to/policy_hook.py"

It goes by the paths that a call declares it will write, so it binds any tool that declares them.
A shell command declares none: for those, use approval or a deny rule.
"""

import json
import sys
from pathlib import Path

for path in map(Path, json.load(sys.stdin)["effects"]["writes"]):
    if path.suffix == ".lock" or path.name == "package-lock.json":
        print(f"{path.name} is generated. Change the dependencies with the package manager.", file=sys.stderr)
        sys.exit(2)
    if path.parent.name == "migrations" and path.exists():
        print(f"{path.name} may have been applied already. Add a new migration instead.", file=sys.stderr)
        sys.exit(2)
