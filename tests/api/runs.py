"""Small runs, in the SDK's wire form, for tests of the whole server."""

import time

import msgspec

from misstep.model import Batch, Error, Step, TraceInfo


def run(trace_id, *, error=None, question="Where is my order?", tool="lookup_order", start_ns=None, **info):
    """An agent that calls one tool, and fails if the tool does. The root comes last, as it really does."""
    start = start_ns or time.time_ns() - 10**9
    ending = (
        {"status": "error", "error": Error("LookupError", error)} if error else {"output": "It ships today."}
    )
    call = Step(trace_id, "call", "root", tool, "tool", "support", tool, input={"q": question}, **ending)
    call.start_ns, call.end_ns = start + 1000, start + 2000
    root = Step(trace_id, "root", None, "support", "agent", "support", input=question, **ending)
    root.start_ns, root.end_ns, root.trace = start, start + 3000, TraceInfo(**info)
    return [call, root]


def post(client, *runs):
    body = msgspec.json.encode(Batch(steps=[step for steps in runs for step in steps]))
    return client.post("/api/v1/steps", content=body, headers={"content-type": "application/json"})


def send(client, *runs):
    reply = post(client, *runs)
    assert reply.status_code == 200, reply.text


def fetch(client, path, **parameters):
    reply = client.get(f"/api/v1/{path}", params=parameters)
    assert reply.status_code == 200, reply.text
    return reply.json()


def call(client, path, **body):
    reply = client.post(f"/api/v1/{path}", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def every_item(client, path, **parameters):
    page = fetch(client, path, limit=1000, **parameters)
    items = page["items"]
    while page["next"]:
        page = fetch(client, path, limit=1000, cursor=page["next"], **parameters)
        items += page["items"]
    return items


def listed(client, path="traces", **parameters):
    return [item["trace_id"] for item in every_item(client, path, **parameters)]
