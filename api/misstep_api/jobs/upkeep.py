"""Tiering, unfinished erasures, compaction and the health checks."""

import logging
import time
from collections.abc import Sequence

import prometheus_client

from misstep_api.checks import run_checks
from misstep_api.erasure import finish_erasures
from misstep_api.jobs import Job
from misstep_api.wiring import Services
from misstep_storage.cold.tiering import move_to_cold
from misstep_storage.contract import DAY_NS

_CHECK_OK = prometheus_client.Gauge(
    "misstep_check_ok", "1 while a check of `misstep doctor` passes", ["check"]
)

log = logging.getLogger(__name__)


def _tier(services: Services, partitions: Sequence[int]) -> object:
    cutoff_ns = time.time_ns() - int(services.settings.hot_days * DAY_NS)
    return {
        "moved": move_to_cold(
            services.store, services.archive, cutoff_ns, partitions, services.announce_changed
        )
    }


def _compact(services: Services, _: Sequence[int]) -> object:
    services.store.scrub(long_pause=True)
    return {"compacted": True}


def _watch(services: Services, _: Sequence[int]) -> object:
    checks = run_checks(services)
    for check in checks:
        _CHECK_OK.labels(check.name).set(check.ok)
        if not check.ok:
            log.error("check '%s' fails: %s", check.name, check.detail)
    return {"items": checks}


JOBS = {
    "tiering": Job(_tier, lambda _: 6 * 3600, has_dag=True),
    "erasures": Job(lambda services, _: {"erased": finish_erasures(services)}, lambda _: 600),
    "compaction": Job(_compact, lambda _: None),
    "checks": Job(_watch, lambda _: 60, sets_metrics=True),
}
