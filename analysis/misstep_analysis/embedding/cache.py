"""Keeps each text's vector in the store, so that no text is embedded twice."""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import batched

import numpy as np

from misstep_analysis.embedding.models import Embedder, Vectors
from misstep_storage.collection import Collection
from misstep_storage.contract import Store

_BATCH = 500
_MOST_RECALLED = 10_000


class VectorCache:
    """A vector gives away much of its text, so each cites a trace, and is erased with it."""

    def __init__(self, store: Store, embedder: Embedder) -> None:
        self._stored = Collection(store.documents, "vectors", bytes)
        self._embedder = embedder
        self.embedded = 0

    def vectors(self, sources: Mapping[str, str], budget: int | None = None) -> dict[str, Vectors]:
        """Vectors by text. `sources` maps each text to a trace that holds it.

        With a `budget`, only the first so many new texts are embedded, and the rest are left out.
        """
        keys = {text: self._key(text) for text in sources}
        packed = self._load(keys.values())
        for texts in batched([text for text in sources if keys[text] not in packed][:budget], _BATCH):
            vectors = zip(texts, self._embedder.embed(texts), strict=True)
            fresh = {keys[text]: _pack(vector) for text, vector in vectors}
            self._stored.put_many(fresh, {keys[text]: [sources[text]] for text in texts})
            packed |= fresh
            self.embedded += len(fresh)
        return _unpack(keys, packed)

    def recalled(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """The vectors that exist already. They stay in memory, since each search wants much the same ones."""
        keys, memory = {text: self._key(text) for text in texts}, self._embedder.recalled
        packed = {key: found for key in keys.values() if (found := memory.get(key))}
        loaded = self._load(key for key in keys.values() if key not in packed)
        if len(memory) > _MOST_RECALLED:
            memory.clear()
        memory |= loaded
        return _unpack(keys, packed | loaded)

    def _load(self, keys: Iterable[str]) -> dict[str, bytes]:
        packed: dict[str, bytes] = {}
        for batch in batched(keys, _BATCH):
            packed |= self._stored.get_many(batch)
        return packed

    def _key(self, text: str) -> str:
        return hashlib.blake2b(f"{self._embedder.name}\n{text}".encode(), digest_size=12).hexdigest()


def _pack(vector: Vectors) -> bytes:
    return bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes())


def _unpack(keys: Mapping[str, str], packed: Mapping[str, bytes]) -> dict[str, Vectors]:
    found = {text: packed[key] for text, key in keys.items() if key in packed}
    if not found:
        return {}
    matrix = np.frombuffer(b"".join(found.values()), dtype=np.int8).reshape(len(found), -1).astype(np.float32)
    return dict(zip(found, matrix / np.linalg.norm(matrix, axis=1, keepdims=True), strict=True))
