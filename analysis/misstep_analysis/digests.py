"""Lists that are worked out from the latest runs at each analysis, and kept for quick reading."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from misstep_analysis.diagnosis import DIAGNOSIS_VERSION
from misstep_analysis.listing import NOTHING_ANALYSED, page_of
from misstep_storage.collection import Collection
from misstep_storage.contract import Page, Store

_KEY = "all"


class Digest[T](Struct):
    items: list[T]
    note: str

    def page(self, limit: int | None, cursor: str | None) -> Page[T]:
        return page_of(self.items, limit, cursor, self.note)


class KeptDigest[T]:
    """One digest in the store. It goes with any trace that it cites, and the next refresh remakes it."""

    def __init__(self, store: Store, name: str, digest_type: type[Digest[T]]) -> None:
        self._name = name
        self._digests = Collection(store.documents, name, digest_type)
        self._sources = Collection(store.documents, "digest_sources", str)

    def get(self) -> Digest[T]:
        return self._digests.get(_KEY) or Digest([], NOTHING_ANALYSED)

    def refresh(self, source: str, make: Callable[[], tuple[Digest[T], Sequence[str]]]) -> None:
        """`source` differs whenever the input does. `make` gives the digest and the traces it quotes."""
        source = f"{DIAGNOSIS_VERSION} {source}"
        if self._sources.get(self._name) != source or not self._digests.count():
            self._digests.put(_KEY, *make())
            self._sources.put(self._name, source)
