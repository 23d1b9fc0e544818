"""What a run spent on models."""

from msgspec import Struct

from misstep.model import Trace


class Totals(Struct):
    """`llm_calls` counts the requests that a model answered."""

    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0


def totals(resolved: Trace) -> Totals:
    """Sums a trace that has been through `resolve`."""
    total = Totals()
    for step in resolved.steps:
        if step.kind == "llm" and (step.status == "ok" or step.usage):
            total.llm_calls += 1
        if usage := step.usage:
            total.input_tokens += usage.input_tokens
            total.output_tokens += usage.output_tokens
            total.cost_usd += usage.cost_usd or 0.0
    return total
