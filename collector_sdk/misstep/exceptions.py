"""What an exception means for the step that it leaves."""

from contextlib import suppress
from traceback import walk_tb

from misstep.model import Error, Status
from misstep.snapshot import Snapshot

# By name, so that no framework has to be imported. Frameworks steer with some of these.
_NOT_ERRORS: dict[str, Status] = {
    "GeneratorExit": "ok",
    "ParentCommand": "ok",
    "CancelledError": "cancelled",
    "Cancelled": "cancelled",
    "KeyboardInterrupt": "cancelled",
    "GraphInterrupt": "paused",
    "GraphDrained": "paused",
    "WaitingForEvent": "paused",
}
_LONGEST_MESSAGE = 16 * 1024
_STACK_FRAMES = 20


def status_after(exception: BaseException) -> Status:
    if isinstance(exception, SystemExit) and not exception.code:
        return "ok"
    names = (kind.__name__ for kind in type(exception).__mro__)
    return next((_NOT_ERRORS[name] for name in names if name in _NOT_ERRORS), "error")


def describe(exception: BaseException) -> Error:
    """The stack names places only: reading source lines would mean file access in the caller's path."""
    frames = [
        f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in walk_tb(exception.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("misstep.")
    ]
    error = Error(type(exception).__name__, "<unreadable>", stack="\n".join(frames[-_STACK_FRAMES:]) or None)
    with suppress(Exception):
        error.message = str(Snapshot().take(str(exception), _LONGEST_MESSAGE))
        error.status_code = _http_status(exception)
    return error


def _http_status(exception: BaseException) -> int | None:
    for holder in (exception, getattr(exception, "response", None)):
        for name in ("status_code", "status", "code"):
            code = getattr(holder, name, None)
            if isinstance(code, int) and 300 <= code < 600:
                return int(code)
    return None
