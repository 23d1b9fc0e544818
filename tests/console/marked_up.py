"""Runs with markup in every field that a sender controls."""

import time

from misstep.model import Context, Decision, Error, Event, Feedback, Option, Step, TraceInfo, Usage
from tests.api.runs import call, fetch, post, send

# No slash, so that it can be part of an id.
MARKUP = "\"'><img class=planted src=x onerror=document.title='ran'><svg class=planted>{{7*7}}#?&"


def marked_run(number, failed):
    trace_id, start = f"{MARKUP}{number}", time.time_ns() - number * 3600 * 10**9
    text = f"</textarea></title></pre><script>document.title='ran'</script>{MARKUP}"
    facts = dict.fromkeys(("project", "user_id", "session_id", "commit", "prompt_version"), text)
    info = TraceInfo(
        **facts,
        release=f"{MARKUP}{number % 2}",
        context=Context(text, text, text, [text], [{"role": text, "content": text}]),
        feedback=Feedback(comment=text),
        attributes={text: text},
    )
    message = {
        "role": text,
        "name": text,
        "content": text,
        "tool_calls": [{"name": text, "arguments": {text: text}}],
    }
    common = {"name": text, "agent": text, "reasoning": text, "attributes": {text: text}, "marks": [text]}
    error = (
        {"status": "error", "error": Error(text, text, 500, text)} if failed else {"output": {text: [text]}}
    )
    root = Step(trace_id, MARKUP, kind="agent", input=text, trace=info, **common, **error)
    children = [
        {"kind": "llm", "model": text, "input": [message] * 5, "output": message, "usage": Usage(1, 1)},
        {
            "kind": text,
            "decision": Decision(f"{text}{failed}", [Option(text, 0.5)], text),
            "finish_reason": text,
        },
        {
            "kind": "retrieval",
            "tool": f"search{text}",
            "input": {"query": text},
            "output": [] if number == 2 else [text],
        },
        {
            "kind": "tool",
            "tool": text,
            "input": {text: text},
            "purpose": text,
            "interpretation": text,
            **error,
        },
    ]
    if number == 2:
        root.output, children = "Sorry, I could not find anything on that.", children[:3]
    steps = [
        Step(trace_id, f"{MARKUP}{n}", MARKUP, events=[Event(text, 0, {text: text})], **common, **fields)
        for n, fields in enumerate(children)
    ]
    for offset, step in enumerate([root, *steps]):
        step.start_ns, step.end_ns = start + offset * 1000, start + (offset * 1000 + 500 if offset else 9000)
        step.depends_on = [f"{MARKUP}0"] if offset > 1 else []
    return [root, *steps]


def plant(client):
    """Gives the id of a failed trace and of its pattern."""
    send(client, *(marked_run(number, failed=number % 3 == 0) for number in range(1, 31)))
    post(client, [Step(MARKUP, "", output=MARKUP)])
    client.post("/api/v1/steps", json={"sender": MARKUP, "drops": {MARKUP: 1}})
    call(client, "analyze")
    pattern = fetch(client, "patterns")["items"][0]
    return pattern["example_trace_ids"][0], pattern["id"]
