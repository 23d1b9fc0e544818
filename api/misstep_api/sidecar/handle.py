"""The sidecar, as the server sees it."""

import contextlib
import itertools
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import IO, Any, cast

from misstep_storage.contract import StoreUnavailable

log = logging.getLogger(__name__)


class Sidecar:
    """Runs tasks, side by side, in a child process with services of its own. A dead child is replaced."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = dict(environment)
        self._replacing = threading.Lock()
        self._child = _Child(self._environment)

    def run(self, task: Callable[..., object], *arguments: object) -> Any:
        """Returns or raises what the task does. It must be a module's function, and safe to cut off."""
        with self._replacing:
            if self._child.ending and not self._child.stopped:
                self._child = _Child(self._environment)
            child = self._child
        result, error = pickle.loads(child.ask(pickle.dumps((task, arguments))))
        if error:
            raise error
        return result

    def close(self) -> None:
        with self._replacing:
            self._child.stop()


class _Child:
    """One life of the process."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.ending = ""
        self.stopped = False
        self._numbers = itertools.count()
        self._awaited: dict[int, Future[bytes]] = {}
        self._sending = threading.Lock()
        # In a session of its own, so that Ctrl-C reaches only the server, which stops it last.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __package__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            # Tasks land on any thread, and glibc would keep the largest one's memory once for each.
            env={"MALLOC_ARENA_MAX": "1", **os.environ},
        )
        self._send(environment)
        self._reader = threading.Thread(target=self._read_replies, name="sidecar", daemon=True)
        self._reader.start()

    def ask(self, request: bytes) -> bytes:
        reply: Future[bytes] = Future()
        with self._sending:
            if self.ending:
                raise StoreUnavailable(self.ending)
            self._awaited[number := next(self._numbers)] = reply
            self._send((number, request))
        return reply.result()

    def stop(self) -> None:
        self.stopped = True
        self._process.kill()
        self._reader.join()

    def _send(self, message: object) -> None:
        pipe = cast(IO[bytes], self._process.stdin)
        # If it has died, the reader says so to all who wait.
        with contextlib.suppress(OSError):
            pickle.dump(message, pipe)
            pipe.flush()

    def _read_replies(self) -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, reply = pickle.load(cast(IO[bytes], self._process.stdout))
                self._awaited.pop(number).set_result(reply)
        self._process.kill()
        with self._sending, contextlib.suppress(OSError), self._process:
            self.ending = f"the server's analysis process ended with status {self._process.wait()}"
        if not self.stopped:
            log.error("%s, and will be started again; -9 often means a lack of memory", self.ending)
        for reply in self._awaited.values():
            reply.set_exception(StoreUnavailable(self.ending))
