"""A program written against a release keeps working: all that surface.txt lists is still there."""

import pytest
from promises import surface


@pytest.mark.parametrize("part", sorted({line.split()[0] for line in surface.frozen()} | surface.PARTS.keys()))
def test_nothing_that_was_promised_is_gone(part, cli):
    promised = [line for line in surface.frozen() if line.split()[0] == part]
    assert promised
    gone = surface.beyond(promised, set(surface.PARTS[part](cli)))
    assert not gone, "\n".join(["These would break programs:", *gone])


def test_an_argument_may_become_optional_but_not_required():
    promised = ["tools read needs only path"]
    assert surface.beyond(promised, {"tools read needs only", "tools read limit: integer"}) == []
    assert surface.beyond(promised, {"tools read needs only path limit"}) == promised
    assert surface.beyond(promised, set()) == promised
