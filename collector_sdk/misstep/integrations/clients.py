"""What the OpenAI and Anthropic clients share: each sends every call through one `request` method."""

import inspect
import weakref
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, Protocol

from misstep import faults
from misstep.live import LiveStep, check_limits, current
from misstep.recorder import recorder


class Dialect(Protocol):
    """Reads one call to one API."""

    def messages(self, body: dict[str, Any]) -> list[Any]: ...

    def add(self, event: Any) -> None:
        """Takes the next event of a streamed reply."""

    def streamed(self) -> Any:
        """The events so far as one reply, or `None`."""

    def read(self, reply: Any, step: LiveStep) -> None: ...


def instrument[C](client: C, dialects: Mapping[str, Callable[[], Dialect]]) -> C:
    """Records the client's calls to the paths that end in a key of `dialects`. Twice is the same as once."""
    target: Any = client
    if "request" in vars(target):
        return client
    request, copy = target.request, target.copy

    def send(cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _begin(options, dialects)) is None:
            return request(cast_to, options, *args, **kwargs)
        with call.ending_at_error():
            return call.follow(request(cast_to, options, *args, **kwargs))

    async def send_async(cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if (call := _begin(options, dialects)) is None:
            return await request(cast_to, options, *args, **kwargs)
        with call.ending_at_error():
            return call.follow(await request(cast_to, options, *args, **kwargs))

    target.request = wraps(request)(send_async if inspect.iscoroutinefunction(request) else send)
    target.copy = target.with_options = lambda **options: instrument(copy(**options), dialects)
    return client


def _begin(options: Any, dialects: Mapping[str, Callable[[], Dialect]]) -> _Call | None:
    check_limits()
    path, body = str(options.url).partition("?")[0], options.json_data
    dialect = next((make() for ending, make in dialects.items() if path.endswith(ending)), None)
    if dialect is None or not isinstance(body, dict) or options.method.lower() != "post":
        return None
    # Anthropic's client has not yet read an iterator of messages, and must still find them.
    body |= {name: list(value) for name, value in body.items() if isinstance(value, Iterator)}
    call = _Call(LiveStep(f"chat {body.get('model', '')}".strip(), "llm", current()), dialect)
    call.read_request(body)
    if callable(getattr(options, "post_parser", None)):
        options.post_parser = call.before(options.post_parser)
    return call


class _Call:
    """The caller keeps the library's own reply objects. A stream's step lasts as long as it does."""

    def __init__(self, step: LiveStep, dialect: Dialect) -> None:
        self._step, self._dialect = step, dialect
        self._reading = False
        self._unparsed: Any = None

    @faults.shielded
    def read_request(self, body: dict[str, Any]) -> None:
        if recorder.sink:
            self._step.record(model=body.get("model"), input=self._dialect.messages(body))

    def before(self, parse: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """A reply that does not fit its schema was still paid for, and shows what went wrong."""

        def keep_and_parse(reply: Any) -> Any:
            self._unparsed = reply
            return parse(reply)

        return keep_and_parse

    def follow(self, reply: Any) -> Any:
        self._follow(reply)
        return reply

    def end(self, error: BaseException | None = None, reply: Any = None) -> None:
        if self._step.open:
            self._read(reply)
            self._step.end(error)

    @contextmanager
    def ending_at_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.end(error)
            raise

    @faults.shielded
    def _read(self, reply: Any) -> None:
        if reply := reply or self._unparsed or self._dialect.streamed():
            self._dialect.read(reply, self._step)

    @faults.shielded
    def _follow(self, reply: Any) -> None:
        if hasattr(reply, "http_response"):
            self._follow_raw(reply)
        elif hasattr(reply, "__anext__"):
            reply._iterator = self._events_async(reply._iterator)
            reply.response.aclose = self._closing(reply.response.aclose)
        elif hasattr(reply, "__next__"):
            reply._iterator = self._events(reply._iterator)
            reply.response.close = self._closing(reply.response.close)
        else:
            self.end(reply=reply)
        if self._step.open:
            weakref.finalize(reply, self.end)

    def _follow_raw(self, response: Any) -> None:
        """`with_raw_response` and `with_streaming_response` give the reply only when asked to `parse`."""
        parse = response.parse

        async def parse_async(**options: Any) -> Any:
            with self.ending_at_error():
                return follow_once(await parse(**options))

        def parse_sync(**options: Any) -> Any:
            with self.ending_at_error():
                return follow_once(parse(**options))

        def follow_once(reply: Any) -> Any:
            del response.parse
            self._follow(reply)
            if self._step.open:
                reply._misstep_response = response  # Its collection would end the step.
            return reply

        response.parse = parse_async if inspect.iscoroutinefunction(parse) else parse_sync
        if hasattr(response, "close"):
            response.close = self._closing(response.close)

    def _closing(self, close: Callable[[], Any]) -> Callable[[], Any]:
        def end_and_close() -> Any:
            # The stream also closes itself on its way out with an error, and that error is wanted.
            if not self._reading:
                self.end()
            return close()

        return end_and_close

    @faults.shielded
    def _add(self, event: Any) -> None:
        self._dialect.add(event)

    def _events(self, events: Iterator[Any]) -> Iterator[Any]:
        with self._read_to_the_end():
            for event in events:
                yield self._handing_over(event)
                self._reading = True

    async def _events_async(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        with self._read_to_the_end():
            async for event in events:
                yield self._handing_over(event)
                self._reading = True

    def _handing_over(self, event: Any) -> Any:
        self._add(event)
        self._reading = False
        return event

    @contextmanager
    def _read_to_the_end(self) -> Iterator[None]:
        self._reading = True
        with self.ending_at_error():
            yield
        self.end()
