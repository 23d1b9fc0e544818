"""Forms of reply that the scripted model does not give, read through the real client."""

import json

import httpx2
import openai

from misstep.integrations.openai import wrap_openai
from misstep.model import Usage


def client_that_gets(reply):
    """A list is sent as a stream of events."""
    if isinstance(reply, list):
        response = httpx2.Response(200, text="".join(f"data: {json.dumps(event)}\n\n" for event in reply))
    else:
        response = httpx2.Response(200, json=reply)
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: response))
    return wrap_openai(openai.OpenAI(api_key="unused", base_url="http://127.0.0.1:1", http_client=http))


def test_a_custom_tool_call_reasoning_and_cache_writes(captured):
    call = {"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}
    said = {"role": "assistant", "reasoning": "Ask the database.", "tool_calls": [call]}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cache_write_tokens": 4}}
    client_that_gets({"choices": [{"message": said}], "usage": usage}).chat.completions.create(
        model="m", messages=[]
    )
    (step,) = captured.steps
    assert step.output["tool_calls"] == [{"id": "c1", "name": "sql", "arguments": "SELECT 1"}]
    assert (step.reasoning, step.usage) == ("Ask the database.", Usage(9, 2, 0, 4))


def test_streamed_calls_that_share_an_index_stay_apart(captured):
    calls = [{"index": 0, "id": name, "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    events = [{"model": "m", "choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in calls]
    list(client_that_gets(events).chat.completions.create(model="m", messages=[], stream=True))
    assert [call["name"] for call in captured.steps[0].output["tool_calls"]] == ["a", "b"]


def test_responses_items_other_than_function_calls(captured):
    output = [
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hmm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": "Not that."}]},
        {"type": "shell_call", "call_id": "c2", "action": {"commands": ["ls"]}},
    ]
    given = [{"type": "custom_tool_call_output", "call_id": "c1", "output": "1"}]
    client_that_gets({"status": "completed", "output": output}).responses.create(model="m", input=given)
    (step,) = captured.steps
    assert step.input == [{"role": "tool", "content": "1", "tool_call_id": "c1"}]
    assert (step.reasoning, step.output["content"], step.finish_reason) == ("Hmm.", "Not that.", "tool_calls")
    (call,) = step.output["tool_calls"]
    assert (call["name"], call["arguments"]["commands"]) == ("shell_call", ["ls"])


def test_an_error_event_fails_the_step(captured):
    events = [{"type": "error", "code": "server_error", "message": "It broke."}]
    list(client_that_gets(events).responses.create(model="m", input="Hi", stream=True))
    assert [(step.status, step.error.message) for step in captured.steps] == [("error", "It broke.")]
