"""The sidecar's own program."""

import contextlib
import os
import pickle
import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

from misstep_api.entry import tune_interpreter
from misstep_api.logs import configure_logs
from misstep_api.wiring import Services, open_services
from misstep_storage.contract import BadRequest, NotFound, StoreUnavailable

# More than the server has threads to wait on them, so that no task queues behind a long one.
_THREADS = 100


def main() -> None:
    # A service manager signals every process at once, and the server still has requests to finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    tune_interpreter()
    # Whatever a library prints must not land among the replies.
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sending, threads = threading.Lock(), ThreadPoolExecutor(_THREADS)

    def answer(number: int, request: bytes) -> None:
        outcome = _outcome(services, request)
        with sending:
            pickle.dump((number, outcome), replies)
            replies.flush()

    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        services = open_services(pickle.load(requests))
        configure_logs(services.settings.log_level)
        while True:
            threads.submit(answer, *pickle.load(requests))
    # The server is gone, and no task is worth outliving it.
    os._exit(0)


def _outcome(services: Services, request: bytes) -> bytes:
    try:
        task, arguments = pickle.loads(request)
        return pickle.dumps((task(services, *arguments), None))
    except (BadRequest, NotFound, StoreUnavailable) as error:
        return pickle.dumps((None, error))
    except Exception:
        # Other errors may not survive pickling, and their traceback would not.
        return pickle.dumps((None, RuntimeError(f"in the sidecar:\n{traceback.format_exc()}")))


main()
