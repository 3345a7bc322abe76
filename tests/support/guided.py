"""A small failing project, and the reply that fixes it in the guided workflow."""

from support.harness import PYTHON

BROKEN = "def total(numbers):\n    return sum(numbers[1:])\n"
FIXED = "def total(numbers):\n    return sum(numbers)\n"
FILES = {
    "calc.py": BROKEN,
    "test_calc.py": "from calc import total\n\ndef test_total():\n    assert total([1, 2, 3]) == 6\n",
}
TASK = f"Fix total in calc.py. The tests fail: `{PYTHON} -m pytest -q -p no:cacheprovider`"
REPLY = f"```python\n{FIXED}```"
FLAGS = ("--set", "workflow=guided", "--set", "features.small_edits=false")
