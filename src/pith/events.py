"""The events that an agent emits, under their public name. Subclass `Event` with a `tag` to add one."""

from pith.core.events import *  # noqa: F403 (a list of names here could fall behind the core's)
