"""Token and cost budgets for a block and all that it delegates."""

from math import inf
from threading import Lock

from misstep.guards.errors import BudgetExceeded, require
from misstep.guards.frames import Limit, note
from misstep.guards.guard import BlockGuard
from misstep.live import guard_scope, usage_hooks

_lock = Lock()


class Account(Limit):
    """What one block or call has spent so far."""

    tokens = 0
    cost_usd = 0.0

    def __init__(self, most_tokens: float, most_cost: float) -> None:
        self._most_tokens, self._most_cost = most_tokens, most_cost

    def charge(self, tokens: int, cost_usd: float) -> None:
        with _lock:
            self.tokens += tokens
            self.cost_usd += cost_usd
        self.tripped = self.open and self._is_spent()

    def enforce(self) -> None:
        if self._is_spent():
            note("budget_exceeded", tokens=self.tokens, cost_usd=self.cost_usd)
            limit = (
                f"{self._most_tokens} tokens" if self.tokens >= self._most_tokens else f"${self._most_cost}"
            )
            raise BudgetExceeded(f"The budget of {limit} is spent.")

    def _is_spent(self) -> bool:
        return self.tokens >= self._most_tokens or self.cost_usd >= self._most_cost


class Budget(BlockGuard[Account]):
    def __init__(self, tokens: float, cost_usd: float) -> None:
        super().__init__()
        require("tokens", tokens, 0)
        require("cost_usd", cost_usd, 0)
        self._tokens, self._cost_usd = tokens, cost_usd

    def _frame(self, name: str | None) -> Account:
        return Account(self._tokens, self._cost_usd)


def budget(tokens: int | None = None, *, cost_usd: float | None = None) -> Budget:
    """Gives a block or each call an allowance. Once it is spent, the next step raises `BudgetExceeded`."""
    if tokens is None and cost_usd is None:
        raise TypeError("A budget needs tokens or cost_usd.")
    return Budget(inf if tokens is None else tokens, inf if cost_usd is None else cost_usd)


def spend(tokens: int = 0, cost_usd: float = 0.0) -> None:
    """Charges every budget around the caller. Usage recorded on a step is charged without this."""
    frame = guard_scope.get()
    for limit in frame.limits if frame else ():
        if isinstance(limit, Account) and limit.open:
            limit.charge(tokens, cost_usd)


usage_hooks.append(lambda _, used: spend(used.input_tokens + used.output_tokens, used.cost_usd or 0.0))
