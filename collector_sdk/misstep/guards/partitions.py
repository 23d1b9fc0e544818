"""Which callers share the state of a breaker or bulkhead."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, Literal, get_args

from misstep.guards.frames import Frame, enclosing, own_run
from misstep.live import LiveStep, current

Level = Literal["process", "run", "conversation", "chain"]
Per = Level | Callable[[], Hashable]

_MOST_KEYS = 10_000
_named: dict[tuple[object, ...], Partitions[Any]] = {}


class Partitions[T]:
    """One state for each run, conversation, chain or key. Those unused for longest are forgotten."""

    def __init__(self, per: Per, make: Callable[[], T]) -> None:
        if not callable(per) and per not in get_args(Level):
            raise ValueError(f"per must be one of {', '.join(get_args(Level))} or a function, not {per!r}.")
        self._per, self._make = per, make
        self._shared = make()
        self._keyed: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = Lock()

    def or_named(self, name: str | None, *options: object) -> Partitions[T]:
        """Guards made alike under one name are one guard, so a block can make its guard in place."""
        if name is None:
            return self
        first = _named.setdefault((name, getattr(self._per, "__code__", self._per), *options), self)
        if not callable(self._per):
            return first
        # The states are shared, but not the function, which may close over this caller's own key.
        self._keyed, self._lock = first._keyed, first._lock
        return self

    def mine(self) -> T:
        per = self._per
        if per == "process":
            return self._shared
        if callable(per):
            return self._under(per())
        if per == "chain":
            return self._under(_chain(current()))
        run = own_run()
        if per == "conversation" and run and run.info.session_id is not None:
            return self._under(run.info.session_id)
        # With no run, the outermost guard around the caller stands for one.
        states: Any = run.state if run else next(map(vars, reversed([*enclosing(Frame)])), None)
        if states is None:
            return self._shared
        state: T = states.get(self) or states.setdefault(self, self._make())
        return state

    def _under(self, key: Hashable) -> T:
        with self._lock:
            if key in self._keyed:
                self._keyed.move_to_end(key)
            else:
                self._keyed[key] = self._make()
                if len(self._keyed) > _MOST_KEYS:
                    self._keyed.popitem(last=False)
            return self._keyed[key]


def _chain(step: LiveStep | None) -> tuple[str, ...]:
    """The agents that delegated down to this step."""
    agents = []
    while step is not None:
        if step.data.kind == "agent":
            agents.append(step.data.name)
        step = step.parent
    return tuple(agents)
