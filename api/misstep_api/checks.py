"""What `misstep doctor` looks at."""

from msgspec import Struct

from misstep_api.wiring import Services
from misstep_api.wiring.services import Probe
from misstep_storage.contract import BadRequest, StoreUnavailable, TraceFilter


class Check(Struct):
    name: str
    ok: bool
    detail: str


def run_checks(services: Services) -> list[Check]:
    probes: list[tuple[str, Probe]] = [
        ("store", lambda: _describe_store(services)),
        *services.server_probes(),
        ("cold tier", lambda: _describe_cold_tier(services)),
        ("ingest", lambda: f"{services.pipeline.dead_letters.count():,} dead letters"),
    ]
    return [_run(name, probe) for name, probe in probes]


def _run(name: str, probe: Probe) -> Check:
    try:
        return Check(name, True, probe())
    except (StoreUnavailable, BadRequest, OSError) as error:
        return Check(name, False, str(error))


def _describe_store(services: Services) -> str:
    diagnosed = sum(row.count for row in services.store.tally(TraceFilter(), sums=()))
    return f"{services.mode} mode; {diagnosed:,} traces diagnosed, {services.store.backlog():,} waiting"


def _describe_cold_tier(services: Services) -> str:
    # No file is ever in this folder, so the listing is quick and proves only that the tier answers.
    services.archive.objects.names("probe/")
    return f"reachable; traces move there after {services.settings.hot_days:g} days"
