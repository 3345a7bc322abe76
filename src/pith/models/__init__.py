"""How pith finds models and talks to them."""

from collections.abc import Callable

from pith.core.events import Answer, Event, Question

# How to inform and ask the user before there is an agent. `Ask` gives None when nobody is there.
Emit = Callable[[Event], None]
Ask = Callable[[Question], Answer | None]


class SecretQuestion(Question):
    """Its answer must not be shown as it is typed."""
