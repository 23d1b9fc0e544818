"""Retries that multiply one fault: at one call, along a pipeline, or down a delegation tree."""

from collections import Counter
from collections.abc import Iterator

from misstep_analysis.diagnosis.detectors.evidence import Evidence
from misstep_analysis.diagnosis.recovery import alike
from misstep_analysis.diagnosis.run import Node, Run, ids
from misstep_storage.summary import Finding

# Successive attempts at one thing, each but the last gone wrong.
Chain = list[Node]

# One retry is ordinary.
_STORM = 3
# Each may span the whole trace, so this keeps a huge one linear.
_MOST_CHAINS = 100


def cascades(evidence: Evidence) -> Iterator[Finding]:
    run = evidence.run
    chains = _chains(run) if run.troubled else []
    chain_of = {attempt: chain for chain in chains for attempt in chain}
    covered = 0
    outermost: list[Chain] = []
    for node in run.walk if chains else ():
        if node.enter >= covered and node in chain_of:
            covered = node.leave
            if node is chain_of[node][0]:
                outermost.append(chain_of[node])
    for chain in outermost[:_MOST_CHAINS]:
        yield from _classify(run, chain, chain_of)
    storms = [chain for chain in outermost if chain[0].failed and chain[0].step.kind != "llm"]
    stages = list({chain[0].label: chain for chain in storms}.values())
    attempts = sorted((node for chain in stages for node in chain), key=lambda node: node.index)
    # One storm beside one ordinary retry is a coincidence.
    spread = len(stages) > 2 or sum(len(chain) >= _STORM for chain in stages) == 2
    if spread and len(attempts) > 2 * len(stages) and stages[-1][0].follows(stages[0][0]):
        names = ", ".join(f"{chain[0].label} {len(chain)} times" for chain in stages[:5])
        message = f"Retries compounded along the pipeline: {names}."
        yield _finding(run, "horizontal_amplification", attempts, len(attempts) / len(stages), message)


def _chains(run: Run) -> list[Chain]:
    """Attempts share a scope: the nearest agent, call or failed step around them."""
    scopes: dict[Node | None, Node | None] = {None: None}
    for node in run.walk:
        bounds = node.step.kind == "agent" or node.is_call or node.failed
        scopes[node] = node if bounds else scopes[node.parent]
    chains: list[Chain] = []
    waiting: dict[tuple[Node | None, str, str], Chain] = {}
    for node in run.nodes:
        key = (scopes[node.parent], node.step.kind, node.label)
        chain = waiting.pop(key, None)
        if chain and node.follows(chain[-1]) and _tries_again(chain[-1], node):
            chain.append(node)
            if len(chain) == 2:
                chains.append(chain)
        else:
            chain = [node]
        if node.trouble:
            waiting[key] = chain
    return chains


def _tries_again(first: Node, second: Node) -> bool:
    """The next item of a batch is no retry."""
    if not first.is_call or first.request == second.request:
        return True
    return (second.turn > first.turn and first.failed) or alike(first, second) >= 0.3


def _classify(run: Run, chain: Chain, chain_of: dict[Node, Chain]) -> Iterator[Finding]:
    head = chain[0]
    inside = [node for attempt in chain for node in run.within(attempt)]
    nested = [node for node in inside if node in chain_of and chain_of[node] is not chain]
    leaves = [node for node in inside if not any(child.trouble for child in node.children)]
    troubled = Counter((node.step.kind, node.label) for node in leaves if node.trouble)
    kind, leaf = max(troubled, key=lambda key: troubled[key], default=(head.step.kind, head.label))
    calls = max(sum((node.step.kind, node.label) == (kind, leaf) for node in leaves), len(chain))
    delegated = any(node.step.kind in ("agent", "handoff") and node.children for node in [head, *nested])
    made = (
        f"{head.label} was tried {len(chain)} times, which made {calls} calls to {leaf} where one would do."
    )
    if delegated and (nested or len(chain) >= _STORM or len(inside) > 2 * len(chain)):
        yield _finding(
            run, "recursive_amplification", chain, calls, f"A delegation was retried whole: {made}"
        )
    elif nested or (len(chain) >= _STORM and _redoes_earlier_stages(run, chain)):
        yield _finding(run, "horizontal_amplification", chain, calls, f"Retries compounded: {made}")
    elif len(chain) >= _STORM:
        if head.is_call and len({node.request for node in chain}) > 1:
            message = f"{head.label} was tried {len(chain)} times, with small changes to its arguments."
            yield _finding(run, "shadow_retry", chain, len(chain), message)
        elif head.failed:
            message = f"{leaf} was tried {len(chain)} times."
            yield _finding(run, "vertical_amplification", chain, len(chain), message)


def _redoes_earlier_stages(run: Run, chain: Chain) -> bool:
    """Whether sound calls were made again for each attempt."""
    between = run.nodes[chain[0].index : chain[-1].index + chain[-1].leave - chain[-1].enter]
    redone = Counter((node.label, node.request) for node in between if node.is_call and not node.trouble)
    return max(redone.values(), default=0) >= len(chain) - 1


def _finding(run: Run, kind: str, attempts: Chain, multiplier: float, message: str) -> Finding:
    """All that ran from the first attempt until the last began was wasted."""
    first, last = attempts[0], attempts[-1]
    between = run.nodes[first.index : last.index]
    spent = [node for node in between if node.step.agent == first.step.agent]
    spent += [node for attempt in attempts[:-1] for node in run.within(attempt)]
    waste = run.charge(spent, (last.step.start_ns - first.step.start_ns) / 1e9)
    return Finding(
        kind=kind, step_ids=ids(attempts), message=message, multiplier=round(multiplier, 2), waste=waste
    )
