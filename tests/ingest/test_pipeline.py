"""Validation, redaction, prices and dead letters."""

import gzip
import json

import msgspec
import pytest

from misstep.model import Batch, Fragment, Step, TraceInfo, Usage
from misstep_api.wiring import open_services
from misstep_storage.contract import BadRequest
from tests.ingest.spans import TRACE, agent, chat, fetch, send, span, tool

EMAIL = "ann@example.com"


def post(client, *steps, **fields):
    steps = [{"trace_id": "t", **step} for step in steps]
    return client.post("/api/v1/steps", json={"steps": steps, **fields})


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def letters(client):
    return client.get("/api/v1/dead-letters").json()["items"]


def test_a_gzipped_batch_keeps_its_unknown_fields(client):
    body = gzip.compress(json.dumps({"steps": [{"trace_id": "t", "step_id": "1", "mood": "calm"}]}).encode())
    reply = client.post("/api/v1/steps", content=body, headers={"content-encoding": "gzip"})
    assert reply.json() == {"accepted": 1, "rejected": []}
    assert fetch(client, "t")["steps"][0]["extra"] == {"mood": "calm"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"step_id": 5}, "step_id"),
        ({"step_id": ""}, "step_id"),
        ({"step_id": "2", "trace_id": "a/b"}, "trace_id"),
        ({"step_id": "2", "trace_id": "单" * 86}, "256 bytes"),
        ({"step_id": "2", "start_ns": 2**63}, "start_ns"),
        ({"step_id": "2", "usage": {"input_tokens": 10**30}}, "token counts"),
        ({"step_id": "2", "input": nested(150)}, "MISSTEP_MAX_DEPTH"),
        ({"step_id": "2", "trace": {"sample_weight": -1}}, "sample_weight"),
    ],
)
def test_a_bad_step_does_not_sink_its_batch(client, bad, cause):
    receipt = post(client, {"step_id": "1"}, bad).json()
    [letter] = letters(client)
    assert receipt["accepted"] == fetch(client, "t")["step_count"] == 1
    assert cause in receipt["rejected"][0]
    assert cause in letter["cause"]


def test_an_undecodable_batch_is_refused_and_listed_without_its_content(client):
    for body in (f'{{"steps": [{EMAIL}', '{"resourceSpans": []}'):
        assert client.post("/api/v1/steps", content=body).status_code == 400
    assert [letter["content"] for letter in letters(client)] == [None, None]


def test_nothing_personal_reaches_the_disk(client, data_dir):
    said = {
        "gen_ai.tool.call.arguments": {"to": EMAIL},
        EMAIL: 1,
        "user.id": EMAIL,
        "db.password": "hunter2!x",
    }
    send(client, agent(1), tool(2, 1, EMAIL, said, error=f"{EMAIL} bounced"), resource={"owner": EMAIL})
    send(client, span(3, 1, attributes=said, spanId="bad"), span(0, 1, attributes=said))
    post(
        client,
        {"step_id": 1, "input": EMAIL},
        updates=[{"trace_id": TRACE, "at_ns": 1, "trace": {"feedback": {"comment": EMAIL}}}],
    )
    served = json.dumps([fetch(client), letters(client)])
    assert len(letters(client)) == 3
    assert EMAIL not in served
    assert "hunter2" not in served
    assert not any(EMAIL.encode() in file.read_bytes() for file in data_dir.iterdir())


def test_a_second_pass_changes_nothing(services):
    class Recorder(list):
        write = list.extend

    first, second = Recorder(), Recorder()
    facts = TraceInfo(user_id=EMAIL, session_id="session-1")
    step = Step(
        "t", "1", model="gpt-4o", input=f"{EMAIL}\0", output="word " * 10**6, usage=Usage(9, 1), trace=facts
    )
    services.pipeline_into(first).accept([Fragment("t", [step])])
    services.pipeline_into(second).accept_request(msgspec.json.encode(Batch(steps=first[0].steps)), "batch")
    assert first == second
    [stored] = first[0].steps
    assert (stored.marks, stored.trace.session_id) == (["cut"], "session-1")
    assert "cut from 5000000 characters" in stored.output
    assert stored.trace.user_id not in (EMAIL, None)


def test_prices():
    def cost(model, usage):
        services.pipeline.accept([Fragment(model, [Step("t", "1", model=model, usage=usage)])])
        return usage.cost_usd

    with open_services(
        prices=json.dumps({"house-*": {"input": 2, "output": 10, "cache_read": 1}})
    ) as services:
        assert cost("house-7b", Usage(10**6, 10**5, 5 * 10**5, cost_usd=99)) == pytest.approx(2.5)
        assert cost("openai/gpt-4o", Usage(1000, 10)) == cost("gpt-4o", Usage(1000, 10)) > 0
        assert cost("gpt-4o", Usage(1000, 10, cost_usd=0.5)) == 0.5
        assert cost("nobody-knows", Usage(1000, 10)) is None


@pytest.mark.parametrize("model", ["gpt-4o-mini", "claude-sonnet-4-5", "gemini-2.5-pro"])
@pytest.mark.parametrize("tokens", [1000, 200_000, 200_001])
def test_prices_agree_with_the_library(services, model, tokens):
    import genai_prices

    usage = Usage(tokens, 70, 400)
    services.pipeline.accept([Fragment("t", [Step("t", "1", model=model, usage=usage)])])
    listed = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=tokens, output_tokens=70, cache_read_tokens=400), model
    )
    assert usage.cost_usd == pytest.approx(float(listed.total_price))


def test_drop_totals_count_once_however_they_are_resent(client):
    for sender, count in (("a", 2), ("a", 5), ("a", 5), ("a", 2), ("b", 1)):
        post(client, sender=sender, drops={"queue_full": count}).raise_for_status()
    assert client.get("/api/v1/ingestion").json() == {"dead_letters": 0, "sender_drops": {"queue_full": 6}}


def test_a_letter_is_replayed_once_its_cause_is_gone(client, run_misstep, monkeypatch):
    post(client, {"step_id": "1", "input": nested(150)})
    [letter] = run_misstep("dead-letters", "list", "--json").json()["items"]
    assert letter["trace_ids"] == ["t"]
    assert run_misstep("dead-letters", "replay").returncode == 1
    monkeypatch.setenv("MISSTEP_MAX_DEPTH", "200")
    assert run_misstep("dead-letters", "replay", "--json").json()[letter["id"]]["accepted"] == 1
    assert (fetch(client, "t")["steps"][0]["input"], letters(client)) == (nested(150), [])


def test_a_letter_is_replayed_with_corrected_content(client):
    send(client, chat(1, None, spanId="oops"))
    [letter] = letters(client)
    corrected = json.loads(letter["content"].replace("oops", "1" * 16))
    receipt = client.post(f"/api/v1/dead-letters/{letter['id']}/replay", json={"content": corrected}).json()
    assert (receipt["accepted"], fetch(client)["input_tokens"]) == (1, 10)
    assert client.delete(f"/api/v1/dead-letters/{letter['id']}").status_code == 404


def test_a_newer_schema_is_kept_for_after_an_upgrade(client):
    assert "upgrade" in post(client, {"step_id": "1"}, schema_version=99).json()["rejected"][0]
    assert json.loads(letters(client)[0]["content"])["steps"] == [{"trace_id": "t", "step_id": "1"}]


def test_letters_are_capped_and_go_with_their_trace():
    with open_services(max_dead_letters=3) as services:
        pipeline = services.pipeline
        with pytest.raises(BadRequest):
            pipeline.accept_request(b"nonsense", "batch")
        for number in range(6):
            pipeline.accept([Fragment("", [Step(f"t{number}", "")])])
        assert pipeline.dead_letters.count() == 3
        services.store.erase(["t5"])
        assert pipeline.dead_letters.count() == 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"usage": {"cost_usd": 1.7e308}}, "cost_usd"),
        ({"trace": {"business_value": -1.7e308}}, "business_value"),
        ({"trace": {"feedback": {"score": 5}}}, "feedback score"),
        ({"trace": {"sample_weight": -1}}, "sample_weight"),
    ],
)
def test_an_absurd_number_is_refused_before_it_can_spoil_the_totals(client, fields, cause):
    steps = [{"trace_id": "t", "step_id": "good"}, {"trace_id": "t", "step_id": "bad", **fields}]
    receipt = client.post("/api/v1/steps", json={"steps": steps}).json()
    assert receipt["accepted"] == 1
    assert cause in receipt["rejected"][0]


def test_a_huge_name_is_cut_and_stays_distinct(client):
    first, second = ("planner " * 50_000 + ending for ending in "ab")
    root = {"step_id": "0", "kind": "agent", "agent": first, "trace": {"project": first}}
    inheriting = [{"step_id": str(number), "parent_step_id": "0"} for number in range(1, 50)]
    post(client, root, {"step_id": "x", "parent_step_id": "0", "agent": second}, *inheriting)
    reply = client.get("/api/v1/traces/t")
    assert len(reply.content) < 200_000
    assert [name[:16] for name in reply.json()["agents"]] == ["planner planner "] * 2
