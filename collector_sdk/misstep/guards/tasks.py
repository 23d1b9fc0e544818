"""Keeps track of the asyncio tasks started under a deadline, so that its expiry can cancel them."""

import asyncio
from functools import cache, wraps
from typing import Any

from misstep.live import guard_scope


class Parent:
    """What tasks are started under."""

    loop: asyncio.AbstractEventLoop | None = None
    children: set[asyncio.Task[Any]] | None = None
    open: bool
    tripped: bool

    def remaining(self) -> float:
        raise NotImplementedError

    def adopt(self, task: asyncio.Task[Any]) -> None:
        loop = task.get_loop()
        if loop is self.loop:
            if self.children is None:
                self.children = set()
            self.children.add(task)
            task.add_done_callback(self.children.discard)
        elif asyncio.current_task(loop) is None and 0 < self.remaining() < float("inf"):
            # The first task of another loop, as `asyncio.run` makes inside a sync block.
            timer = loop.call_later(self.remaining(), lambda: (self.open or self.tripped) and task.cancel())
            task.add_done_callback(lambda _: timer.cancel())

    def spare_shielded(self) -> None:
        """`asyncio.shield` leaves no trace on a task but its callback, and removes that when cancelled."""
        if self.children:
            self.children -= {task for task in self.children if _is_shielded(task)}

    def cancel_children(self) -> None:
        for task in list(self.children or ()):
            if not task.cancelling():
                task.cancel()


def _is_shielded(task: asyncio.Task[Any]) -> bool:
    callbacks = getattr(task, "_callbacks", None) or ()
    return any(getattr(callback, "__qualname__", "").startswith("shield.") for callback, _ in callbacks)


@cache
def follow(loop_type: Any) -> None:
    """Wraps `create_task` of asyncio's loops, or of this class if it is another loop, such as uvloop's.

    Searching all tasks at each expiry would be quadratic, and would miss those of another loop.
    """
    if loop_type is not asyncio.BaseEventLoop and issubclass(loop_type, asyncio.BaseEventLoop | None):
        follow(asyncio.BaseEventLoop)
        return
    create = loop_type.create_task

    @wraps(create)
    def create_task(loop: Any, *args: Any, **options: Any) -> Any:
        task = create(loop, *args, **options)
        context = options.get("context")
        frame = guard_scope.get() if context is None else context.get(guard_scope)
        for limit in frame.limits if frame else ():
            if isinstance(limit, Parent) and limit.open:
                limit.adopt(task)
        return task

    loop_type.create_task = create_task
