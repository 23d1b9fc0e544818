"""Pairs the tool calls that a model asked for with their spans and their results.

Some producers have no tool spans, or spans with no content. Calls and results are then only in
the messages: a call in one reply, and its result at the end of the next request.
"""

from typing import Any

from msgspec import Struct

from misstep.model import Error, Step

_CALL_ID = "gen_ai.tool.call.id"
# Older calls that are still open are forgotten, which keeps the search short.
_OPEN_CALLS = 128


class _Call(Struct, eq=False):
    id: Any
    name: str
    arguments: Any
    caller: Step
    position: int
    execution: Step | None = None


def pair_tool_calls(steps: list[Step]) -> list[Step]:
    """Completes tool steps in place, and returns all steps with the implied ones among them."""
    paired: list[Step] = []
    open_calls: list[_Call] = []
    for step in steps:
        if step.kind in ("tool", "handoff", "retrieval"):
            if open_calls:
                _claim(step, open_calls)
        elif open_calls and type(step.input) is list:
            paired += _answer(step, open_calls)
        paired.append(step)
        if step.kind == "llm" and type(step.output) is dict and type(step.output.get("tool_calls")) is list:
            open_calls += [
                _Call(call.get("id"), str(call.get("name")), call.get("arguments"), step, position)
                for position, call in enumerate(step.output["tool_calls"], start=1)
                if type(call) is dict
            ]
            del open_calls[:-_OPEN_CALLS]
    return paired


def _claim(step: Step, open_calls: list[_Call]) -> None:
    waiting = [call for call in open_calls if call.execution is None]
    call_id = step.attributes.get(_CALL_ID)
    named = [call for call in waiting if call.name == step.tool]
    if len(named) != 1:
        # The latest reply first, and within it the call that the step resembles most.
        named = [call for call in named if call.caller is named[-1].caller]
        named.sort(key=lambda call: (not call_id or call.id != call_id, call.arguments != step.input))
    if named:
        call = named[0]
        is_that_call = not call_id or call.id in (None, call_id)
        if step.input is None and is_that_call and "skeleton" not in step.marks:
            step.input = call.arguments
        step.depends_on = step.depends_on or [call.caller.step_id]
    elif waiting and not any(call.name == step.tool for call in open_calls):
        # A span under another name than the model used. It still shows that the call was recorded.
        call = next((call for call in waiting if call_id and call.id == call_id), waiting[0])
    else:
        return
    call.execution = step
    if step.output is not None or not named:
        open_calls.remove(call)


def _answer(reader: Step, open_calls: list[_Call]) -> list[Step]:
    """Uses the results that follow the last reply in a step's input."""
    results = []
    for message in reversed(reader.input):
        if type(message) is not dict or message.get("role") == "assistant":
            break
        if message.get("role") == "tool":
            results.append(message)
    implied = []
    for result in reversed(results):
        call = _call_of(result, open_calls)
        if call is None:
            continue
        open_calls.remove(call)
        if call.execution is None:
            implied.append(_imply(call, result, reader))
        elif call.execution.status == "ok":
            call.execution.output = result.get("content")
    return implied


def _call_of(result: dict[str, Any], open_calls: list[_Call]) -> _Call | None:
    if call_id := result.get("tool_call_id"):
        return next((call for call in reversed(open_calls) if call.id == call_id), None)
    return next((call for call in open_calls if call.name == result.get("name")), None)


def _imply(call: _Call, result: dict[str, Any], reader: Step) -> Step:
    caller, content = call.caller, result.get("content")
    failed = result.get("is_error") is True
    return Step(
        caller.trace_id,
        f"{caller.step_id}.call{call.position}",
        caller.parent_step_id,
        call.name,
        "tool",
        caller.agent,
        call.name,
        status="error" if failed else "ok",
        start_ns=min(caller.end_ns, reader.start_ns),
        end_ns=reader.start_ns,
        sequence=caller.sequence,
        input=call.arguments,
        output=content,
        error=Error(message=str(content)) if failed else None,
        depends_on=[caller.step_id],
        marks=["implied"],
    )
