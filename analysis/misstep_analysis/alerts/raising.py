"""Decides what is worth an alert, and says it once."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from misstep_analysis.alerts.outbox import Alert, AlertSettings, Outbox
from misstep_analysis.patterns import Pattern, PatternBook, Transition
from misstep_analysis.patterns.records import LEASE
from misstep_analysis.tool_health import list_tools
from misstep_storage.collection import Collection
from misstep_storage.contract import Store
from misstep_storage.lease import lease

_HEADINGS = {"regressed": "Regressed", "escalating": "Escalating", "new": "New pattern"}
# An import can bring hundreds of patterns at once. The rest share one alert.
_MOST_PATTERNS_AT_ONCE = 10
_MOST_TRANSITIONS = 10_000
_KEY = "state"


class Condition(NamedTuple):
    """The present state of a tool or a check. "healthy" is the state that needs no alert."""

    family: str
    name: str
    state: str
    detail: str


class _Memory(Struct):
    # The last transition read.
    cursor: str | None = None
    # The state last announced of each tool or check that is not healthy.
    announced: dict[str, str] = {}
    # When each kind of alert on each subject may be raised again.
    quiet_until: dict[str, int] = {}


def raise_alerts(
    store: Store, settings: AlertSettings, checks: Sequence[Condition], now_ns: int
) -> list[Alert]:
    """Queues an alert for each change since the last call."""
    tools = [Condition("tool", tool.name, tool.state, tool.reason) for tool in list_tools(store).items]
    memories = Collection(store.documents, "alert_memory", _Memory)
    # The patterns' own lease: an erasure holds it too, so no erased text is written back.
    with lease(store.documents, LEASE):
        before = memories.get(_KEY) or _Memory()
        round_ = _Round(before, settings, now_ns)
        alerts = [*round_.on_patterns(PatternBook(store)), *round_.on_conditions([*tools, *checks])]
        if alerts:
            Outbox(store).add(alerts, round_.cites, settings)
        if round_.memory != before:
            memories.put(_KEY, round_.memory)
    return alerts


class _Round:
    def __init__(self, before: _Memory, settings: AlertSettings, now_ns: int) -> None:
        quiet = {key: until for key, until in before.quiet_until.items() if until > now_ns}
        self.memory = _Memory(before.cursor, dict(before.announced), quiet)
        self.cites: dict[str, list[str]] = {}
        self._settings, self._now_ns = settings, now_ns

    def on_patterns(self, book: PatternBook) -> Iterator[Alert]:
        transitions = book.transitions(_MOST_TRANSITIONS, self.memory.cursor).items
        if not transitions:
            return
        self.memory.cursor = transitions[-1].key
        news = {one.pattern_id: one for one in transitions if _is_news(one)}
        open_ = [
            one for one in book.ranked().items if one.id in news and one.status not in ("resolved", "ignored")
        ]
        # Each regression follows a person's decision, so it cannot flap.
        due = [
            one for one in open_ if news[one.id].after != "escalating" or self._may_speak(f"pattern {one.id}")
        ]
        due.sort(key=lambda pattern: list(_HEADINGS).index(news[pattern.id].after))
        for pattern in due[:_MOST_PATTERNS_AT_ONCE]:
            yield self._on_pattern(pattern, news[pattern.id])
        if rest := due[_MOST_PATTERNS_AT_ONCE:]:
            title = f"{len(rest):,} more patterns are new, regressed or escalating"
            text = f"They hold {sum(pattern.count for pattern in rest):,} failed runs."
            yield self._alert(transitions[-1].at_ns, "pattern.many", "", title, text)

    def on_conditions(self, conditions: Sequence[Condition]) -> Iterator[Alert]:
        """A change within the quiet time is announced when that ends, if it still holds."""
        announced = self.memory.announced
        for family, name, state, detail in conditions:
            key = f"{family} {name}"
            if state != announced.get(key, "healthy") and self._may_speak(f"{key} {state}"):
                announced[key] = state
                if state == "healthy":
                    del announced[key]
                title = f"{family.capitalize()} {name} is {state}{' again' if state == 'healthy' else ''}"
                yield self._alert(self._now_ns, f"{family}.{state}", name, title, detail)

    def _on_pattern(self, pattern: Pattern, change: Transition) -> Alert:
        facts = [f"{pattern.count:,} runs, {pattern.share:.0%} of all failures."]
        if change.after == "regressed" and pattern.resolved_in:
            facts.append(f"It had been resolved in {pattern.resolved_in}.")
        facts += [advice.text for advice in pattern.advice[:1]]
        title = f"{_HEADINGS[change.after]}: {pattern.title}"
        kind, page = f"pattern.{change.after}", f"patterns/{pattern.id}"
        alert = self._alert(change.at_ns, kind, pattern.id, title, " ".join(facts), page)
        advised = [trace_id for advice in pattern.advice[:1] for trace_id in advice.trace_ids]
        self.cites[alert.id] = pattern.example_trace_ids + advised
        return alert

    def _alert(self, at_ns: int, kind: str, subject: str, title: str, text: str, page: str = "") -> Alert:
        digest = hashlib.blake2b(f"{kind} {subject}".encode(), digest_size=4).hexdigest()
        console = self._settings.console_url
        return Alert(
            id=f"{at_ns:020d}-{digest}",
            at_ns=at_ns,
            kind=kind,
            subject=subject,
            title=title,
            text=text,
            url=f"{console.rstrip('/')}/{page}" if console else None,
        )

    def _may_speak(self, key: str) -> bool:
        if key in self.memory.quiet_until:
            return False
        self.memory.quiet_until[key] = self._now_ns + int(self._settings.quiet_seconds * 1e9)
        return True


def _is_news(change: Transition) -> bool:
    again = change.after == "new" and change.before is not None
    return change.after in _HEADINGS and not (change.by_person or again)
