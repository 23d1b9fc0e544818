"""Downloads the default embedding model for an image or for CI, and fails if it cannot."""

import sys

from misstep_analysis.embedding import load_embedder
from misstep_api.settings import Settings

embedder = load_embedder(Settings().embedding_model)
if not embedder.available():
    sys.exit(embedder.problem)
