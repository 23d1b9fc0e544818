"""Builds small traces. Steps are listed in order, and take a second each unless told otherwise."""

from misstep.assembly import assemble
from misstep.model import Error, Fragment, Step, TraceInfo, Usage
from misstep_analysis.diagnosis import diagnose

SECOND = 10**9
START = 1_790_000_000 * SECOND


def step(kind, name, *children, error=None, seconds=1, overrun=0, **fields):
    """The step's id is its name, with a count from the second of that name on."""
    if error is not None:
        fields |= {"status": "error", "error": error if isinstance(error, Error) else Error(message=error)}
    return kind, name, children, seconds, overrun, fields


def agent(name, *children, **fields):
    return step("agent", name, *children, agent=name, **fields)


def tool(name, arguments=None, output="ok", **fields):
    return step(
        "tool", name, tool=name, input=arguments, output=None if "error" in fields else output, **fields
    )


def llm(output=None, tokens=100, **fields):
    return step("llm", "chat", output=output, usage=Usage(input_tokens=tokens), **fields)


def fragment(root, trace_id="t", at=START, **info):
    steps, seen = [], {}

    def lay(spec, parent, start):
        kind, name, children, seconds, overrun, fields = spec
        seen[name] = seen.get(name, 0) + 1
        step_id = name if seen[name] == 1 else f"{name}{seen[name]}"
        laid = Step(trace_id, step_id, parent_step_id=parent, name=name, kind=kind, start_ns=start, **fields)
        laid.sequence = len(steps)
        steps.append(laid)
        end = start if children else start + int(seconds * SECOND)
        for child in children:
            end = lay(child, step_id, end)
        laid.end_ns = end + overrun * SECOND
        return end

    lay(root, None, at)
    steps[0].trace = TraceInfo(**info)
    return Fragment(trace_id, steps)


def diagnosed(*children, info=None, **fields):
    """The summary of a run of the agent `desk`."""
    return diagnose(assemble("t", [fragment(agent("desk", *children, **fields), **(info or {}))]))


def kinds(summary):
    return {finding.kind for finding in summary.findings}


def finding(summary, kind):
    [found] = [finding for finding in summary.findings if finding.kind == kind]
    return found


def failure(trace_id, name="lookup", message="boom", caller="desk", **info):
    return fragment(agent(caller, tool(name, error=message), llm("Sorry, I couldn't.")), trace_id, **info)


def success(trace_id, name="lookup", **info):
    return fragment(agent("desk", tool(name), llm("Done.")), trace_id, **info)
