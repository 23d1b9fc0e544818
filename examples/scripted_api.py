"""A scripted model behind the OpenAI and Anthropic protocols, on loopback, so the examples need no key.

It asks for the weather tool until it is shown a tool's result, and then answers. The model `busy` answers
429, and `broken` fails in mid-stream.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

ANSWER = ["It is ", "sunny."]
ARGUMENTS = ['{"city": ', '"Oslo"}']
Script = tuple[dict[str, Any], list[dict[str, Any]]]


def chat_completion(answering: bool) -> Script:
    """The whole reply, and the same reply as stream events."""
    call = {"index": 0, "id": "c1", "type": "function"}
    said: dict[str, Any] = {"content": "".join(ANSWER)}
    deltas: list[dict[str, Any]] = [{"content": piece} for piece in ANSWER]
    if not answering:
        said = {"tool_calls": [call | {"function": {"name": "weather", "arguments": "".join(ARGUMENTS)}}]}
        deltas = [{"tool_calls": [call | {"function": {"name": "weather", "arguments": ARGUMENTS[0]}}]}]
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": ARGUMENTS[1]}}]})
    deltas[0]["role"] = "assistant"
    ending = {"index": 0, "finish_reason": "stop" if answering else "tool_calls"}
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 8}}
    chunk = {"id": "r1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(chunk | {"choices": [ending | {"delta": {}}], "usage": usage})
    choice = ending | {"message": {"role": "assistant", **said}}
    return chunk | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def response(answering: bool) -> Script:
    text = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "".join(ANSWER)}],
    }
    call = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": "".join(ARGUMENTS)}
    usage = {"input_tokens": 20, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 8}}
    begun = {"id": "r1", "object": "response", "model": "scripted", "status": "in_progress", "output": []}
    whole = begun | {"status": "completed", "output": [text if answering else call], "usage": usage}
    deltas = [{"type": "response.output_text.delta", "delta": piece} for piece in ANSWER if answering]
    return whole, [
        {"type": "response.created", "response": begun},
        *deltas,
        {"type": "response.completed", "response": whole},
    ]


def anthropic_message(answering: bool) -> Script:
    block: dict[str, Any] = {"type": "text", "text": ""}
    filled: dict[str, Any] = {"text": "".join(ANSWER)}
    deltas = [{"type": "text_delta", "text": piece} for piece in ANSWER]
    if not answering:
        block, filled = (
            {"type": "tool_use", "id": "c1", "name": "weather", "input": {}},
            {"input": {"city": "Oslo"}},
        )
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ARGUMENTS]
    ending = {"stop_reason": "end_turn" if answering else "tool_use"}
    usage = {"input_tokens": 12, "output_tokens": 5, "cache_read_input_tokens": 8}
    begun = {"id": "r1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return begun | ending | {"content": [block | filled], "usage": usage}, [
        {"type": "message_start", "message": begun | {"usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request = json.loads(text)
        script = {"completions": chat_completion, "responses": response, "messages": anthropic_message}
        whole, events = script[self.path.partition("?")[0].rpartition("/")[2]]('"c1"' in text)
        failure = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        if request["model"] == "busy":
            self.reply(429, "application/json", json.dumps(failure))
        elif request.get("stream"):
            events = [*events[:-1], failure] if request["model"] == "broken" else events
            lines = [
                f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in events
            ]
            self.reply(200, "text/event-stream", "".join(lines))
        else:
            self.reply(200, "application/json", json.dumps(whole))

    def reply(self, status: int, media_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments: Any) -> None:
        pass


@contextmanager
def scripted_api() -> Iterator[str]:
    """Yields the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
