"""Lets a running agent act on tool health and route weights. Nothing polls until you make an `Advisor`."""

import functools
import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterable
from random import Random
from typing import Any, Literal, Self, cast
from urllib import parse, request

import msgspec

from misstep.annotate import decide, event
from misstep.delivery.loopback import is_loopback
from misstep.guards.errors import Unavailable
from misstep.settings import complete
from misstep.wrapping import is_async

State = Literal["healthy", "degraded", "down"]

_TIMEOUT_SECONDS = 5.0
# What was last heard is forgotten after this many polls have been missed.
_MISSED_POLLS = 3

log = logging.getLogger("misstep")


class _Branch(msgspec.Struct):
    name: str
    weight: float


class _Item(msgspec.Struct):
    """A tool or a fork."""

    name: str
    state: str = ""
    kind: str = ""
    branches: list[_Branch] = []


class _Page(msgspec.Struct):
    items: list[_Item]


class _Known(msgspec.Struct):
    states: dict[str, str] = {}
    weights: dict[str, dict[str, float]] = {}
    expires: float = 0.0


class Advisor:
    """Polls the server in a background thread. Only `refresh` waits on the network.

    With the server gone, every tool is healthy and no route has a weight. `endpoint` and `api_key`
    default to `MISSTEP_ENDPOINT` and `MISSTEP_API_KEY`.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        api_key: str | None = None,
        interval: float = 15,
        seed: int | None = None,
    ) -> None:
        settings = complete({"endpoint": endpoint, "api_key": api_key})
        address = parse.urlsplit(settings["endpoint"])
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(f"An Advisor needs the server's http(s):// URL, not {settings['endpoint']!r}.")
        if not 0 < interval < math.inf:
            raise ValueError(f"interval must be above 0, not {interval!r}.")
        self._url, self._api_key = settings["endpoint"].rstrip("/"), settings["api_key"]
        proxies = {} if is_loopback(address.hostname) else request.getproxies_environment()
        self._opener = request.build_opener(request.ProxyHandler(proxies))
        self._interval, self._random = interval, Random(seed)
        self._known, self._closed, self._pid = _Known(), False, 0
        self._failing = False
        self._current()

    def state(self, tool: str) -> State:
        """A tool that the server does not know is healthy."""
        state = self._current().states.get(tool)
        return "down" if state == "down" else "degraded" if state == "degraded" else "healthy"

    def choose(self, decision: str, options: Iterable[str], *, explore: float = 0.1) -> str:
        """Picks an option by its chance of being the best, and records the decision.

        A share `explore` of the picks is even over all options. With the server gone, it is always the
        first option.
        """
        names = list(dict.fromkeys(options))
        if not names or not 0 <= explore <= 1:
            raise ValueError("choose needs at least one option, and explore from 0 to 1.")
        current = self._current()
        known, explore = current.weights.get(decision, {}), explore if current.expires else 0
        weights = [known.get(name, 0.0) for name in names]
        if not any(weights):
            weights[0] = 1.0
        odds = [(1 - explore) * weight / sum(weights) + explore / len(names) for weight in weights]
        [choice] = self._random.choices(names, odds)
        scores = {name: round(chance, 3) for name, chance in zip(names, odds, strict=True)}
        decide(
            decision, choice, scores, reason="Drawn by route weights." if known else "No weights are known."
        )
        return choice

    def protect[F: Callable[..., Any]](
        self, backup: Callable[..., Any] | None = None, *, name: str | None = None, probe: float = 0.05
    ) -> Callable[[F], F]:
        """A decorator, to go above `@misstep.tool`. `name` is the tool's, if not the function's.

        While the tool is degraded or down, calls go to `backup`, unless that is as badly off. With no
        backup, they raise `guards.Unavailable` while it is down. A share `probe` still reaches the
        tool, so that its recovery is seen.
        """
        if not 0 <= probe <= 1:
            raise ValueError(f"probe must be from 0 to 1, not {probe!r}.")

        def decorate(primary: F) -> F:
            if backup and is_async(backup) != is_async(primary):
                raise TypeError("A tool and its backup must both be async, or neither.")
            target = functools.partial(self._target, name or primary.__name__, primary, backup, probe)

            def call(*args: Any, **kwargs: Any) -> Any:
                return target()(*args, **kwargs)

            async def call_async(*args: Any, **kwargs: Any) -> Any:
                return await target()(*args, **kwargs)

            return cast(F, functools.wraps(primary)(call_async if is_async(primary) else call))

        return decorate

    def refresh(self) -> bool:
        """Asks the server now, and says whether it answered."""
        try:
            tools, forks = self._fetch("tools"), self._fetch("routes")
        except Exception as error:
            log.log(logging.DEBUG if self._failing else logging.WARNING, "Misstep gives no advice: %s", error)
            self._failing = True
            return False
        self._failing = False
        decisions = (fork for fork in forks if fork.kind == "decision")
        self._known = _Known(
            {tool.name: tool.state for tool in tools},
            {fork.name: {branch.name: branch.weight for branch in fork.branches} for fork in decisions},
            time.monotonic() + _MISSED_POLLS * self._interval,
        )
        return True

    def close(self) -> None:
        """Stops polling, and forgets what is known."""
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _target(
        self, tool: str, primary: Callable[..., Any], backup: Callable[..., Any] | None, probe: float
    ) -> Callable[..., Any]:
        state = self.state(tool)
        if state == "healthy" or self._random.random() < probe:
            return primary
        other = getattr(backup, "__name__", "backup")
        if backup and self.state(other) not in (state, "down"):
            event("advisor.switch", tool=tool, state=state, to=other)
            return backup
        if state == "down" and not backup:
            event("advisor.refuse", tool=tool)
            raise Unavailable(f"{tool} is unavailable: its recent calls failed.", self._interval)
        return primary

    def _current(self) -> _Known:
        # A forked child has no thread of its own yet.
        if self._pid != os.getpid():
            self._pid = os.getpid()
            threading.Thread(target=self._poll, name="misstep-advisor", daemon=True).start()
        known = self._known
        return known if time.monotonic() < known.expires and not self._closed else _Known()

    def _poll(self) -> None:
        while not self._closed:
            self.refresh()
            time.sleep(self._interval)

    def _fetch(self, path: str) -> list[_Item]:
        asking = request.Request(f"{self._url}/api/v1/{path}?limit=1000")
        if self._api_key:
            asking.add_unredirected_header("Authorization", f"Bearer {self._api_key.strip()}")
        with self._opener.open(asking, timeout=_TIMEOUT_SECONDS) as response:
            return msgspec.json.decode(response.read(), type=_Page).items
