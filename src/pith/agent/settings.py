"""The settings that no one plug-in owns. Each plug-in adds its own, and docs/settings.md is generated from all."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from pith.host.settings import Count, Seconds
from pith.models.settings import ModelSettings


class Settings(ModelSettings):
    # Consent

    mode: Literal["ask", "edits", "auto", "yes", "plan"] = "ask"
    """What may run unasked: reading; also file edits; also offline commands; everything; or reading, for a plan."""

    # The sandbox

    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = "auto"
    """What confines commands. `auto` takes the first of these that works here."""
    network: bool = True
    """Whether commands may use the network."""

    # Small models

    # Extensions

    tools: list[str] | None = None
    """The only tools that the model has, such as `["read", "grep", "mcp__docs__*"]`. Left out, all of them."""

    # Worktrees

    worktree: str | None = None
    """Work in a git worktree of this name, and commit the result on the branch `pith/NAME`."""

    # The terminal

    bell: bool = True
    """Ring the terminal's bell at a question, and at the end of a turn that took over ten seconds."""
    warm_start: bool = True
    """Have a local server read the fixed part of the prompt while you type. Never done with a paid model."""

    # Limits

    max_steps: Count | None = None
    """Model replies that one turn may take."""
    max_cost: Annotated[float, Meta(gt=0)] | None = None
    """Dollars that one run of pith may spend."""

    # Tools

    listed_tools: list[str] | None = None
    """The tools in the prompt; the rest are reached through `more`. Left out, all of them."""
    output_limit: Annotated[int, Meta(ge=1000)] = 30_000
    """Characters in one tool result. A small window lowers it, to about a fifth of the window."""
    command_timeout: Seconds = 120
    """Seconds that a command may run, unless the model names a time."""
    keep_running: bool = False
    """Leave what commands put in the background running when pith ends. For throwaway containers."""

    # What is switched on

    profile: Literal["auto", "small", "large"] = "auto"
    """Which set of defaults applies. With `auto`, an unknown model on a local address is small."""
    instructions: str = ""
    """Words added to the system prompt of a new session."""
    features: dict[str, bool] = {}
    """Switches features on or off by name, such as `features.gateway = false`."""
    plugins: dict[str, dict[str, Any]] = {}
    """The settings of your own plug-ins, each a `[plugins.NAME]` table."""
    profiles: dict[Literal["small", "large"], dict[str, Any]] = {}
    """Changes to a profile's defaults, such as `profiles.small.output_limit = 8000`."""
