"""After `kill -9` at any point, running the job again gives what an unbroken run gives."""

import random
import shutil

import pytest

from misstep.assembly import split_by_trace
from misstep_storage.contract import TraceFilter
from misstep_storage.sqlite.database import Database
from tests.api.runs import run
from tests.robustness.crashing import NEXT_FORMAT, WORK, run_until, services_at

TRACE_IDS = [f"t{number}" for number in range(12)]


def fill(folder, *jobs):
    runs = [
        run(
            trace_id,
            error=[None, "timed out", "no such order"][n % 3],
            user_id="doomed" if n % 4 == 1 else "kept",
        )
        for n, trace_id in enumerate(TRACE_IDS)
    ]
    with services_at(folder) as services:
        services.pipeline.accept(split_by_trace(step for steps in runs[:6] for step in steps))
        for job in jobs:
            WORK[job](services)
        services.pipeline.accept(split_by_trace(step for steps in runs[6:] for step in steps))
        services.store.reindex()


def state(services):
    store = services.store
    cold_ids = {
        copy.trace_id for name in services.archive.objects.names("") for copy in services.archive.read(name)
    }
    return {
        "traces": [(stored.content, bool(stored.cold_location)) for stored in store.read(TRACE_IDS)],
        "cold copies": cold_ids,
        "totals": sorted((row.outcome, row.count) for row in store.tally(TraceFilter(), ["outcome"])),
        "found": sorted(hit.trace_id for hit in store.search("order", TraceFilter(), 100).items),
        "patterns": sorted((pattern.id, pattern.count) for pattern in services.patterns.ranked().items),
        "backlog": store.backlog(),
    }


@pytest.mark.parametrize(
    ("work", "earlier"), [("analysis", []), ("tiering", ["analysis"]), ("erasure", ["analysis", "tiering"])]
)
def test_a_killed_job_is_finished_by_the_next(tmp_path, work, earlier):
    fill(tmp_path / "start", *earlier)
    changes, _ = run_until(work, shutil.copytree(tmp_path / "start", tmp_path / "whole"), None)
    with services_at(tmp_path / "whole") as services:
        expected = state(services)
    for fatal in random.Random(0).sample(range(1, changes + 1), 12):
        folder = shutil.copytree(tmp_path / "start", tmp_path / str(fatal))
        assert run_until(work, folder, fatal) == (fatal, True)
        with services_at(folder) as services:
            # Stands for waiting until the dead process's leases expire.
            documents = services.store.documents
            documents.delete("leases", [lease.key for lease in documents.page("leases", 100)])
            WORK[work](services)
            assert state(services) == expected, f"killed at change {fatal} of {changes}"


def test_a_killed_migration_leaves_the_old_format_whole(tmp_path):
    fill(tmp_path, "analysis")
    with services_at(tmp_path) as services:
        expected = state(services)
    for fatal in range(1, 5):
        assert run_until("migration", tmp_path, fatal) == (fatal, True)
        with services_at(tmp_path) as services:
            assert state(services) == expected
    migrated = Database(tmp_path / "misstep.db", NEXT_FORMAT)
    assert migrated.query("SELECT count(*) FROM traces WHERE colour = 'red'") == [(len(TRACE_IDS),)]
