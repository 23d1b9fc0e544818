"""The cost of a model call, from the genai-prices library or the user's own prices."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from misstep.model import Usage
from misstep_ingest.settings import Price
from misstep_storage.contract import HOUR_NS

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo

_LONGEST_MODEL_NAME = 200
_RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


class Pricer:
    """Looks each model's rates up once. The library's own sums, in decimals, cost more than all of ingest."""

    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = overrides

    def price(self, usage: Usage, model: str, at_ns: int) -> None:
        """Sets the cost, at the rates of the call's own time. An unknown model's cost stays unknown."""
        price = self._override(model) if self._overrides else None
        if price is None and usage.cost_usd is None and len(model) <= _LONGEST_MODEL_NAME:
            for start, listed in _listed_tiers(model, (at_ns or time.time_ns()) // HOUR_NS):
                if usage.input_tokens > start:
                    price = listed
        if price:
            read, written = usage.cache_read_tokens, usage.cache_write_tokens
            usage.cost_usd = (
                max(usage.input_tokens - read - written, 0) * price.input
                + read * (price.input if price.cache_read is None else price.cache_read)
                + written * (price.input if price.cache_write is None else price.cache_write)
                + usage.output_tokens * price.output
            ) / 1e6

    def _override(self, model: str) -> Price | None:
        matches = (price for pattern, price in self._overrides.items() if fnmatchcase(model, pattern))
        return self._overrides.get(model) or next(matches, None)


@lru_cache(maxsize=4096)
def _listed_tiers(model: str, hour: int) -> list[tuple[int, Price]]:
    """Each price with the input size above which it holds, smallest first."""
    if (info := _find_model(model)) is None:
        return []
    listed = info.get_prices(datetime.fromtimestamp(hour * 3600, UTC))
    rates = [getattr(listed, name) for name in _RATES]
    starts = {-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}
    tiers = []
    for start in sorted(starts):
        sent, received, read, written = (_rate_above(rate, start) for rate in rates)
        tiers.append((start, Price(sent or 0.0, received or 0.0, read, written)))
    return tiers


def _rate_above(rate: Any, start: int) -> float | None:
    if hasattr(rate, "tiers"):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= start)][-1]
    return None if rate is None else float(rate)


def load_prices() -> DataSnapshot:
    """The library's price list. The first call takes half a second."""
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


@lru_cache(maxsize=4096)
def _find_model(model: str) -> ModelInfo | None:
    # Gateways put the provider in front ("openai/gpt-4o"), and Bedrock has names of its own.
    prefix, _, name = model.rpartition("/")
    for provider, reference in ((prefix.partition("/")[0] or None, name), (None, name), ("aws", name)):
        try:
            return load_prices().find_provider_model(reference, None, provider, None)[1]
        except LookupError:
            continue
    return None
