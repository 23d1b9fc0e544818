"""Asks an OpenAI-compatible endpoint about the leading patterns, within a daily budget."""

import logging
import time
from typing import Annotated

import httpx
import msgspec
from msgspec import Meta, Struct

from misstep_analysis.backlog import summary_of
from misstep_analysis.content import excerpt
from misstep_analysis.patterns import Pattern, PatternBook
from misstep_analysis.patterns.records import Records
from misstep_analysis.review.prompts import messages_for, read_reply
from misstep_storage.collection import Collection
from misstep_storage.contract import DAY_NS, Store
from misstep_storage.lease import lease

_EXAMPLES = 3
_REPLY_TOKENS = 400

log = logging.getLogger(__name__)


class ReviewSettings(Struct, kw_only=True):
    """From `MISSTEP_LLM_*`. Nothing is sent anywhere unless `url` and `model` are set."""

    # The base, such as https://api.openai.com/v1.
    url: str | None = None
    model: str | None = None
    api_key: str | None = None
    patterns: Annotated[int, Meta(ge=1, le=1000)] = 10
    daily_tokens: Annotated[int, Meta(ge=0)] = 100_000
    timeout_seconds: Annotated[float, Meta(gt=0)] = 30


class ReviewReport(Struct):
    """`note` says why it stopped short, if it did."""

    reviewed: int = 0
    note: str | None = None


class _Spending(Struct):
    day: int
    tokens: int = 0
    # Patterns whose review was unusable, which are not asked about again that day.
    refused: list[str] = []


class _Message(Struct):
    content: str | None = None


class _Choice(Struct):
    message: _Message


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]


def review_patterns(store: Store, settings: ReviewSettings) -> ReviewReport:
    """Reviews open patterns that have no review yet. A failure of the endpoint is reported, never raised."""
    if not (settings.url and settings.model):
        return ReviewReport(note="The LLM is off: set MISSTEP_LLM_URL and MISSTEP_LLM_MODEL to use one.")
    report, ledger = ReviewReport(), Collection(store.documents, "llm_spending", _Spending)
    with lease(store.documents, "review"):
        today = time.time_ns() // DAY_NS
        stored = ledger.get("today")
        spending = stored if stored and stored.day == today else _Spending(today)
        for pattern in PatternBook(store).ranked(settings.patterns).items:
            reviewed = pattern.review and pattern.review.model == settings.model
            if reviewed or pattern.status in ("resolved", "ignored") or pattern.id in spending.refused:
                continue
            try:
                _review(store, settings, pattern, spending)
                report.reviewed += 1
            except ValueError as error:
                spending.refused.append(pattern.id)
                report.note = f"The LLM's reply about pattern {pattern.id} was unusable: {error}"
            except (httpx.HTTPError, httpx.InvalidURL, _OverBudget) as error:
                report.note = f"The LLM review stopped: {excerpt(str(error)) or type(error).__name__}"
                break
            finally:
                ledger.put("today", spending)
    if report.note:
        log.warning(report.note)
    return report


class _OverBudget(Exception):
    pass


def _review(store: Store, settings: ReviewSettings, pattern: Pattern, spending: _Spending) -> None:
    examples = [(one.trace(), summary_of(one)) for one in store.read(pattern.example_trace_ids[:_EXAMPLES])]
    messages = messages_for(pattern, examples)
    # Three bytes a token is too many tokens for English and about right for Chinese, so the budget holds.
    cost = sum(len(message["content"].encode()) for message in messages) // 3 + _REPLY_TOKENS
    if spending.tokens + cost > settings.daily_tokens:
        raise _OverBudget(f"today's budget of {settings.daily_tokens:,} tokens is spent")
    try:
        response = httpx.post(
            f"{str(settings.url).rstrip('/')}/chat/completions",
            json={"model": settings.model, "messages": messages, "max_completion_tokens": _REPLY_TOKENS},
            headers={"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {},
            timeout=settings.timeout_seconds,
        ).raise_for_status()
    except httpx.ReadTimeout:
        # The endpoint may well charge for a reply that came too late.
        spending.tokens += cost
        raise
    spending.tokens += cost
    text = msgspec.json.decode(response.content, type=_Completion).choices[0].message.content or ""
    review = read_reply(text, str(settings.model), examples)
    cited = [trace.trace_id for trace, _ in examples]
    # An example may have been erased while the model was writing.
    if len(store.read(cited)) == len(cited):
        Records(store).reviews.put(pattern.id, review, cited)
