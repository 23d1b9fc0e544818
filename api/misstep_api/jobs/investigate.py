"""Background work that only polishes: vectors for search by meaning, and the optional LLM."""

from collections.abc import Sequence

from misstep_api.jobs import Job
from misstep_api.wiring import Services


def _embed(services: Services, _: Sequence[int]) -> object:
    from misstep_analysis.investigation.passages import embed_recent

    return {"embedded": embed_recent(services.store, services.embedder)}


def _review(services: Services, _: Sequence[int]) -> object:
    from misstep_api.investigations import review

    return review(services)


JOBS = {
    "embedding": Job(_embed, lambda services: services.settings.analysis_interval_seconds),
    "review": Job(_review, lambda services: 5 * services.settings.analysis_interval_seconds),
}
