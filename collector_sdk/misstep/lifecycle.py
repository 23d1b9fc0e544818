"""Starts, flushes and stops recording."""

import atexit
import os
import sys
import time
from typing import Unpack

from misstep import faults, propagation
from misstep.fields import assign
from misstep.model import TraceInfo
from misstep.recorder import Sink, recorder
from misstep.settings import Options, complete

_forked = False


def init(endpoint: str | None = None, **options: Unpack[Options]) -> None:
    """Starts sending steps to `http://host:port` or `kafka://host:port/topic`. It makes no connection.

    A second call replaces the first. Only a wrong option raises, and then nothing has changed.
    """
    settings = complete({"endpoint": endpoint, **options})
    if os.environ.get("MISSTEP_DISABLED", "").lower() in ("1", "true", "yes"):
        recorder.state_dir = settings["state_dir"]  # Guards still work, and must find their checkpoints.
        return
    # Imported here, so that a program that only carries decorators does not pay for them.
    from misstep.delivery.sender import Sender
    from misstep.sampling import TieredSampler

    sink: Sink = Sender(settings, may_vanish=_forked or _in_multiprocessing_child())
    if settings["sampling"] == "tiers":
        sink = TieredSampler(sink, settings["sample_rate"])
    defaults = TraceInfo()
    assign(
        defaults, {name: settings.get(name) for name in ("project", "release", "commit", "prompt_version")}
    )
    shutdown()
    propagation.following = settings["follow_threads"]
    if propagation.following:
        propagation.follow_threads()
    recorder.sink, recorder.defaults, recorder.clock = sink, defaults, settings["clock"] or time.time_ns
    recorder.state_dir = settings["state_dir"]
    _shut_down_with_multiprocessing()


def flush(timeout: float = 5.0) -> bool:
    """Waits until the steps ended so far are acknowledged, for at most `timeout` seconds.

    True only if they all were, and nothing was dropped since the last flush. The rest is still sent later.
    """
    return recorder.sink is None or bool(faults.shielded(recorder.sink.flush)(timeout))


@atexit.register
@faults.shielded
def shutdown() -> None:
    """Sends what it can within `exit_timeout`, spools the rest and stops recording. Runs at exit."""
    sink, recorder.sink = recorder.sink, None
    propagation.following, recorder.state_dir = True, None
    if sink:
        sink.close()


def _in_multiprocessing_child() -> bool:
    multiprocessing = sys.modules.get("multiprocessing")
    # While a spawned child imports the main module, it has a name but no parent yet.
    return multiprocessing is not None and multiprocessing.current_process().name != "MainProcess"


def _shut_down_with_multiprocessing() -> None:
    """Its children skip `atexit`, but run its finalizers, which it clears after each fork."""
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, shutdown, exitpriority=0)
        util.register_after_fork(shutdown, lambda _: util.Finalize(None, shutdown, exitpriority=0))


@faults.shielded
def _after_fork() -> None:
    global _forked
    _forked = True
    if recorder.sink:
        recorder.sink.after_fork()
        _shut_down_with_multiprocessing()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
