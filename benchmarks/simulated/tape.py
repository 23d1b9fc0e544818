"""Records a simulated run as OTLP/JSON spans, on a simulated clock."""

import contextlib
import json
import random

_KIND_NAMES = {
    "genai": ("gen_ai.operation.name", {"agent": "invoke_agent", "llm": "chat", "tool": "execute_tool"}),
    "openinference": (
        "openinference.span.kind",
        {"agent": "AGENT", "llm": "LLM", "tool": "TOOL", "retriever": "RETRIEVER", "step": "CHAIN"},
    ),
}


class Raised(Exception):
    """An exception of the simulated application. It marks each span that it passes through."""

    def __init__(self, type_name, message):
        super().__init__(message)
        self.type_name, self.message = type_name, message


class Tape:
    """`origin` is the truth: the span where the planted fault began."""

    def __init__(self, rng: random.Random, dialect: str, start_ns: int):
        self.rng, self.dialect, self.now = rng, dialect, start_ns
        self.trace_id = f"{rng.getrandbits(128):032x}"
        self.spans, self.origin = [], None
        self.capture_content = True
        self.root_attributes = {}
        self._open = []

    def pick(self, *options):
        return self.rng.choice(options)

    def number(self, low=10_000, high=99_999):
        return self.rng.randint(low, high)

    def wait(self, seconds):
        self.now += int(seconds * 1e9 * self.rng.uniform(0.9, 1.1))

    @contextlib.contextmanager
    def span(self, kind, name, given=None, *, origin=False, wrap=None):
        """Yields the span's attributes. `wrap` is the error that it raises in place of one from within."""
        key, kinds = _KIND_NAMES[self.dialect]
        attributes = {key: kinds[kind]} if kind in kinds else {}
        if self.dialect == "genai" and kind in ("agent", "tool"):
            attributes[f"gen_ai.{kind}.name"] = name
        self._content(attributes, kind, "input", given)
        span = {"traceId": self.trace_id, "spanId": f"{self.rng.getrandbits(64):016x}", "name": name}
        span["startTimeUnixNano"] = self.now
        if self._open:
            span["parentSpanId"] = self._open[-1]["spanId"]
        else:
            attributes |= self.root_attributes
        if origin:
            self.origin = self.origin or span["spanId"]
        self._open.append(span)
        self.wait(0.002)
        try:
            yield attributes
        except Raised as inner:
            error = Raised(*wrap) if wrap else inner
            details = {"exception.type": error.type_name, "exception.message": error.message}
            span["status"] = {"code": 2, "message": error.message}
            span["events"] = [{"name": "exception", "timeUnixNano": self.now, "attributes": encoded(details)}]
            raise error from None
        finally:
            self._open.pop()
            self.wait(0.002)
            self.spans.append(span | {"endTimeUnixNano": self.now, "attributes": encoded(attributes)})

    def tool(self, name, arguments, result=None, *, error=None, seconds=0.2, origin=False, kind="tool"):
        with self.span(kind, name, arguments, origin=origin) as attributes:
            self.wait(seconds)
            if error:
                raise Raised(*error)
            self._content(attributes, kind, "output", result)

    def failing(self, name, arguments, error, **options):
        """A call whose error the caller catches."""
        with contextlib.suppress(Raised):
            self.tool(name, arguments, error=error, **options)

    def llm(self, text="", *, finish=None, error=None, origin=False, tokens=900):
        """A reply without text is a request for tools."""
        with self.span("llm", "chat", origin=origin) as attributes:
            genai = self.dialect == "genai"
            attributes["gen_ai.request.model" if genai else "llm.model_name"] = "scripted-1"
            self.wait(1.0)
            if error:
                raise Raised(*error)
            finish = finish or ("stop" if text else "tool_calls")
            names = (
                "gen_ai.usage.input_tokens",
                "gen_ai.usage.output_tokens",
                "gen_ai.response.finish_reasons",
            )
            if not genai:
                names = ("llm.token_count.prompt", "llm.token_count.completion", "llm.finish_reason")
            attributes |= dict(zip(names, (tokens, 20 + len(text) // 4, finish), strict=True))
            self._content(attributes, "llm", "output", text or None)

    def turn(self, name, arguments, result=None, **options):
        """The model asks for a tool, and the tool runs. An error is shown to the model, not raised."""
        self.llm()
        with contextlib.suppress(Raised):
            self.tool(name, arguments, result, **options)

    def together(self, *actions):
        """Runs the actions at the same time."""
        start = end = self.now
        for action in actions:
            self.now = start + self.number()
            action()
            end = max(end, self.now)
        self.now = end

    def _content(self, attributes, kind, side, value):
        if value is None or not self.capture_content:
            return
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if self.dialect == "openinference":
            attributes[f"{side}.value"] = text
        elif kind == "tool":
            attributes["gen_ai.tool.call." + ("arguments" if side == "input" else "result")] = text
        else:
            message = {"role": "user" if side == "input" else "assistant"}
            message["parts"] = [{"type": "text", "content": text}]
            attributes[f"gen_ai.{side}.messages"] = json.dumps([message], ensure_ascii=False)


def encoded(attributes):
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": value}}
        for key, value in attributes.items()
    ]
