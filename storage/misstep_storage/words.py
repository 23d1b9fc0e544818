"""What text search means. Back ends only propose candidates, so they all give the same answers."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from misstep.model import Fragment, Step
from misstep_storage.contract import BadRequest, Page, SearchHit, StoredTrace

MAX_QUERY_WORDS = 32

# Chinese, Japanese and Korean characters, as the inside of a regex class.
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
_LETTER = rf"[^\W_{UNSPACED}]"
_WORD = re.compile(rf"[{UNSPACED}]+|{_LETTER}+")
UNSPACED_RUN = re.compile(rf"[{UNSPACED}]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_BLANK_ASCII_SIGNS = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
_BETWEEN_VALUES = "\x1f"
_SNIPPET_MARGIN = 80
_MAX_STEPS_NAMED = 20
_PAGE_SECONDS = 5.0


class Candidates(NamedTuple):
    """Traces that may match, each with the cursor past it, and the cursor past them all if there are more."""

    cursors: dict[str, str]
    next: str | None


def step_text(step: Step) -> str:
    """All that search looks at in a step."""
    parts: list[str] = []
    values: list[Any] = [step.input, step.output, step.reasoning, step.purpose, step.interpretation]
    if step.error:
        values += [step.error.type, step.error.message]
    if step.decision:
        values += [step.decision.choice, step.decision.reason]
    for value in values:
        if (kind := type(value)) is str:
            parts.append(value)
        elif kind is dict:
            is_message = "role" in value and "content" in value
            values += _said_in(value) if is_message else chain.from_iterable(value.items())
        elif kind is list:
            values += value
        elif value is not None:
            parts.append(str(value))
    parts.append(step.name)
    return _BETWEEN_VALUES.join(parts)


def _said_in(message: dict[str, Any]) -> list[Any]:
    """Not its role and field names, which every message has."""
    return [held for name, held in message.items() if name not in ("role", "tool_call_id")]


def fragment_terms(fragment: Fragment) -> str:
    """What a back end indexes for a fragment."""
    return _terms(" ".join(map(step_text, fragment.steps)))


def _terms(text: str) -> str:
    """Lower-case terms between spaces. Unspaced scripts become single characters and pairs."""
    terms = text.lower().encode().translate(_BLANK_ASCII_SIGNS).decode()
    return terms if terms.isascii() else _NOT_ASCII.sub(_split_non_ascii, terms)


def _split_non_ascii(match: re.Match[str]) -> str:
    return UNSPACED_RUN.sub(_characters_and_pairs, re.sub(rf"[^\w{UNSPACED}]", " ", match[0]))


def _characters_and_pairs(match: re.Match[str]) -> str:
    run = match[0]
    return " ".join(["", *run, *map(str.__add__, run, run[1:], strict=False), ""])


class TextQuery:
    """Words that must all occur in one step."""

    def __init__(self, text: str) -> None:
        words = list(dict.fromkeys(_WORD.findall(text.lower())))
        if not 1 <= len(words) <= MAX_QUERY_WORDS or len(text) > 1000:
            raise BadRequest(f"a search needs 1 to {MAX_QUERY_WORDS} words, in at most 1,000 characters")
        self.terms = list(dict.fromkeys(_terms(text).split()))
        # The word comes first, so that the regex engine can skip ahead to it.
        self._patterns = [
            re.compile(word if UNSPACED_RUN.match(word) else rf"{word}(?<!{_LETTER}{word})(?!{_LETTER})")
            for word in words
        ]

    def page(
        self,
        candidates: Iterable[Candidates],
        read: Callable[[Sequence[str]], list[StoredTrace]],
        limit: int,
    ) -> Page[SearchHit]:
        """Checks batches of candidates until the page is full or time is up."""
        hits: list[SearchHit] = []
        last_cursor = None
        deadline = time.monotonic() + _PAGE_SECONDS
        for cursors, following in candidates:
            for hit in self._hits(read(list(cursors))):
                if len(hits) == limit:
                    return Page(items=hits, next=last_cursor)
                hits.append(hit)
                last_cursor = cursors[hit.trace_id]
            if following is None or time.monotonic() > deadline:
                return Page(items=hits, next=following)
        return Page(items=hits)

    def occurs_in(self, fragment: Fragment) -> bool:
        return any(map(self._snippet, fragment.steps))

    def _hits(self, traces: Iterable[StoredTrace]) -> Iterator[SearchHit]:
        for trace in traces:
            found = [(step.step_id, text) for step in trace.content.steps if (text := self._snippet(step))]
            if found:
                step_ids = [step_id for step_id, _ in found[:_MAX_STEPS_NAMED]]
                yield SearchHit(trace_id=trace.content.trace_id, step_ids=step_ids, snippet=found[0][1])

    def _snippet(self, step: Step) -> str | None:
        text = step_text(step)
        lowered = text.lower()
        for pattern in reversed(self._patterns):
            if not (match := pattern.search(lowered)):
                return None
            start, end = match.span()
        before = text[max(start - _SNIPPET_MARGIN, 0) : start].rpartition(_BETWEEN_VALUES)[2]
        after = text[end : end + _SNIPPET_MARGIN].partition(_BETWEEN_VALUES)[0]
        opening, closing = ("…" * (len(side) == _SNIPPET_MARGIN) for side in (before, after))
        return " ".join(f"{opening}{before}{text[start:end]}{after}{closing}".split())
