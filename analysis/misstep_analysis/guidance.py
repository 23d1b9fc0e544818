"""What each analysis works out besides patterns: tool health, route advice and knowledge gaps."""

from misstep_analysis.embedding import Embedder
from misstep_analysis.gaps import refresh_gaps
from misstep_analysis.routes import refresh_routes
from misstep_analysis.tool_health import refresh_tools
from misstep_storage.contract import Store


def refresh_guidance(store: Store, embedder: Embedder) -> None:
    """Call it under the patterns' lease, so that it cannot write back what an erasure removes."""
    refresh_tools(store)
    refresh_routes(store)
    refresh_gaps(store, embedder)
