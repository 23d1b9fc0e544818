"""Downloads the default embedding model into an image, or fails its build."""

import sys

from misstep_analysis.embedding import load_embedder
from misstep_api.settings import Settings

embedder = load_embedder(Settings().embedding_model)
if not embedder.available():
    sys.exit(embedder.problem)
