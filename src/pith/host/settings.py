"""What every table of settings is built from."""

from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A table of settings. A string after each field is its line in the manual."""


class SettingsError(Exception):
    """Names the source, the key and the cure."""
