"""What the server hands to its sidecar, which has no use for the web framework: do not import it here."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from misstep_analysis.backlog import diagnose_batch
from misstep_api.wiring import Services
from misstep_ingest.pipeline import Written
from misstep_ingest.preparing import Form
from misstep_ingest.pricing import load_prices

if TYPE_CHECKING:
    from misstep_analysis.jobs import AnalysisReport


def warm_up(services: Services) -> None:
    """Loads what a request needs, so that no sender waits for it."""
    write_request(services, b"", "otlp-protobuf")
    load_prices()


def write_request(services: Services, body: bytes, form: Form) -> Written:
    return services.pipeline.write(services.preparer.request(body, form))


def diagnose_some(services: Services, limit: int) -> int:
    return diagnose_batch(services.store, limit=limit)


def index_some(services: Services) -> bool:
    return services.store.catch_up(seconds=0)


def analyze_and_index(services: Services) -> AnalysisReport:
    """Returns once everything acknowledged so far is diagnosed, grouped and searchable."""
    from misstep_analysis.jobs import analyze

    services.settle()
    # Indexing is mostly the database's work, and so runs beside the analysis.
    with ThreadPoolExecutor(1) as beside:
        indexing = beside.submit(services.store.catch_up)
        report = analyze(services.store, services.embedder)
        indexing.result()
    return report
