"""What each guard adds to a call that succeeds, in microseconds of CPU, beside tenacity and pybreaker.

Calls are made inside a run. The best of several rounds is shown, less the cost of the bare function.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import pybreaker
import tenacity

import misstep
from misstep import guards

CALLS, ROUNDS = 2000, 15
GUARDS: dict[str, Callable[[Any], Any]] = {
    "retry": guards.retry,
    "deadline": guards.deadline(30),
    "breaker": guards.breaker,
    "cap": guards.cap(),
    "bulkhead": guards.bulkhead(8),
    "budget": guards.budget(1000),
    "idempotent": guards.idempotent,
    "fallback": guards.fallback(str),
    "optional": guards.optional,
    "best_effort": guards.best_effort,
    "gate": guards.gate(fields=["status"]),
    "tenacity": tenacity.retry(stop=tenacity.stop_after_attempt(3)),
    "pybreaker": pybreaker.CircuitBreaker(),
}
ORDERS = [f"A{number}" for number in range(CALLS)]


def lookup(order_id: str) -> dict[str, str]:
    return {"status": "shipped"}


async def lookup_async(order_id: str) -> dict[str, str]:
    return {"status": "shipped"}


def in_a_block(order_id: str) -> dict[str, str]:
    with guards.deadline(30):
        return {"status": "shipped"}


async def in_a_block_async(order_id: str) -> dict[str, str]:
    async with guards.deadline(30):
        return {"status": "shipped"}


def time_calls(function: Any) -> float:
    began = time.process_time()
    for order_id in ORDERS:
        function(order_id)
    return time.process_time() - began


async def time_awaits(function: Any) -> float:
    began = time.process_time()
    for order_id in ORDERS:
        await function(order_id)
    return time.process_time() - began


def microseconds(function: Any, is_async: bool) -> float:
    @misstep.agent
    def one_round() -> float:
        return asyncio.run(time_awaits(function)) if is_async else time_calls(function)

    return min(one_round() for _ in range(ROUNDS)) / CALLS * 1e6


def main() -> None:
    print(f"{CALLS} calls a round with different arguments, best of {ROUNDS}; goal: under 5 µs")
    print(f"{'':<12}{'sync':>8}{'async':>8}")
    bare, bare_async = microseconds(lookup, False), microseconds(lookup_async, True)
    for name, guard in GUARDS.items():
        line = f"{name:<12}{microseconds(guard(lookup), False) - bare:>8.2f}"
        if name != "pybreaker":
            line += f"{microseconds(guard(lookup_async), True) - bare_async:>8.2f}"
        print(line)
    block, block_async = microseconds(in_a_block, False), microseconds(in_a_block_async, True)
    print(f"{'deadline':<12}{block - bare:>8.2f}{block_async - bare_async:>8.2f}  as a block, made in place")


if __name__ == "__main__":
    main()
