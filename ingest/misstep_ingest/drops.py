"""What each SDK process says that it had to drop."""

import time
from collections import Counter
from collections.abc import Mapping
from itertools import islice

from msgspec import Struct

from misstep_ingest.validation import MAX_ID_LENGTH, printable
from misstep_storage.collection import Collection
from misstep_storage.contract import Documents

_MOST_REASONS = 32


class SenderDrops(Struct):
    """One sender's running totals, by reason."""

    drops: dict[str, int]
    updated_ns: int


class DropLedger:
    """Totals only grow, so a batch that is resent or late changes nothing."""

    def __init__(self, documents: Documents) -> None:
        self._senders = Collection(documents, "sender_drops", SenderDrops)

    def record(self, sender: str, drops: Mapping[str, int]) -> int:
        """Returns how many of the drops are news."""
        key = printable(sender[:MAX_ID_LENGTH])
        reported = Counter(
            {printable(why[:64]): min(count, 2**53) for why, count in islice(drops.items(), _MOST_REASONS)}
        )
        if grown := reported - _totals(self._senders.get(key)):
            self._senders.update(key, lambda old: SenderDrops(dict(_totals(old) | reported), time.time_ns()))
        return grown.total()

    def totals(self) -> dict[str, int]:
        """Over all senders, by reason."""
        return dict(sum((_totals(sender) for _, sender in self._senders.items()), Counter[str]()))


def _totals(sender: SenderDrops | None) -> Counter[str]:
    return Counter(sender.drops if sender else {})
