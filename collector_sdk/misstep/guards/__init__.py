"""Guards that keep one fault from becoming a cascade. They need no `init`, and record what they do."""

from misstep.guards.breakers import breaker, cap, hold_open
from misstep.guards.budgets import budget, spend
from misstep.guards.bulkheads import bulkhead
from misstep.guards.clock import simulated_clock
from misstep.guards.deadlines import deadline, headers, remaining
from misstep.guards.errors import BudgetExceeded, DeadlineExceeded, Degraded, Stopped, Unavailable
from misstep.guards.fallbacks import Partial, best_effort, fallback, optional, progress
from misstep.guards.frames import detached
from misstep.guards.gates import gate
from misstep.guards.history import trim_failures
from misstep.guards.idempotency import idempotent
from misstep.guards.retries import retry
from misstep.guards.workflows import workflow
from misstep.live import check_limits as check

__all__ = [
    "BudgetExceeded",
    "DeadlineExceeded",
    "Degraded",
    "Partial",
    "Stopped",
    "Unavailable",
    "best_effort",
    "breaker",
    "budget",
    "bulkhead",
    "cap",
    "check",
    "deadline",
    "detached",
    "fallback",
    "gate",
    "headers",
    "hold_open",
    "idempotent",
    "optional",
    "progress",
    "remaining",
    "retry",
    "simulated_clock",
    "spend",
    "trim_failures",
    "workflow",
]
