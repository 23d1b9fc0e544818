"""A system is a set of scenarios, each with how often it happens and what is true of it."""

import contextlib
import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from benchmarks.simulated.tape import Raised, Tape, encoded

_START_NS = 1_790_000_000 * 10**9
_SPAN_NS = 6 * 86_400 * 10**9
_RARE_RUNS = 3


@dataclass
class Scenario:
    """A weight of 0 is a rare fault, which happens exactly three times."""

    play: Callable[[Tape], None]
    weight: float
    fault: str | None
    # Findings that each such run must have.
    findings: tuple[str, ...]
    # It can be told from its spans alone, and is sometimes sent with content capture off.
    without_content: bool


@dataclass
class Truth:
    trace_id: str
    scenario: Scenario
    origin: str | None


@dataclass
class System:
    """`cause` is (fault, attribute, value): that fault strikes mostly runs that have the value."""

    dialect: str
    # Wraps a scenario in the system's own outer spans.
    frame: Callable[[Tape, Callable[[Tape], None]], None]
    cause: tuple[str, str, str]
    scenarios: list[Scenario] = field(default_factory=list)

    def healthy(self, weight, *findings, without_content=False):
        return self.fault(None, weight, *findings, without_content=without_content)

    def fault(self, name, weight, *findings, without_content=False):
        def register(play):
            self.scenarios.append(Scenario(play, weight, name, findings, without_content))
            return play

        return register

    def runs(self, count: int, seed: int) -> Iterator[tuple[bytes, Truth]]:
        """Each run as an OTLP/JSON request, with its truth."""
        rng = random.Random(seed)
        plan = [one for one in self.scenarios if not one.weight] * _RARE_RUNS
        plan += rng.choices(self.scenarios, [one.weight for one in self.scenarios], k=count - len(plan))
        rng.shuffle(plan)
        for place, scenario in enumerate(plan):
            tape = Tape(rng, self.dialect, _START_NS + place * _SPAN_NS // count)
            tape.capture_content = not (scenario.without_content and rng.random() < 0.2)
            facts = self._facts(rng, scenario, late=place > count // 2)
            resource = {"service.name": "simulated", "service.version": facts.pop("release")}
            tape.root_attributes = {
                key.replace("_version", ".version"): value for key, value in facts.items()
            }
            with contextlib.suppress(Raised):
                self.frame(tape, scenario.play)
            batch = {"resource": {"attributes": encoded(resource)}, "scopeSpans": [{"spans": tape.spans}]}
            yield json.dumps({"resourceSpans": [batch]}).encode(), Truth(tape.trace_id, scenario, tape.origin)

    def _facts(self, rng, scenario, late):
        facts = {
            "release": "1.1.0" if late else "1.0.0",
            "prompt_version": rng.choice(["p1", "p2", "p3"]),
            "customer.tier": rng.choice(["free", "pro", "enterprise"]),
            "app.region": rng.choice(["eu", "us", "apac", "latam"]),
            "app.channel": rng.choice(["web", "mobile"]),
            "user.id": f"u{rng.randint(1, 400)}",
            "session.id": f"s{rng.getrandbits(40):x}",
        }
        fault, attribute, value = self.cause
        if scenario.fault == fault and rng.random() < 0.85:
            facts[attribute] = value
        # A decoy: it follows the region closely and causes nothing itself.
        facts["app.datacenter"] = f"dc-{facts['app.region']}" if rng.random() < 0.8 else "dc-shared"
        return facts
