"""How one family of attribute conventions is described."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from misstep.model import Step

Fields = dict[str, Any]


class Dialect(Struct, kw_only=True):
    """Says which attributes hold which fields. `misstep_ingest.dialects.mapping` names the fields.

    A span may mix dialects. Where several of its attributes hold one field, the first listed wins.
    """

    # Attributes that say what a span is, and the step kind for each of their values in lower case.
    kind_keys: tuple[str, ...] = ()
    kinds: dict[str, str] = {}
    # The kinds of spans that say what they are by their name alone.
    names: dict[str, str] = {}
    fields: dict[str, tuple[str, ...]] = {}
    # Prefixes of lists that are flattened to PREFIX.0.KEY.
    lists: dict[str, tuple[str, ...]] = {}
    # Attributes that say nothing once the others are mapped.
    spent: tuple[str, ...] = ()
    # Adjusts a span with one of the `markers`, once its kind is set and before its fields are read.
    markers: tuple[str, ...] = ()
    refine: Callable[[Step, Fields], None] | None = None
