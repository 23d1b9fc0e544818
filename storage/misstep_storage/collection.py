"""Typed access to one collection of a store's documents."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from misstep_storage.contract import Conflict, Documents, Page, StoreUnavailable

_PAGE_SIZE = 1000
_UPDATE_ATTEMPTS = 50


class Collection[T]:
    """Values of one type by key.

    A value that holds text from traces must cite them, so that erasing a trace removes it. Keep
    people's decisions in values that hold no such text.
    """

    def __init__(self, documents: Documents, name: str, value_type: type[T]) -> None:
        self._documents = documents
        self._name = name
        self._decode = msgspec.json.Decoder(value_type).decode

    def get(self, key: str) -> T | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Sequence[str]) -> dict[str, T]:
        return {found.key: self._decode(found.body) for found in self._documents.get(self._name, keys)}

    def page(self, limit: int, cursor: str | None = None) -> Page[T]:
        """Values in order of key."""
        found = self._documents.page(self._name, limit + 1, cursor)
        return Page(
            items=[self._decode(document.body) for document in found[:limit]],
            next=found[limit - 1].key if len(found) > limit else None,
        )

    def items(self) -> Iterator[tuple[str, T]]:
        """Every key and value, in order of key, as a stream."""
        after = None
        while found := self._documents.page(self._name, _PAGE_SIZE, after):
            yield from ((document.key, self._decode(document.body)) for document in found)
            if len(found) < _PAGE_SIZE:
                return
            after = found[-1].key

    def count(self) -> int:
        return self._documents.count(self._name)

    def put(self, key: str, value: T, cites: Sequence[str] = ()) -> None:
        self.put_many({key: value}, {key: cites})

    def put_many(self, values: Mapping[str, T], cites: Mapping[str, Sequence[str]] | None = None) -> None:
        if values:
            bodies = {key: msgspec.json.encode(value) for key, value in values.items()}
            self._documents.put(self._name, bodies, cites or {})

    def update(self, key: str, change: Callable[[T | None], T]) -> T:
        """Applies `change` atomically, calling it again if another writer came between."""
        for _ in range(_UPDATE_ATTEMPTS):
            found = self._documents.get(self._name, [key])
            value = change(self._decode(found[0].body) if found else None)
            try:
                self._documents.swap(
                    self._name, key, msgspec.json.encode(value), found[0].version if found else None
                )
            except Conflict:
                continue
            return value
        raise StoreUnavailable(f"{self._name}/{key} keeps being changed by other writers")

    def delete(self, *keys: str) -> None:
        if keys:
            self._documents.delete(self._name, keys)
