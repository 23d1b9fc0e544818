"""Carries the current step and guards into threads, and the step into processes."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from typing import Any

from misstep.live import LiveStep, current, current_step, guard_scope, thread_starter

_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}(?:-.*)?"

# True in a daemon thread that inherited guards. It may be a worker that serves other callers later.
in_daemon: ContextVar[bool] = ContextVar("misstep_in_daemon", default=False)
# `init` clears it to leave threads alone.
following = True


def traceparent() -> str | None:
    """The W3C header that lets another process `resume` under the current step."""
    step = current()
    return f"00-{step.trace_id}-{step.id}-01" if step else None


@contextmanager
def resume(header: str | None) -> Iterator[None]:
    """Steps in the block join the sender's trace. With a missing or malformed header nothing changes."""
    found = re.fullmatch(_TRACEPARENT, header.strip()) if isinstance(header, str) else None
    if found is None:
        yield
        return
    with LiveStep.remote(found[1], found[2]):
        yield


def bind[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """The function, tied to the caller's context, for a queue or thread that is not followed by itself."""
    context = copy_context()

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return context.copy().run(function, *args, **kwargs)

    return call


@cache
def follow_threads() -> None:
    """From now on, pool tasks and new threads continue the step and guards that started them."""
    from concurrent.futures import ThreadPoolExecutor

    submit: Callable[..., Any] = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @wraps(submit)
    def submit_under_step(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        step, scope = current(), guard_scope.get()
        if not (following and (step or scope)):
            return submit(pool, function, *args, **kwargs)
        # The pool may start a worker now, and that belongs to no run.
        outside = copy_context()
        for variable in (current_step, thread_starter, guard_scope):
            outside.run(variable.set, None)
        return outside.run(submit, pool, partial(_call_under, step, scope, function), *args, **kwargs)

    @wraps(start)
    def start_under_step(thread: threading.Thread) -> None:
        step, scope = current(), guard_scope.get()
        if step and step.run.remote:
            step = None
        if following and (step or scope):
            vars(thread)["run"] = partial(_run_thread, thread, thread.run, step, scope)
        start(thread)

    ThreadPoolExecutor.submit = submit_under_step  # type: ignore[assignment]
    threading.Thread.start = start_under_step  # type: ignore[assignment]


def _call_under[T](
    step: LiveStep | None, scope: object, function: Callable[..., T], /, *args: Any, **kwargs: Any
) -> T:
    step_token, scope_token = current_step.set(step), guard_scope.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current_step.reset(step_token)
        guard_scope.reset(scope_token)


def _run_thread(
    thread: threading.Thread, run: Callable[[], None], step: LiveStep | None, scope: object
) -> None:
    vars(thread).pop("run", None)  # It would keep the thread in a reference cycle.
    thread_starter.set(step)
    guard_scope.set(scope)
    in_daemon.set(thread.daemon)
    run()


def _continue_in_child() -> None:
    """The steps open at a fork are the parent's to finish. Its guards would bind a worker for life."""
    guard_scope.set(None)
    if step := current():
        current_step.set(LiveStep.remote(step.trace_id, step.id, step.data.agent))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_continue_in_child)
