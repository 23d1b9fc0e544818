"""What an adviser is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from misstep_analysis.patterns.model import Cause
from misstep_storage.summary import Signature, Summary


@dataclass(slots=True)
class Case:
    """Quote text from `failures` only: a pattern cites those traces, and is remade if one is erased."""

    # The pattern's commonest signature.
    signature: Signature
    # A sample, most typical first. Each has an `origin`.
    failures: Sequence[Summary]
    # A sample of comparable successes.
    successes: Sequence[Summary]
    causes: Sequence[Cause]
