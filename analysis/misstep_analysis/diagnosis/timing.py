"""Finds where a run's time went."""

from misstep_analysis.diagnosis.run import Node

STALL_SECONDS = 30
# A child may end a little after its parent because of clocks and exporters.
_GRACE_NS = 250 * 10**6


def outlives_caller(node: Node) -> bool:
    """Whether it went on well after its caller had ended."""
    parent = node.parent
    if parent is None or not parent.step.end_ns:
        return False
    overrun = node.step.end_ns - parent.step.end_ns
    abandoned = parent.step.status in ("error", "cancelled")
    span = parent.step.end_ns - parent.step.start_ns
    return overrun > (min(_GRACE_NS, max(span // 5, 10**7)) if abandoned else max(4 * _GRACE_NS, span // 10))


def holdup(node: Node) -> Node:
    """The innermost step that kept `node` waiting, or `node` if no single one did."""
    while node.children:
        late = [child for child in node.children if outlives_caller(child)]
        slowest = max(late or node.children, key=lambda child: child.seconds)
        cut_off = slowest.step.status == "cancelled" and slowest.seconds > 0.25 * node.seconds
        if not (late or cut_off or slowest.seconds > 0.6 * node.seconds > 0):
            break
        if node.is_call and slowest.step.kind == "step":
            break
        node = slowest
    return node
