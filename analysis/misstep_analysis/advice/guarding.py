"""Names the guard that would have stopped a pattern, with code to start from."""

import builtins
import keyword
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from misstep_analysis.advice.case import Case
from misstep_analysis.diagnosis import tool_names
from misstep_analysis.faults import EXTERNAL, TRANSIENT
from misstep_analysis.grouping.points import fault_of
from misstep_analysis.patterns.model import Advice
from misstep_storage.summary import Summary

# The share of a pattern's failures that must show a finding for it to be the pattern's own.
_TYPICAL = 0.3
_MOST = 2
_BREAKER = "breaker(failures=5)"
_RETRY = "retry({on}attempts=3, wait=1)"
_CAP = "cap(3, as_text=True)"

# For each finding, most costly first: what to do, and the decorators from the outside in.
_REMEDIES = {
    "recursive_amplification": (
        "Delegations were retried whole, making up to {times} calls where one would do. Use guards.retry at "
        "every level, so that only the lowest retries, and guards.idempotent to reuse finished work.",
        ["idempotent", _BREAKER, _RETRY],
    ),
    "horizontal_amplification": (
        "Retries compounded along the pipeline, up to {times} times. With guards.retry at every stage only "
        "the lowest retries, and guards.breaker refuses the stage while it is down.",
        [_BREAKER, _RETRY],
    ),
    "shadow_retry": (
        "The model tried {name} up to {times} times with changed arguments. guards.cap tells it to stop, "
        "and guards.trim_failures keeps those tries out of its context.",
        [_CAP],
    ),
    "vertical_amplification": (
        "{name} was tried up to {times} times in a run. Retry it with guards.retry, which pauses and costs "
        "no tokens, and let guards.breaker refuse it while it is down.",
        [_BREAKER, _RETRY],
    ),
    "zombie": (
        "Work went on after its caller had given up. guards.deadline cancels it, or refuses its next step.",
        ["deadline({seconds})"],
    ),
    "stall": (
        "{name} held up the run. guards.deadline bounds the wait; in sync code, also give the client "
        "guards.remaining() as its timeout.",
        ["deadline({seconds})"],
    ),
    "loop": (
        "The run went round in circles. guards.budget stops it once it has spent more than a run should.",
        ["budget({tokens})"],
    ),
    "partial_output": (
        "{name} passed on a broken result as a good one. guards.gate refuses one that is empty or cut off; "
        "give it the `fields` that must be filled.",
        ["retry(on=guards.Degraded, attempts=2)", "gate()"],
    ),
    "silent_degradation": (
        "The run went on as if {name} had worked. guards.gate refuses an empty result, and "
        "guards.best_effort flags the answer as incomplete.",
        ["best_effort", "gate()"],
    ),
    "inconsistent_state": (
        "The run stopped between writes. Mark each write guards.idempotent, and run the task in "
        "`with guards.workflow(task_id)`, so that a second try finishes it without repeating any.",
        ["idempotent"],
    ),
    "transient": (
        "{name} fails in a way that often passes. guards.retry tries again and obeys Retry-After, and "
        "guards.breaker stops calling it in an outage.",
        [_BREAKER, _RETRY],
    ),
}
# Where trying again cannot help, all that a guard can do is to stop it.
_FUTILE = (
    "{name} was tried up to {times} times, though a retry cannot cure this error. guards.cap stops that.",
    [_CAP],
)
_ON_THE_AGENT = ("recursive_amplification", "zombie", "loop")


def advise(case: Case) -> Iterator[Advice]:
    signature, fault = case.signature, fault_of(case.signature)
    showing = _showing(case, fault)
    given: list[list[str]] = []
    for kind, (text, decorators) in _REMEDIES.items():
        shown = showing.get(kind, [])
        if kind == "vertical_amplification" and fault not in TRANSIENT:
            text, decorators = _FUTILE
        covered = any(decorators[-1] == earlier[-1] for earlier in given)
        if len(shown) < max(_TYPICAL * len(case.failures), 1) or covered or len(given) == _MOST:
            continue
        given.append(decorators)
        callee = None if kind in _ON_THE_AGENT else signature.tool or signature.step
        name = callee or signature.agent or "the step"
        times = max((f.multiplier or 0 for one in shown for f in one.findings if f.kind == kind), default=0)
        code = _snippet(name, [decorator.format(**_options(case)) for decorator in decorators])
        if _RETRY in decorators and fault != "rate_limit" and tool_names.writes(signature.tool or ""):
            text += " A write that failed this way may have gone through, so send an idempotency key with it."
        yield Advice(
            kind="guard",
            text=f"{text.format(name=name, times=f'{times:g}')}\n\n```python\n{code}```",
            trace_ids=[one.trace_id for one in shown[:3]],
        )


def _showing(case: Case, fault: str | None) -> dict[str, Sequence[Summary]]:
    """The failures that show each kind of trouble."""
    found: dict[str, list[Summary]] = defaultdict(list)
    for failure in case.failures:
        for kind in {finding.kind for finding in failure.findings}:
            found[kind].append(failure)
    # A gate has nothing to add where the step raised, or was refused from outside.
    if case.signature.error_type or fault in EXTERNAL:
        found.pop("silent_degradation", None)
    return {
        **found,
        case.signature.kind: case.failures,
        "transient": case.failures if fault in TRANSIENT else [],
    }


def _options(case: Case) -> dict[str, object]:
    """Limits are twice the most that a comparable success took. An error is named if it needs no import."""
    error = getattr(builtins, case.signature.error_type or "", None)
    is_builtin = isinstance(error, type) and issubclass(error, Exception)
    seconds = max(((one.end_ns - one.start_ns) / 1e9 for one in case.successes), default=0)
    tokens = max((one.input_tokens + one.output_tokens for one in case.successes), default=0)
    return {
        "on": f"on={case.signature.error_type}, " if is_builtin else "",
        "seconds": math.ceil(2 * seconds) or 30,
        "tokens": 1000 * math.ceil(2 * tokens / 1000) or 50_000,
    }


def _snippet(name: str, decorators: list[str]) -> str:
    """The name comes from a trace, so only its letters and digits reach the code."""
    function = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    if not function.isidentifier() or keyword.iskeyword(function) or function == "guards":
        function = "step"
    lines = [f"@guards.{decorator}\n" for decorator in decorators]
    return f"from misstep import guards\n\n{''.join(lines)}def {function}(*args, **kwargs): ...\n"
