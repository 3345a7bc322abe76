"""What a reply cost. The price list ships with genai-prices, which is slow to import and never asks the network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pith.core.messages import Usage
from pith.core.model import ModelInfo
from pith.models import providers
from pith.models.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


def price(info: ModelInfo, usage: Usage, own: Mapping[str, Price]) -> float | None:
    """Dollars, or None if they cannot be known."""
    given = own.get(f"{info.server}/{info.name}") or own.get(info.name)
    if not given and is_free(info):
        return 0.0
    if not usage.input:  # the server did not count
        return None
    if given:
        cached = given.input if given.cached is None else given.cached
        fresh = usage.input - usage.cached
        return (fresh * given.input + usage.cached * cached + usage.output * given.output) / 1e6
    found = _look_up(info, usage)
    return float(found.total_price) if found else None


def listed_window(info: ModelInfo) -> int | None:
    found = _look_up(info, Usage(1))
    window = found and found.model.context_window
    return providers.input_limit(info.name, window) if window else None


def is_free(info: ModelInfo) -> bool:
    """An unknown server on a local address may be a gateway to a paid one."""
    provider = providers.PROVIDERS.get(info.server)
    return info.local and provider is not None and not provider.url


def is_listed(info: ModelInfo) -> bool:
    """Whether the list may have this model, told without loading it."""
    return _entry(info) is not None


def _entry(info: ModelInfo) -> tuple[str, str] | None:
    if info.server == "litellm":
        provider_id, _, name = info.name.partition("/")
        return None if info.local else (provider_id, name) if name else ("", provider_id)
    name = info.name
    if not (provider := providers.PROVIDERS.get(info.server)):  # a gateway is taken to charge the maker's price
        provider = providers.exclusive_provider(name := name.rpartition("/")[2])
    return (provider.priced_as, name) if provider and provider.priced_as else None


def _look_up(info: ModelInfo, usage: Usage) -> PriceCalculation | None:
    if not (entry := _entry(info)):
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_written,
        output_tokens=usage.output,
    )
    try:
        found = genai_prices.calc_price(tokens, entry[1], provider_id=entry[0] or None)
    except (LookupError, ValueError):
        return None
    return found if found.total_price or info.name.endswith(":free") else None  # some entries have no price
