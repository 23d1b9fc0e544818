"""Plain OTLP in; tool health and knowledge gaps out, as soon as analyze returns."""

from random import Random

from tests.api.runs import call, fetch
from tests.loop.traffic import LONG_AGO, SECOND


def span(trace, number, name, start_ns, ms, attributes):
    return {
        "traceId": f"{trace + 1:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == 1 else f"{1:016x}",
        "name": name,
        "startTimeUnixNano": str(start_ns),
        "endTimeUnixNano": str(start_ns + int(ms * 1e6)),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }


def spans_of(trace, ms, question, found, answer):
    start_ns, kind = LONG_AGO + trace * SECOND, "openinference.span.kind"
    yield span(
        trace, 1, "desk", start_ns, ms + 2, {kind: "AGENT", "input.value": question, "output.value": answer}
    )
    search = {kind: "TOOL", "tool.name": "search_kb", "input.value": question, "output.value": found}
    yield span(trace, 2, "search_kb", start_ns + 1000, ms, search)


def test_a_creeping_tool_and_a_gap_are_listed(client):
    random, spans = Random(0), []
    for trace in range(400):
        ms = 100 * random.lognormvariate(0, 0.4) * (1 + max(trace - 300, 0) / 50)
        answered = ("Can I return it?", "Within 30 days.", "Yes, within 30 days.")
        unanswered = ("Do you offer gift wrapping?", "[]", "Sorry, I could not find that.")
        spans += spans_of(trace, ms, *(answered if trace % 20 else unanswered))
    assert client.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).is_success
    call(client, "analyze")
    [tool], [gap] = fetch(client, "tools")["items"], fetch(client, "knowledge-gaps")["items"]
    assert (tool["name"], tool["state"], tool["errors"]) == ("search_kb", "degraded", 0)
    assert (gap["title"], gap["count"]) == ("Do you offer gift wrapping?", 20)
