"""Keeps each text's vector in the store, so that no text is embedded twice."""

import hashlib
from collections.abc import Mapping
from itertools import batched

import numpy as np

from misstep_analysis.embedding.models import Embedder, Vectors
from misstep_storage.collection import Collection
from misstep_storage.contract import Store

_BATCH = 500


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
        packed: dict[str, bytes] = {}
        for texts in batched(sources, _BATCH):
            keys = {self._key(text): text for text in texts}
            packed |= {keys[key]: value for key, value in self._stored.get_many(list(keys)).items()}
        for texts in batched([text for text in sources if text not in packed][:budget], _BATCH):
            fresh = dict(zip(texts, map(_pack, self._embedder.embed(texts)), strict=True))
            self._stored.put_many(
                {self._key(text): value for text, value in fresh.items()},
                {self._key(text): [sources[text]] for text in fresh},
            )
            packed |= fresh
            self.embedded += len(fresh)
        if not packed:
            return {}
        matrix = np.frombuffer(b"".join(packed.values()), dtype=np.int8).reshape(len(packed), -1)
        vectors = matrix.astype(np.float32)
        return dict(zip(packed, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True))

    def _key(self, text: str) -> str:
        return hashlib.blake2b(f"{self._embedder.name}\n{text}".encode(), digest_size=12).hexdigest()


def _pack(vector: Vectors) -> bytes:
    return bytes(np.round(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes())
