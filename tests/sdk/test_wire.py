import json
from pathlib import Path

import jsonschema
import msgspec
import pytest

from misstep import wire
from misstep.model import SCHEMA_VERSION, Step

SCHEMA_FILE = Path(__file__).parents[2] / "docs" / f"trace-schema-{SCHEMA_VERSION}.json"
FUTURE = {
    "region": "eu",
    "steps": [
        {
            "trace_id": "t",
            "step_id": "a",
            "mood": "calm",
            "decision": {"choice": "x", "options": [{"name": "x", "odds": 3}]},
            "trace": {"context": {"locale": "zh"}},
        }
    ],
}


def test_unknown_fields_survive_at_every_level_and_a_second_trip():
    batch, rejected = wire.decode_batch(json.dumps(FUTURE).encode())
    step = batch.steps[0]
    assert not rejected
    assert batch.extra == {"region": "eu"}
    assert step.extra == {"mood": "calm"}
    assert step.decision.options[0].extra == {"odds": 3}
    assert step.trace.context.extra == {"locale": "zh"}
    assert wire.decode_batch(msgspec.json.encode(batch)) == wire.decode_batch(FUTURE) == (batch, [])


def test_a_bad_step_is_named_and_the_rest_is_kept():
    steps = [{"step_id": "a"}, {"step_id": "b", "start_ns": "soon"}, 7, {"step_id": "d", "marks": None}]
    fragment, rejected = wire.decode_fragment({"trace_id": "t", "steps": steps})
    assert [(step.trace_id, step.step_id) for step in fragment.steps] == [("t", "a"), ("t", "d")]
    assert [item.position for item in rejected] == ["steps[1]", "steps[2]"]
    assert "start_ns" in rejected[0].cause


def test_a_lone_surrogate_gets_a_substitute():
    step = wire.decode(rb'{"trace_id":"t","step_id":"a","output":"\ud83d \ud83d\ude00 \\ud83d"}', Step)
    assert step.output == "\ufffd 😀 \\ud83d"


@pytest.mark.parametrize("data", [b"", b"[]", b"{", b'{"steps": 3}', b"[" * 100_000, b'{"sender":"\xff"}'])
def test_a_bad_envelope_is_refused(data):
    with pytest.raises(wire.WireError):
        wire.decode_batch(data)


def test_the_committed_schema_is_current_and_allows_unknown_fields():
    schema = json.loads(SCHEMA_FILE.read_text())
    assert schema == wire.json_schema(), f"Run: python -m misstep.wire > docs/{SCHEMA_FILE.name}"
    jsonschema.validate(FUTURE, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"steps": [{"trace_id": "t"}]}, schema)
