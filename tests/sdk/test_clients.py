import asyncio
import gc

import anthropic
import openai
import pydantic
import pytest

import misstep
from examples.scripted_api import scripted_api
from misstep.integrations.anthropic import wrap_anthropic
from misstep.integrations.openai import wrap_openai
from misstep.model import Usage

QUESTION = [{"role": "user", "content": "Weather?"}]
CALL = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}],
}
ANSWER = {"role": "assistant", "content": "It is sunny."}
RESULT = {"role": "tool", "content": "Sunny", "tool_call_id": "c1"}
FOLLOW_UPS = {
    "chat": [
        {
            "role": "assistant",
            "tool_calls": [{"id": "c1", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}],
        },
        RESULT,
    ],
    "responses": [
        {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city":"Oslo"}'},
        {"type": "function_call_output", "call_id": "c1", "output": "Sunny"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "Oslo"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Sunny"}]},
    ],
}


@pytest.fixture(scope="module")
def url():
    with scripted_api() as url:
        yield url


class Api:
    def __init__(self, name, url):
        self.name, self._options = name, {"base_url": url, "api_key": "unused"}

    def resource(self, is_async=False):
        if self.name == "anthropic":
            client = (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(**self._options)
            return wrap_anthropic(wrap_anthropic(client)).with_options(max_retries=0).messages
        client = wrap_openai((openai.AsyncOpenAI if is_async else openai.OpenAI)(**self._options))
        client = client.with_options(max_retries=0)
        return client.responses if self.name == "responses" else client.chat.completions

    def request(self, follow_up=False, model="scripted"):
        messages = QUESTION + FOLLOW_UPS[self.name] * follow_up
        if self.name == "responses":
            return {"model": model, "input": messages}
        return {"model": model, "messages": messages, "max_tokens": 100}


@pytest.fixture(params=FOLLOW_UPS)
def api(request, url):
    return Api(request.param, url)


async def call_async(api, stream, request):
    reply = await api.resource(is_async=True).create(stream=stream, **request)
    return [event async for event in reply] if stream else reply


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_round_looks_the_same_through_every_api(captured, api, is_async, stream):
    with misstep.agent("forecaster") as agent:
        for follow_up in (False, True):
            if is_async:
                asyncio.run(call_async(api, stream, api.request(follow_up)))
            else:
                list(api.resource().create(stream=stream, **api.request(follow_up)))
    asked, answered, _ = captured.steps
    assert (asked.input, asked.output, asked.finish_reason) == (QUESTION, CALL, "tool_calls")
    assert (answered.input, answered.output, answered.finish_reason) == (
        [*QUESTION, CALL, RESULT],
        ANSWER,
        "stop",
    )
    assert asked.usage == answered.usage == Usage(20, 5, 8)
    assert (asked.kind, asked.model, asked.parent_step_id) == ("llm", "scripted", agent.id)


def test_the_stream_helper(captured, api):
    with api.resource().stream(**api.request()) as stream:
        assert not captured.steps
        list(stream)
    assert [step.output for step in captured.steps] == [CALL]


@pytest.mark.parametrize("stream", [False, True])
def test_raw_responses(captured, api, stream):
    reply = api.resource().with_raw_response.create(stream=stream, **api.request()).parse()
    gc.collect()
    list(reply)
    assert [step.output for step in captured.steps] == [CALL]


def test_a_stream_closed_early_keeps_what_was_read(captured, api):
    with api.resource().create(stream=True, **api.request(follow_up=True)) as stream:
        next(event for event in stream if "It is " in event.to_json())
    assert [(step.status, step.output["content"]) for step in captured.steps] == [("ok", "It is ")]


def test_a_stream_that_is_never_read_still_ends(captured, api):
    api.resource().create(stream=True, **api.request())
    gc.collect()
    assert [step.output for step in captured.steps] == [None]


def test_errors_are_recorded_and_raised(captured, api):
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError)):
        api.resource().create(**api.request(model="busy"))
    with pytest.raises((openai.APIError, anthropic.APIError), match="Overloaded"):
        list(api.resource().create(stream=True, **api.request(follow_up=True, model="broken")))
    refused, broken = captured.steps
    assert (refused.error.type, refused.error.status_code) == ("RateLimitError", 429)
    assert (broken.status, broken.output) == ("error", ANSWER)


def test_messages_given_as_an_iterator_still_reach_the_model(captured, api):
    request = api.request(follow_up=True)
    api.resource().create(**{name: iter(v) if isinstance(v, list) else v for name, v in request.items()})
    assert [(step.input, step.output) for step in captured.steps] == [([*QUESTION, CALL, RESULT], ANSWER)]


@pytest.mark.parametrize(
    ("api", "raw"), [*((name, False) for name in FOLLOW_UPS), ("chat", True)], indirect=["api"]
)
def test_a_reply_that_does_not_fit_its_schema_keeps_its_text_and_tokens(captured, api, raw):
    class Forecast(pydantic.BaseModel):
        degrees: int

    option = {"chat": "response_format", "responses": "text_format", "anthropic": "output_format"}[api.name]
    request, resource = api.request(follow_up=True) | {option: Forecast}, api.resource()
    with pytest.raises(pydantic.ValidationError):
        resource.with_raw_response.parse(**request).parse() if raw else resource.parse(**request)
    (step,) = captured.steps
    assert (step.error.type, step.output, step.usage) == ("ValidationError", ANSWER, Usage(20, 5, 8))


def test_a_raw_response_that_is_never_parsed_ends_with_its_block(captured, api):
    with api.resource().with_streaming_response.create(**api.request()) as response:
        response.json()
    assert [step.input for step in captured.steps] == [QUESTION]
