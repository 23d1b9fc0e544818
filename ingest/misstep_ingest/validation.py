"""Makes steps and updates safe to store, or says why they cannot be."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from misstep.model import Fragment, Step, TraceInfo, Update
from misstep_ingest.rejection import Rejection
from misstep_ingest.settings import IngestSettings

MAX_ID_LENGTH = 256
MAX_NAME_LENGTH = 1000

_TRACE_ID = re.compile(rf"[^/\x00-\x1f\x7f\ud800-\udfff]{{1,{MAX_ID_LENGTH}}}")
_LAST_NS = 2**63 - 1
_MOST_TOKENS = 2**40
_SURROGATE = re.compile("[\ud800-\udfff]")
_BACKSLASH = ord("\\")
_SHORTEST_CUT = 512
_CONTAINERS = (dict, list, msgspec.Struct)
_encode = msgspec.json.Encoder().encode


class _Invalid(ValueError):
    """The item can never be stored under these settings. The message names the cause."""


def check_fragment(fragment: Fragment, settings: IngestSettings) -> tuple[Fragment, list[Rejection]]:
    """What can be stored, with substitutes for characters that cannot, and the rest."""
    trace_id, checked, rejections = fragment.trace_id, Fragment(fragment.trace_id), []
    # Counted in bytes, since Elasticsearch limits a document's id that way.
    if not _TRACE_ID.fullmatch(trace_id) or len(trace_id.encode()) > MAX_ID_LENGTH:
        cause = f"trace_id must have 1 to {MAX_ID_LENGTH} bytes of UTF-8, with no '/' or control character"
        return checked, [Rejection(cause, [trace_id], {"steps": fragment.steps, "updates": fragment.updates})]
    for step in fragment.steps:
        try:
            checked.steps.append(_check_step(step, settings))
        except _Invalid as error:
            cause = f"step {step.step_id[:40]!r} of trace {trace_id}: {error}"
            rejections.append(Rejection(cause, [trace_id], {"steps": [step]}))
    for update in fragment.updates:
        try:
            checked.updates.append(_check_update(update, settings))
        except _Invalid as error:
            rejections.append(
                Rejection(f"an update of trace {trace_id}: {error}", [trace_id], {"updates": [update]})
            )
    return checked, rejections


def _check_step(step: Step, settings: IngestSettings) -> Step:
    if not 0 < len(step.step_id) <= MAX_ID_LENGTH:
        raise _Invalid(f"step_id must have 1 to {MAX_ID_LENGTH} characters")
    if not (0 <= step.start_ns <= _LAST_NS and 0 <= step.end_ns <= _LAST_NS):
        raise _Invalid("start_ns and end_ns must be nanoseconds since 1970, below 2**63")
    if (usage := step.usage) and not (
        0 <= usage.input_tokens < _MOST_TOKENS
        and 0 <= usage.output_tokens < _MOST_TOKENS
        and 0 <= usage.cache_read_tokens + usage.cache_write_tokens < _MOST_TOKENS
    ):
        raise _Invalid("token counts must be between 0 and 2**40")
    if usage and usage.cost_usd:
        _check_range("cost_usd", usage.cost_usd, 0, 1e9)
    step, size = _storable(step, settings)
    _cut_names(step, ("name", "kind", "agent", "tool", "model"))
    return _shortened(step, settings.max_step_bytes) if size > settings.max_step_bytes else step


def _check_update(update: Update, settings: IngestSettings) -> Update:
    if not 0 <= update.at_ns <= _LAST_NS:
        raise _Invalid("at_ns must be nanoseconds since 1970, below 2**63")
    update, size = _storable(update, settings)
    if size > settings.max_step_bytes:
        raise _Invalid(f"the update is larger than {settings.max_step_bytes} bytes (MISSTEP_MAX_STEP_BYTES)")
    return update


def _check_range(name: str, number: float | None, least: float, most: float) -> None:
    """These numbers are summed over all traces, so one absurd value would spoil every total."""
    if number is not None and not least <= number <= most:
        raise _Invalid(f"{name} must be between {least:g} and {most:g}, not {number:g}")


def printable(text: str) -> str:
    """With visible substitutes for NUL and for lone surrogates, which stores refuse."""
    return _SURROGATE.sub("\ufffd", text.replace("\0", "\u2400"))


def _storable[Item: (Step, Update)](item: Item, settings: IngestSettings) -> tuple[Item, int]:
    if (info := item.trace) and (info.sample_weight or info.business_value or info.feedback):
        _check_range("sample_weight", info.sample_weight, 0, 1e9)
        _check_range("business_value", info.business_value, -1e15, 1e15)
        _check_range("a feedback score", info.feedback.score if info.feedback else None, 0, 1)
    try:
        encoded = _encode(item)
    except UnicodeEncodeError, RecursionError:
        encoded = None
    # Counting brackets clears nearly every step without a walk.
    if encoded is None or _count_brackets(encoded) > settings.max_depth:
        _check_depth(item, settings.max_depth)
    if encoded is None or (_BACKSLASH in encoded and b"\\u0000" in encoded):
        item = _rewritten(item, printable)
        encoded = _encode(item)
    if item.trace:
        _cut_names(item.trace, ("project", "release", "commit", "prompt_version"))
    return item, len(encoded)


def _cut_names(holder: Step | TraceInfo, fields: tuple[str, ...]) -> None:
    """A name is repeated in every summary, total and list, and on every step that inherits it."""
    for field in fields:
        if (name := getattr(holder, field)) and len(name) > MAX_NAME_LENGTH:
            setattr(holder, field, _cut(name, MAX_NAME_LENGTH))


def _count_brackets(encoded: bytes) -> int:
    """Several times faster than `count`, which does not skip ahead between sparse matches."""
    return len(encoded) - len(encoded.replace(b"{", b"").replace(b"[", b""))


def _check_depth(item: Step | Update, limit: int) -> None:
    level: list[Any] = [item]
    for _ in range(limit):
        level = [part for held in level for part in _parts(held) if isinstance(part, _CONTAINERS)]
        if not level:
            return
    raise _Invalid(f"values are nested more than {limit} deep (MISSTEP_MAX_DEPTH)")


def _parts(held: Any) -> Any:
    if isinstance(held, dict):
        return held.values()
    return held if isinstance(held, list) else msgspec.structs.astuple(held)


def _shortened(step: Step, limit: int) -> Step:
    """Shortens the longest texts, so that one huge prompt or image does not cost the trace a step."""
    longest = limit // 2
    while longest >= _SHORTEST_CUT:
        cut = _rewritten(step, partial(_cut, longest=longest))
        cut.marks = sorted({*cut.marks, "cut"})
        if len(_encode(cut)) <= limit:
            return cut
        longest //= 4
    raise _Invalid(f"the step is larger than {limit} bytes (MISSTEP_MAX_STEP_BYTES) even with its texts cut")


def _cut(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    # Ending on a word keeps half of an address or a key, which redaction would not know, out of the store.
    kept = text[: longest // 2].rpartition(" ")[0]
    return f"{kept} [cut from {len(text)} characters, sha256 {digest}]"


def _rewritten[Item: (Step, Update)](item: Item, rewrite: Callable[[str], str]) -> Item:
    def walk(value: Any) -> Any:
        if isinstance(value, str):
            return rewrite(value)
        if isinstance(value, dict):
            return {walk(key): walk(part) for key, part in value.items()}
        if isinstance(value, msgspec.Struct):
            return type(value)(**{name: walk(part) for name, part in msgspec.structs.asdict(value).items()})
        return list(map(walk, value)) if isinstance(value, list) else value

    rewritten: Item = walk(item)
    return rewritten
