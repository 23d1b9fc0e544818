"""Turns texts into vectors, each text once."""

from misstep_analysis.embedding.cache import VectorCache
from misstep_analysis.embedding.models import Embedder, Vectors, load_embedder

__all__ = ["Embedder", "VectorCache", "Vectors", "load_embedder"]
