"""Seeded OTLP traffic: support runs of 20 spans, each with about 1 KB of varied text.

Half of the runs follow the GenAI conventions and half OpenInference. Texts draw on 6,000 made-up
words by Zipf's law, with order numbers, dates and amounts among them; one run in five holds an
email address and a phone number, and one in ten ends with a failing tool.
"""

import itertools
import json
import random
import time
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

SPANS_PER_TRACE = 20
TEXT_BYTES = 1000

_COMMON = "the to and of a your is for you in that with it on be this have will order can please".split()  # noqa: SIM905
_TOOLS = ("lookup_order", "search_policy", "check_stock", "get_shipment", "quote_refund")
_MODELS = ("gpt-4o-mini", "gpt-4o", "claude-sonnet-4-5")
_SPAN_NS = 400_000_000


class Workload:
    """Makes export requests. `trace_ids` lists the runs made so far."""

    def __init__(self, seed: int = 0) -> None:
        self.trace_ids: list[str] = []
        self._random = rng = random.Random(seed)
        syllables = [a + b + c for a in "bcdfghlmnprstvw" for b in "aeiou" for c in ("", "n", "r", "s", "t")]
        self._words = _COMMON + ["".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(6000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        self._start_ns = time.time_ns() - 3600 * 10**9

    def requests(self, spans: int, spans_per_request: int = 500) -> Iterator[bytes]:
        for _ in range(spans // spans_per_request):
            request = ExportTraceServiceRequest()
            sender = request.resource_spans.add()
            _set(sender.resource, {"service.name": "support", "service.version": "1.4.2"})
            scoped = sender.scope_spans.add()
            scoped.scope.name = "benchmark"
            for _ in range(spans_per_request // SPANS_PER_TRACE):
                scoped.spans.extend(self._run())
            yield request.SerializeToString()

    def _text(self, size: int) -> str:
        rng = self._random
        words = rng.choices(self._words, cum_weights=self._weights, k=size // 4)
        words[3] = f"A{rng.randrange(10**6):06d}"
        words[9] = rng.choice(
            (f"2026-{rng.randint(1, 12):02d}-{rng.randint(1, 28):02d}", f"${rng.random() * 900:.2f}")
        )
        sentences = (" ".join(words[at : at + 12]).capitalize() + "." for at in range(0, len(words), 12))
        return " ".join(sentences)[:size]

    def _run(self) -> list[Span]:
        """An agent with ten model calls and nine tool calls. The root comes last, as exporters send it."""
        rng, number = self._random, len(self.trace_ids)
        describe = _genai if number % 2 else _openinference
        question = self._text(TEXT_BYTES // 2)
        if number % 5 == 0:
            question += f" Reach me at user{number}@example.com or +1 415-555-{number % 10000:04d}."
        root = Span(trace_id=rng.randbytes(16), span_id=rng.randbytes(8), name="invoke_agent support")
        root.start_time_unix_nano = self._start_ns + number * 10**7
        root.end_time_unix_nano = root.start_time_unix_nano + SPANS_PER_TRACE * _SPAN_NS
        _set(root, describe("agent", "support", question, self._text(TEXT_BYTES // 2), rng))
        _set(root, {"user.id": f"user-{rng.randrange(5000)}", "session.id": f"session-{number // 3}"})
        self.trace_ids.append(root.trace_id.hex())
        spans = []
        for index in range(SPANS_PER_TRACE - 1):
            span = Span(trace_id=root.trace_id, span_id=rng.randbytes(8), parent_span_id=root.span_id)
            span.start_time_unix_nano = root.start_time_unix_nano + index * _SPAN_NS + 1000
            span.end_time_unix_nano = span.start_time_unix_nano + _SPAN_NS - 1000
            if index % 2:
                self._fill_tool(span, describe, failing=index == 17 and number % 10 == 3)
            else:
                span.name = f"chat {(model := _MODELS[number % 3])}"
                _set(span, describe("llm", model, self._text(650), self._text(TEXT_BYTES - 650), rng))
            spans.append(span)
        return [*spans, root]

    def _fill_tool(self, span: Span, describe: Any, failing: bool) -> None:
        rng = self._random
        span.name = f"execute_tool {(tool := rng.choice(_TOOLS))}"
        arguments = json.dumps({"order_id": f"A{rng.randrange(10**6):06d}", "query": self._text(100)})
        result = json.dumps({"status": "ok", "total": rng.randrange(90000) / 100, "notes": self._text(820)})
        _set(span, describe("tool", tool, arguments, result, rng))
        if failing:
            span.status.code = Status.STATUS_CODE_ERROR
            span.status.message = f"{tool} timed out after {rng.randint(5, 30)}s"


def _genai(kind: str, name: str, given: str, got: str, rng: random.Random) -> dict[str, Any]:
    if kind == "tool":
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": f"call_{rng.randbytes(6).hex()}",
            "gen_ai.tool.call.arguments": given,
            "gen_ai.tool.call.result": got,
        }
    messages = {
        f"gen_ai.{side}.messages": json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
        for side, role, text in (("input", "user", given), ("output", "assistant", got))
    }
    if kind == "agent":
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, **messages}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": name,
        "gen_ai.usage.input_tokens": rng.randint(200, 4000),
        "gen_ai.usage.output_tokens": rng.randint(20, 400),
        "gen_ai.response.finish_reasons": ["stop"],
        **messages,
    }


def _openinference(kind: str, name: str, given: str, got: str, rng: random.Random) -> dict[str, Any]:
    if kind != "llm":
        return {
            "openinference.span.kind": kind.upper(),
            f"{kind}.name": name,
            "input.value": given,
            "output.value": got,
        }
    return {
        "openinference.span.kind": "LLM",
        "llm.provider": "openai",
        "llm.model_name": name,
        "llm.token_count.prompt": rng.randint(200, 4000),
        "llm.token_count.completion": rng.randint(20, 400),
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": given,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": got,
    }


def _set(holder: Any, attributes: dict[str, Any]) -> None:
    for key, value in attributes.items():
        held = holder.attributes.add(key=key).value
        if isinstance(value, list):
            for item in value:
                held.array_value.values.add(string_value=item)
        elif isinstance(value, int):
            held.int_value = value
        else:
            held.string_value = value
