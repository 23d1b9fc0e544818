import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from misstep.model import Context, Decision, Error, Event, Option, Step, TraceInfo, Usage
from misstep.redaction import PLACEHOLDER, Redactor, Rule

redactor = Redactor(b"key")

SENSITIVE = [
    ("email", "ada.l+shop@mail.example.co.uk"),
    ("email", "josé@example.com"),
    ("email", "o'neil@example.com"),
    ("email", "ada%40example.com"),
    ("phone", "415-555-2671"),
    ("phone", "(415) 555-2671"),
    ("phone", "415.555.2671"),
    ("phone", "+1 415 555 2671"),
    ("phone", "+44 20 7946 0958"),
    ("phone", "+8613800138000"),
    ("phone", "13800138000"),
    ("phone", "138 0013 8000"),
    ("phone", "１３８００１３８０００"),
    ("phone", "010-62345678"),
    ("card", "4111111111111111"),
    ("card", "4111 1111 1111 1111"),
    ("card", "5500-0055-5555-5559"),
    ("card", "3782 822463 10005"),
    ("card", "6222021234567890128"),
    ("ssn", "078-05-1120"),
    ("national_id", "11010519491231002X"),
    ("national_id", "440524198001010014"),
    ("secret", "sk-proj-" + "aB3d" * 10),
    ("secret", "ghp_" + "aB3d" * 9),
    ("secret", "AKIA" + "EXAMPLE7" * 2),
    ("secret", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
    ("secret", "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow+/\nabc=\n-----END RSA PRIVATE KEY-----"),
]
HARMLESS = [
    "Order #W2378156 of 2024-05-15 cost $1,234.56, paid at 12:30:45 on 05/15/2024",
    "order 4111111111111112 and 订单号：13800138000 and ORD-415-555-2671",
    "112-1234567-1234567, 4111111111111112, 20240515123456789, 1715776245, 1715776245123",
    "0.13800138000 and 37.4111111111111111 and +12345678.90 and 2024-05-15T12:30:45+08:00",
    "550e8400-e29b-41d4-a716-446655440000 from 192.168.100.200, version 10.200.3000",
    "Invalid token: expired. The password is incorrect. max_tokens=100, next_page_token=abc123",
    "API_KEY=\nDEBUG=1. Enter a password:\nThanks. Use <password> here. Invalid token: expiré",
    "{'phones': [{'price': 999}], 'secrets': [], 'next': 'page'}",
    "q=May+2020-2023, logo@2x.png, @decorator, task-management-overview-page, sk-learn-is-a-library",
    '{"password": null, "price": 19.90, "phone": "unknown", "key": "colour"}',
]


@pytest.mark.parametrize(("kind", "value"), SENSITIVE)
@pytest.mark.parametrize(
    "frame", ["{}", "Use {}, please.", "我的是{}请查一下", "first\n{}\nlast", "page\f{}"]
)
def test_sensitive_values_are_replaced_whole(kind, value, frame):
    text = frame.format(value)
    assert PLACEHOLDER.sub(r"\g<kind>", redactor.text(text)) == frame.format(kind)
    assert redactor.value({"note": [text]}) == {"note": [redactor.text(text)]}


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "password=hunter2&user=ada",
        "my password is hunter2",
        "DB_PASSWORD = 'hunter2'",
        "X-Api-Key: hunter2",
        "Authorization: Bearer hunter2",
        "authorization=Bearer hunter2",
        "Cookie: theme=dark; sid=hunter2",
        "postgres://app:hunter2@db/orders",
        'failed with {\\"client_secret\\": \\"a hunter2\\"}',
        "我的密码是hunter2，请重置",
        "密码：hunter2",
        "**Password:** hunter2",
        "**Password**: `hunter2`",
        "Password:\thunter2",
        "Your password:\nhunter2",
        "password=pähunter2",
        "password = b'hunter2'",
        "password1=x&password_confirmation=hunter2",
        "mysql --password hunter2",
        "<password>hunter2</password>",
        "{'api_keys': ['a1', 'hunter2']}",
        "{'credentials': {'user': 'ada', 'pins': [None, 7], 'key': 'hunter2'}}",
        '{"note": "phone: [", "password": "hunter2"}',
        '{"password": ["", null, "hunter2"]}',
        '[{"name": "DB_PASSWORD", "value": "hunter2"}]',
        "env is [{'Name': 'api_key', 'Value': 'hunter2'}]",
        '{\n  "key": "secret",\n  "value": {"stringValue": "hunter2"}\n}',
    ],
)
def test_secrets_are_known_by_their_name(text):
    for redacted in (redactor.text(text), redactor.value([text])[0]):
        assert "hunter2" not in redacted
        assert redactor.text(redacted) == redacted


def test_keys_numbers_and_secret_named_fields():
    value = {
        "ada@example.com": 1,
        "card": 4111111111111111,
        "phone": 4155552671,
        "apiKey": "plain",
        "credentials": {"login": ["x"]},
        "order_id": 13800138000,
        "input_tokens": 12,
    }
    assert PLACEHOLDER.sub(r"\g<kind>", json.dumps(redactor.value(value))) == json.dumps(
        {
            "email": 1,
            "card": "card",
            "phone": "phone",
            "apiKey": "secret",
            "credentials": {"login": ["secret"]},
            "order_id": 13800138000,
            "input_tokens": 12,
        }
    )
    for name in ("card", "phone", "apiKey", "credentials"):
        assert redactor.value({name: value[name]}) != {name: value[name]}


@pytest.mark.parametrize("number", ["4111111111111111", "11010519491231002X"])
@pytest.mark.parametrize(
    "frame", ["the card for this order: {}", "VISA-{}", "订单号{}", '{{"order_id":"{}"}}']
)
def test_no_label_excuses_a_card_or_a_national_id(number, frame):
    for value in (frame.format(number), {"order_id": number}, {"order_id": 4111111111111111}):
        assert PLACEHOLDER.search(str(redactor.value(value)))


def test_a_count_stays_a_number_whatever_it_looks_like():
    step = redactor.step(
        Step("t", "s", name="ada@example.com", usage=Usage(13800138000), output=13800138000.0)
    )
    assert step.usage == Usage(13800138000)
    assert PLACEHOLDER.fullmatch(step.output)


def test_json_in_a_string_stays_json():
    text = '{"note": "\\u7535\\u8bdd13800138000", "card": 4111111111111111, "price": 19.90}'
    redacted = redactor.value({"body": text})["body"]
    assert PLACEHOLDER.sub("*", redacted) == '{"note":"电话*","card":"*","price":19.90}'


def test_placeholders_tell_values_apart_and_depend_on_the_key():
    assert redactor.text("a@example.com") != redactor.text("b@example.com")
    assert redactor.text("4111 1111 1111 1111") == redactor.text("4111111111111111")
    assert redactor.text("a@example.com") != Redactor(b"other").text("a@example.com")


def test_own_rules():
    own = Redactor(b"key", [Rule("badge", r"^EMP-\d+$"), r"[a-p]{6}"])
    redacted = own.value({"who": "EMP-42"})
    assert PLACEHOLDER.fullmatch(redacted["who"])["kind"] == "badge"
    assert own.value(redacted) == redacted
    with pytest.raises(ValueError, match="name"):
        Redactor(b"key", [Rule("Not valid", "x")])


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "mail ada@example.com"},
        {"error": Error(message="no ada@example.com")},
        {"decision": Decision("x", [Option("ada@example.com")])},
        {"events": [Event("e", attributes={"to": "ada@example.com"})]},
        {"extra": {"to": "ada@example.com"}},
        {"trace": TraceInfo(context=Context(history=[{"content": "ada@example.com"}]))},
    ],
)
def test_every_part_of_a_step(fields):
    step = redactor.step(Step("13800138000", "4111111111111111", **fields))
    assert "ada@" not in repr(step)
    assert (step.trace_id, step.step_id) == ("13800138000", "4111111111111111")


def test_user_ids_pass_until_the_server_pseudonymises_them():
    assert redactor.info(TraceInfo(user_id="ada@example.com")).user_id == "ada@example.com"
    pseudonym = redactor.pseudonym("ada@example.com")
    assert PLACEHOLDER.fullmatch(pseudonym)
    assert redactor.pseudonym(pseudonym) == pseudonym
    assert redactor.pseudonym("user-17") == "user-17"
    assert redactor.pseudonym("a:13800138000") != redactor.pseudonym("b:13800138000")


PIECES = [value for _, value in SENSITIVE] + [
    "password=",
    "token: ",
    " ",
    "\n",
    '"',
    "-",
    "7",
    "订单",
    "{",
    "[",
    ", ",
    " and ",
    "order ",
    "phone: ",
    "\\",
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_redacting_twice_changes_nothing(text):
    once = redactor.text(text)
    assert redactor.text(once) == once


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_the_fast_check_of_a_step_misses_nothing(text):
    assert redactor.step(Step("t", "s", input={"note": text})).input == {"note": redactor.text(text)}


@pytest.mark.parametrize("padding", ["", " and so on" * 100])
@pytest.mark.parametrize(
    ("name", "value"), [("password", "\nhunter2"), ("api_key", "abc"), ("note", "call\n415-555-2671")]
)
def test_arguments_and_results_are_redacted_at_any_length(name, value, padding):
    redactor, secret = Redactor(b"key"), value.split()[-1]
    for side in ("input", "output"):
        step = redactor.step(Step("trace", "step", **{side: {name: value + padding}}))
        assert secret not in getattr(step, side)[name]
    assert "2671" not in redactor.step(Step("trace", "step", output=f"{padding} 415-555-2671")).output


def test_a_value_goes_by_the_name_before_it():
    fields = [("password", "hunter2"), ("phone", "4155552671"), ("city", "Oslo")]
    step = redactor.step(Step("t", "s", input=[{"name": name, "value": value} for name, value in fields]))
    assert [pair["value"].partition("#")[0] for pair in step.input] == ["<secret", "<phone", "Oslo"]


NAMES = st.sampled_from(["password", "api_keys", "phone", "用户密码", "order_id", "note", "name", "value"])
SCALARS = st.sampled_from(
    [None, True, "", "*", "n/a", "token", "a: b", "\t", "hunter2", "4155552671", 4155552671, *PIECES]
)
VALUES = st.recursive(
    SCALARS, lambda each: st.lists(each, max_size=3) | st.dictionaries(NAMES, each), max_leaves=5
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.dictionaries(NAMES, VALUES, min_size=1, max_size=2))
def test_a_value_is_redacted_alike_with_and_without_the_fast_check(value):
    thorough = Redactor(b"key", ["a rule switches the fast check off"])
    assert redactor.value(value) == thorough.value(value)
