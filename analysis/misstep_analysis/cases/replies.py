"""Chooses the recorded reply for each of an agent's tool calls."""

import re
import threading
from collections import Counter

from misstep_analysis.cases.model import Call, Case, Reply, Spare
from misstep_analysis.content import canonical, text_of


class NotRecorded(Exception):
    """The agent called a tool for which the case has no reply."""


class Recording:
    """The replies of one case, for one run. Safe to share between the run's threads."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._served: Counter[tuple[str, bytes]] = Counter()
        self._lock = threading.Lock()
        self.unrecorded: list[str] = []

    def reply_to(self, call: Call) -> Reply:
        """The same call gets its recorded replies in order, and then the last again.

        Another call gets a spare that accepts it, or else what the tool gave to the most similar call.
        """
        recorded = [reply for reply in self._case.replies if reply.tool == call.tool]
        request = canonical(call.arguments)
        if same := [reply for reply in recorded if canonical(reply.arguments) == request]:
            with self._lock:
                turn = self._served[call.tool, request]
                self._served[call.tool, request] += 1
            return same[min(turn, len(same) - 1)]
        similar = max(reversed(recorded), key=lambda reply: _agreement(reply, call), default=None)
        at_fault = self._case.fault and self._case.fault.tool == call.tool
        spares = (spare for spare in self._case.spares if spare.tool == call.tool and _accepts(spare, call))
        reply = (next(spares, None) or similar) if at_fault else (similar or next(spares, None))
        if reply is None:
            self.unrecorded.append(call.tool)
            raise NotRecorded(f"the case has no reply for {call.tool}")
        return reply


def _agreement(reply: Reply, call: Call) -> int:
    return sum(reply.arguments.get(name) == value for name, value in call.arguments.items())


def _accepts(spare: Spare, call: Call) -> bool:
    return all(re.fullmatch(form, text_of(call.arguments.get(name))) for name, form in spare.accepts.items())
