import base64
import dataclasses
import datetime
import enum
import hashlib

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import misstep
from misstep import faults
from misstep.redaction import Redactor
from misstep.snapshot import VALUE_LIMIT
from misstep.testing import capture


@misstep.tool
def echo(value):
    return value


def stored(value, **options):
    with capture(**options) as captured:
        assert echo(value) is value
    return captured.step("echo").output


class Hostile:
    def __repr__(self):
        raise RuntimeError("no")


class Score(pydantic.BaseModel):
    value: float
    key: pydantic.SecretStr = pydantic.SecretStr("hidden")


@dataclasses.dataclass
class Point:
    x: int
    private: str = dataclasses.field(default="hidden", repr=False)


class Colour(enum.Enum):
    RED = "red"


def containing_itself():
    value = ["a"]
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (containing_itself(), ["a", "<circular>"]),
        ({(1, 2): "pair", 3: None}, {"[1, 2]": "pair", "3": None}),
        ([Hostile(), 1], ["<unreadable Hostile: RuntimeError>", 1]),
        (Score(value=float("nan")), {"value": "nan", "key": "SecretStr('**********')"}),
        ([2**63, -(2**63)], [2**63, -(2**63)]),
        ([10**5000 + 1], ["1" + "0" * 4999 + "1"]),
        ((Point(1), Colour.RED, datetime.date(2024, 5, 1), {4}), [{"x": 1}, "red", "2024-05-01", [4]]),
        (object(), "<object>"),
        ("a\ud800b", "a\ufffdb"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_awkward_values(value, expected):
    assert stored(value) == expected


def test_an_iterator_is_not_advanced():
    numbers = iter([1, 2])
    stored(numbers)
    assert list(numbers) == [1, 2]


def test_a_value_that_doubles_at_each_level_is_cut():
    value = ["x"]
    for _ in range(200):
        value = [value, value]
    assert len(msgspec.json.encode(stored(value))) < 2 * VALUE_LIMIT


def test_the_step_holds_the_value_at_call_time(collector):
    misstep.init()
    messages = [{"role": "user", "content": "你好"}]
    echo(messages)
    messages[0]["content"] = "changed"
    messages.append("more")
    assert misstep.flush()
    assert collector.steps[0].input == {"value": [{"role": "user", "content": "你好"}]}


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_an_image_is_described_and_the_rest_is_kept(prefix):
    image = prefix + base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(7_500_000)).decode()
    described = {
        "type": "image/png",
        "size": len(image),
        "sha256": hashlib.sha256(image.encode()).hexdigest(),
    }
    assert stored({"image": image, "question": "what?"}) == {"image": described, "question": "what?"}


@pytest.mark.parametrize("secret", ["4111 1111 1111 1111", "someone.long@example.com"])
def test_a_cut_never_leaves_half_a_secret(secret):
    kept = stored("." * (VALUE_LIMIT - 15) + f", {secret} and on" + " x" * 100)
    assert "<cut:" in kept
    assert secret[:4] not in kept


def test_a_step_too_large_for_a_message_is_shortened(captured):
    echo("订单\x01" * 100_000)
    step = captured.step("echo")
    assert len(msgspec.json.encode(step)) < 1_000_000
    assert step.marks == ["cut"]
    assert step.output.startswith("订单")


def test_an_address_is_redacted_wherever_it_stands(captured):
    with pytest.raises(KeyError), misstep.agent("for ada@example.com", input={"ada@example.com": 1}):
        raise KeyError("ada@example.com")
    assert captured.steps
    assert "ada@" not in repr(captured.steps)


def test_if_redaction_fails_the_content_goes_and_the_step_stays(collector, monkeypatch):
    def refuse(self, step):
        if step.input:
            raise MemoryError

    monkeypatch.setattr(Redactor, "step", refuse)
    monkeypatch.setattr(faults, "_logged", set())
    misstep.init()
    echo("ada@example.com")
    assert misstep.flush()
    (step,) = collector.steps
    assert (step.name, step.input, step.output) == ("echo", None, None)
    assert "cut" in step.marks


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(JSON)
def test_plain_json_is_stored_as_it_is(value):
    assert stored(value, redact=False) == value
