"""Runs a job in a process that is killed as it is about to make its Nth change to the store."""

import itertools
import multiprocessing
import os
import signal
import sqlite3

from misstep_api.erasure import erase
from misstep_api.jobs import all_jobs
from misstep_api.wiring import open_services
from misstep_storage.contract import PARTITIONS
from misstep_storage.sqlite.database import Database
from misstep_storage.sqlite.schema import MIGRATIONS

NEXT_FORMAT = [*MIGRATIONS, ["ALTER TABLE traces ADD COLUMN colour TEXT", "UPDATE traces SET colour = 'red'"]]

WORK = {
    "analysis": lambda services: all_jobs()["analysis"].run(services, range(PARTITIONS)),
    "tiering": lambda services: all_jobs()["tiering"].run(services, range(PARTITIONS)),
    "erasure": lambda services: erase(services, user_id="doomed"),
    "migration": lambda services: Database(services.settings.data_path / "misstep.db", NEXT_FORMAT),
}

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "misstep_analysis.jobs", "misstep_storage.cold.parquet"])


def services_at(folder):
    return open_services({}, data_dir=folder, hot_days=0, embedding_model="none")


def run_until(work, folder, fatal_change):
    """How many changes it came to, and whether it was killed."""
    reached = _processes.Value("i", 0, lock=False)
    process = _processes.Process(target=_work, args=(work, folder, fatal_change, reached))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return reached.value, process.exitcode != 0


def _work(work, folder, fatal_change, reached):
    connect, changes = sqlite3.connect, itertools.count(1)

    def watch(statement):
        if statement.lstrip().startswith(
            ("INSERT", "UPDATE", "DELETE", "ALTER", "PRAGMA user_version", "BEGIN IMM")
        ):
            reached.value = next(changes)
            if reached.value == fatal_change:
                os.kill(os.getpid(), signal.SIGKILL)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(watch)
        return connection

    sqlite3.connect = watched
    with services_at(folder) as services:
        WORK[work](services)
