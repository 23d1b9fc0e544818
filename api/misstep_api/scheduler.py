"""Runs diagnosis and the periodic jobs inside the server."""

import functools
import logging
import threading
import time
from collections.abc import Callable

import prometheus_client

from misstep_api import heavy_work
from misstep_api.activity import Activity
from misstep_api.jobs import all_jobs, run_job
from misstep_api.wiring import Services

# Small while it gives way to requests, and then larger, since each batch is a durable write.
_BATCH, _OVERDUE_BATCH = 25, 150
_IDLE_SECONDS = 0.2
_QUIET_SECONDS = 0.01
_FIRST_RUN_SECONDS = 60.0
_RETRY_SECONDS = 5.0
_STOP_SECONDS = 5.0
# While requests come with no gap, diagnosis takes a twentieth of the time, until it is overdue.
_YIELD_FACTOR = 19
_MAX_DELAY_SECONDS = 60.0

_FAILURES = prometheus_client.Counter("misstep_job_failures", "Background jobs that raised", ["job"])

log = logging.getLogger(__name__)


class Scheduler:
    """One thread keeps up with arriving traces, and one times each job. The sidecar does their work."""

    def __init__(self, services: Services, ingest: Activity) -> None:
        self._ingest = ingest
        self._services = services
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._caught_up_at = time.monotonic()
        self._jobs = {
            name: (job, interval)
            for name, job in all_jobs().items()
            if (services.settings.scheduler or not job.has_dag) and (interval := job.interval(services))
        }

    def start(self) -> None:
        if self._services.diagnoses_in_server:
            self._spawn("diagnosis", _IDLE_SECONDS, self._keep_up)
        for name, (_, interval) in self._jobs.items():
            self._spawn(name, min(interval, _FIRST_RUN_SECONDS), functools.partial(self._run, name))

    def stop(self) -> None:
        """Waits briefly. Every job is safe to cut off, and is taken up again at the next start."""
        self._stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))

    def _spawn(self, name: str, pause: float, work: Callable[[], float]) -> None:
        thread = threading.Thread(target=self._repeat, args=(name, pause, work), name=name, daemon=True)
        self._threads.append(thread)
        thread.start()

    def _repeat(self, name: str, pause: float, work: Callable[[], float]) -> None:
        while not self._stopping.wait(pause):
            try:
                pause = work()
            except Exception:
                if not self._stopping.is_set():
                    _FAILURES.labels(name).inc()
                    log.exception("%s failed and will be tried again", name)
                pause = min(max(pause * 2, _RETRY_SECONDS), 600)

    def _run(self, name: str) -> float:
        job, interval = self._jobs[name]
        if job.sets_metrics:
            run_job(self._services, name)
        else:
            self._services.offload(run_job, name)
        return interval

    def _keep_up(self) -> float:
        offload, began = self._services.offload, time.monotonic()
        overdue = self._ingest.diagnosis_is_overdue = began - self._caught_up_at > _MAX_DELAY_SECONDS
        batch = _OVERDUE_BATCH if overdue else _BATCH
        diagnosed = offload(heavy_work.diagnose_some, batch)
        # The text index comes second, but must not wait for ever behind a steady stream.
        indexing = (diagnosed < batch or overdue) and offload(heavy_work.index_some)
        if diagnosed < batch and not indexing:
            self._caught_up_at = began
            return _IDLE_SECONDS
        resume_at = began + (time.monotonic() - began) * (1 + _YIELD_FACTOR)
        while not overdue and not self._ingest.quiet_for(_QUIET_SECONDS) and time.monotonic() < resume_at:
            time.sleep(_QUIET_SECONDS)
        return 0
