"""Embedding models: int8 ONNX by default, and any sentence-transformers model through the extra."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Encoder = Callable[[Sequence[str]], Vectors]

NO_MODEL = "none"

_ONNX_FILE = "onnx/model_quantized.onnx"
_MOST_TOKENS = 128
_RETRY_SECONDS = 600
_LONGEST_HUB_WAIT_SECONDS = 600

log = logging.getLogger(__name__)


class Embedder:
    """A model that is loaded on first use. Safe to share between threads."""

    def __init__(self, name: str) -> None:
        self.name = name
        # Why there is no model, once `available` has said so.
        self.problem = "the embedding model is switched off" if name == NO_MODEL else ""
        # Packed vectors by a hash of their text, for `VectorCache`.
        self.recalled: dict[str, bytes] = {}
        self._encode: Encoder | None = None
        self._next_try = float("inf") if name == NO_MODEL else 0.0
        self._lock = threading.Lock()

    @property
    def multilingual(self) -> bool:
        return any(mark in self.name.lower() for mark in ("multilingual", "labse", "-m3", "-zh", "chinese"))

    def available(self) -> bool:
        """Loads the model if need be. After a failure it waits some minutes before trying again."""
        with self._lock:
            if self._encode is None and time.monotonic() >= self._next_try:
                try:
                    self._encode = _load(self.name)
                # The hub, the tokenizer and the runtime each raise their own kinds.
                except Exception as error:
                    cause = str(error).strip().partition("\n")[0][:200]
                    self.problem = f"the model {self.name} could not be loaded ({cause})"
                    self._next_try = time.monotonic() + _RETRY_SECONDS
                    log.warning(self.problem)
            return self._encode is not None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each of at least one text."""
        if not self.available() or self._encode is None:
            raise RuntimeError(self.problem)
        vectors = self._encode(texts)
        unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        return unit


def load_embedder(model: str) -> Embedder:
    """`model` is a name on the Hugging Face hub, a folder, or "none"."""
    return Embedder(model.strip() if model.strip().lower() != NO_MODEL else NO_MODEL)


def _load(name: str) -> Encoder:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants

    # Analysis waits on this. Also, some mirrors advise a wait so long that the hub's client overflows.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_HUB_WAIT_SECONDS)
    if name.startswith(("Xenova/", "onnx-community/")) or Path(name, _ONNX_FILE).is_file():
        return _load_onnx(name)
    return _load_sentence_transformer(name)


def _fetch(name: str, file: str) -> str:
    """Asks the hub only for a file that is not on this machine."""
    if Path(name).is_dir():
        return str(Path(name, file))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else hf_hub_download(name, file)


def _load_onnx(name: str) -> Encoder:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    definition = json.loads(Path(_fetch(name, "tokenizer.json")).read_bytes())
    definition["padding"] = None
    definition["truncation"] = {"max_length": _MOST_TOKENS, "strategy": "LongestFirst", "stride": 0}
    tokenizer: Any = Tokenizer.from_str(json.dumps(definition))
    # From 1.0 on it must be compiled, but the transformers extra holds the library below 1.0.
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    # Short texts gain little from more threads, and the server needs its cores.
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(_fetch(name, _ONNX_FILE), options, ["CPUExecutionProvider"])
    wanted = [entry.name for entry in session.get_inputs()]

    def encode_one(text: str) -> Vectors:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Vectors = session.run(None, {key: inputs[key] for key in wanted})[0][0].mean(axis=0)
        return mean

    # One at a time: int8 scales are set per batch, so a batch would make a vector depend on its neighbours.
    return lambda texts: np.stack([encode_one(text) for text in texts])


def _load_sentence_transformer(name: str) -> Encoder:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise ImportError("it needs: pip install 'misstep[transformers]'") from None
    try:
        model = SentenceTransformer(name, local_files_only=True)
    except OSError:
        model = SentenceTransformer(name)
    return lambda texts: np.asarray(model.encode(list(texts), show_progress_bar=False), dtype=np.float32)
