"""Walks texts, values and steps, and puts a placeholder wherever a finder reports something."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from misstep.model import Record, Step, TraceInfo
from misstep.redaction.emails import find_emails
from misstep.redaction.named_values import find_named
from misstep.redaction.names import PAIR_LABELS, PAIR_VALUE, is_sensitive, kind_of_name
from misstep.redaction.numbers import MISTAKABLE, find_numbers, labels_a_reference
from misstep.redaction.tokens import find_tokens
from misstep.redaction.view import Span, in_characters, narrowed, needs_narrowing, prepare

# The digest has no digits, so that nothing takes a placeholder for a number.
PLACEHOLDER = re.compile(r"<(?P<kind>[a-z][a-z0-9_]{0,31})#[a-p]{12}>")

_HEX_TO_LETTERS = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
_AT = ord("@")
_NUMERIC_KINDS = {"phone", "card", "ssn", "national_id"}
_ONE_NUMBER = re.compile(r"[\d .()-]+")
_NOT_A_DIGIT = re.compile(r"[^\dXx]")
# Replacing one value can lay bare a neighbour that was glued to it.
_MOST_PASSES = 8
_CLEAR_BEFORE = re.compile(r"^|(?<=\D )")
_CLEAR_AFTER = re.compile(r"[.,]?(?:\Z| [A-Za-z])")
# Names and keys recur, so short texts found clean are remembered.
_SHORT_TEXT, _MOST_KNOWN = 48, 4096
_IDS = {"trace_id", "step_id", "parent_step_id", "depends_on", "origin_step_id", "user_id", "session_id"}
_KEPT = _IDS | {"status", "start_ns", "end_ns", "at_ns", "sequence", "commit"}
_CONTENT = {"input", "output"}
_side_content = attrgetter(*(name for name in Step.__struct_fields__ if name not in _KEPT | _CONTENT))
_LONG_TEXT, _FEW_ARGUMENTS = 512, 4
_encode = msgspec.json.Encoder().encode
# Floats stay as they were written, so that 19.90 does not become 19.9.
_decode = msgspec.json.Decoder(float_hook=Raw).decode


class Rule(NamedTuple):
    """A user's own kind of sensitive text. `name` appears in the placeholder."""

    name: str
    pattern: str | re.Pattern[str]


class Redactor:
    """Equal values get equal placeholders under one key, and nobody without the key can test a guess.

    Redacting twice changes nothing more. Time is linear in the input, the user's own rules aside.
    """

    def __init__(self, key: bytes, rules: Iterable[Rule | str | re.Pattern[str]] = ()) -> None:
        self._hash = blake2b(key=blake2b(key).digest(), digest_size=6)
        self._known_clean: set[str] = set()
        named = [rule if isinstance(rule, tuple) else Rule("custom", rule) for rule in rules]
        self._rules = [(name, re.compile(pattern)) for name, pattern in named]
        for name, _ in self._rules:
            if not PLACEHOLDER.fullmatch(self._placeholder(name, "")):
                raise ValueError(f"A rule's name must be a short lower-case identifier, not {name!r}.")

    def text(self, text: str) -> str:
        """The text with placeholders. If it held JSON, it still does."""
        if len(text) < _SHORT_TEXT and text in self._known_clean:
            return text
        spans = self._find(text)
        if not spans and len(text) < _SHORT_TEXT:
            if len(self._known_clean) > _MOST_KNOWN:
                self._known_clean.clear()
            self._known_clean.add(text)
        if spans and text.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return _encode(self._walk(_decode(text))).decode()
        for _ in range(_MOST_PASSES):
            if not spans:
                break
            has_neighbours = self._rules or not all(_stands_alone(text, span) for span in spans)
            text = self._replace(text, spans)
            spans = self._find(text) if has_neighbours else []
        return text

    def value(self, value: Any) -> Any:
        """A JSON-like value with its strings, keys and numbers redacted. The argument is left unchanged."""
        return value if self._is_clean(value) else self._walk(value)

    def step(self, step: Step) -> Step:
        """Redacts the step in place, except for its ids and those of its user and session."""
        texts: list[str] = []
        rest = _side_content(step), _set_aside(step.input, texts), _set_aside(step.output, texts)
        if self._is_clean(rest, texts):
            return step
        if not self._is_clean(rest[0]):
            return self._record(step)
        step.input, step.output = self._walk(step.input), self._walk(step.output)
        return step

    def info(self, info: TraceInfo) -> TraceInfo:
        """Redacts the facts in place, except for ids."""
        return self._record(info)

    def pseudonym(self, identifier: str) -> str:
        """A placeholder for a user or session id that looks personal; any other id unchanged."""
        redacted = self.text(identifier)
        return identifier if redacted == identifier else self._placeholder("id", redacted)

    def _find(self, text: str) -> list[Span]:
        data = narrowed(text)
        spans = in_characters(_find_builtin(data), data)
        for name, pattern in self._rules:
            spans += [Span(*found.span(), name) for found in pattern.finditer(text) if found[0]]
        if spans and "#" in text:
            taken = {at for found in PLACEHOLDER.finditer(text) for at in range(*found.span())}
            spans = [span for span in spans if span.start not in taken and span.end - 1 not in taken]
        return spans

    def _is_clean(self, value: Any, texts: Sequence[str] = ()) -> bool:
        """One search of the encoded whole is far cheaper than one for each string in it."""
        if self._rules:  # They are written for plain text, and may not match it once escaped.
            return False
        try:
            data = b"\n".join([_encode(value), *map(str.encode, texts)]) if texts else _encode(value)
        except TypeError, ValueError:
            return False
        # Addresses are the commonest find and the cheapest, and spare the other searches.
        emails: list[Span] = []
        if _AT in data:
            find_emails(data, emails)
        return not (emails or _find_builtin(data) or needs_narrowing(data))

    def _replace(self, text: str, spans: list[Span]) -> str:
        parts, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span.start, -span.end)):
            if start >= done:
                parts += [text[done:start], self._placeholder(kind, text[start:end])]
            done = max(done, end)
        return "".join(parts) + text[done:]

    def _placeholder(self, kind: str, value: str) -> str:
        if kind in _NUMERIC_KINDS:
            value = _NOT_A_DIGIT.sub("", value)
        digest = self._hash.copy()
        digest.update((value.lower() if kind == "email" else value).encode(errors="replace"))
        return f"<{kind}#{digest.hexdigest().translate(_HEX_TO_LETTERS)}>"

    def _record[R: Record](self, record: R) -> R:
        for name in record.__struct_fields__:
            value = getattr(record, name)
            # In a field that is typed as a number, a placeholder would not be valid.
            is_count = isinstance(value, int | float) and name not in _CONTENT
            if value and name not in _KEPT and not is_count:
                setattr(record, name, self._walk(value))
        return record

    def _walk(self, value: Any, key: str = "", kind: str | None = None) -> Any:
        """`key` is the name that the value goes by, and `kind` what that name, or one above it, announces."""
        if isinstance(value, str):
            return self._scalar(value, key, kind)
        if isinstance(value, dict):
            return self._mapping(value, kind if kind == "secret" else None)
        if isinstance(value, list | tuple):
            if kind is None and len(value) > 4 and self._is_clean(value):
                return value
            return [self._walk(item, key, kind) for item in value]
        if isinstance(value, int | float) and not isinstance(value, bool):
            if kind is None and not 1e9 < value < 1e19:
                return value
            digits = str(value).removesuffix(".0")
            redacted = self._scalar(digits, key, kind)
            return value if redacted == digits else redacted
        return self._record(value) if isinstance(value, Record) else value

    def _mapping(self, mapping: dict[Any, Any], inherited: str | None) -> dict[Any, Any]:
        redacted, label = {}, None
        for key, item in mapping.items():
            name = str(key)
            goes_by = label if label and name.lower() == PAIR_VALUE else name
            redacted[self._walk(key)] = self._walk(item, goes_by, inherited or kind_of_name(goes_by[-64:]))
            label = item if isinstance(item, str) and name.lower().endswith(PAIR_LABELS) else None
        return redacted

    def _scalar(self, text: str, key: str, kind: str | None) -> str:
        if kind and is_sensitive(kind, text):
            return self._placeholder(kind, text)
        is_reference = _ONE_NUMBER.fullmatch(text) and labels_a_reference(key)
        if is_reference and all(span.kind in MISTAKABLE for span in self._find(text)):
            return text
        return self.text(text)


def _stands_alone(text: str, span: Span) -> bool:
    return bool(_CLEAR_BEFORE.match(text, span.start) and _CLEAR_AFTER.match(text, span.end))


def _set_aside(value: Any, texts: list[str]) -> Any:
    """Moves long results and arguments to `texts`, to spare escaping and unescaping them.

    What stands in for an argument is still found under a secret's name.
    """
    if type(value) is str and len(value) > _LONG_TEXT:
        texts.append(value)
        return None
    if type(value) is dict and len(value) <= _FEW_ARGUMENTS:
        for name, item in value.items():
            if type(item) is str and len(item) > _LONG_TEXT:
                texts.append(item)
                value = {**value, name: "text"}
    return value


def _find_builtin(data: bytes) -> list[Span]:
    """The finders fill one list, since this runs on every step and nearly always finds nothing."""
    found: list[Span] = []
    data, shape = prepare(data)
    find_tokens(data, found)
    find_named(data, shape, found)
    find_emails(data, found)
    find_numbers(data, shape, found)
    return found
