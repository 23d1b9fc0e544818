"""Words a pattern as a colleague would: who, doing what, with which tool, and what went wrong."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from misstep_analysis.content import excerpt, overlap, words
from misstep_analysis.diagnosis.outcomes import ENDINGS
from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_storage.summary import Signature, Summary

# By kind of signature: the title, and what happens. `where` is a tool or step, and `who` its caller.
_PHRASES = {
    "tool_error": ("{where} fails: {message}", "{who} calls {where}, which fails with {quote}"),
    "llm_error": ("Model calls fail: {message}", "a model call by {who} fails with {quote}"),
    "step_error": ("{where} fails: {message}", "{where} itself fails with {quote}"),
    "loop": ("{where} is repeated in a loop", "{who} runs {where} over and over and gets no further"),
    "turn_limit": ("{where} runs out of turns", "{who} uses up its turns without an answer"),
    "knowledge_gap": ("{where} finds nothing to answer from", "{who} calls {where} and gets nothing back"),
    "partial_output": (
        "Output of {where} is cut short and passed on",
        "{who} passes on a fragment: {message}",
    ),
    "no_reply": ("The model's reply is empty", "the model gives {who} an empty reply"),
    "zombie": (
        "{where} outlives its caller",
        "{where} is still working when its caller times out, and goes on",
    ),
    "stall": ("{where} stalls the run", "{where} hangs until the run's time is up"),
}
_CASCADES = {
    "vertical_amplification": "the call is retried",
    "horizontal_amplification": "retries compound along the pipeline",
    "recursive_amplification": "the whole delegation is retried",
    "shadow_retry": "the model tries again with small changes",
}
_GREETING = re.compile(r"^(?:hi|hello|hey)(?: there)?\W+", re.IGNORECASE)


def describe(signature: Signature, sample: Sequence[Summary]) -> tuple[str, str]:
    """The title and the note. `sample` begins with a run that has `signature`."""
    agents = Counter(one.signature.agent for one in sample if one.signature and one.signature.agent)
    who = _listed([agent for agent, _ in agents.most_common()]) or "the agent"
    request, is_shared = _typical_request(sample)
    if signature.kind == UNEXPLAINED:
        return _describe_unexplained(signature, sample, who, request, is_shared)
    origin = sample[0].origin
    code = f"HTTP {signature.status_code}" if signature.status_code else None
    label = ", ".join(filter(None, (signature.error_type, code)))
    said = f"“{excerpt(origin.text, 160)}”" if origin and origin.text else "no message"
    message = signature.message.replace("<n>", str(signature.status_code or "<n>"), _quotes_status(sample[0]))
    fields = {
        "who": who,
        "where": signature.tool or signature.step or (who if signature.agent else "the model"),
        "message": excerpt(message, 90) or label or "no message was recorded",
        "quote": f"{said} ({label})" if label else said,
    }
    title, happens = (phrase.format_map(fields) for phrase in _PHRASES[signature.kind])
    opening = f"On requests such as “{request}”, " if request else "In these runs, "
    sentences = [f"{opening}{happens}.", _cascade(sample), _endings(sample), _leftovers(sample)]
    return title, " ".join(filter(None, sentences))


def share_sentence(count: int, share: float) -> str:
    percent = f"{share:.0%}" if share >= 0.01 else "Under 1%"
    return f"{percent} of failures ({count:,} run{'s' if count != 1 else ''})."


def _describe_unexplained(
    signature: Signature, sample: Sequence[Summary], who: str, request: str, is_shared: bool
) -> tuple[str, str]:
    did = f"after {signature.tool}" if signature.tool else f"with {who}"
    about = (
        f": “{excerpt(request, 60)}”"
        if request and is_shared
        else ", on assorted requests"
        if request
        else ""
    )
    asked = (
        f"{'Requests like' if is_shared else 'Assorted requests, such as'} “{request}”"
        if request
        else "These"
    )
    action = f"The last action of {who} was {signature.tool}" if signature.tool else "No tool was called"
    lead = sample[0].suspects[0]
    return (
        f"No error, but failed {did}{about}",
        f"{asked} were judged failures, though no step raised an error. {action}. "
        f"Less certain: the runs are grouped by what was asked and last done. In the first example, look at "
        f"step {lead.step_id}{f' by {lead.agent}' if lead.agent else ''}. {lead.reason}",
    )


def _quotes_status(summary: Summary) -> int:
    """1 if the first number in the message is the status code, which is worth showing unmasked."""
    number = re.search(r"\b\d+\b", summary.origin.text) if summary.origin else None
    return int(bool(number and summary.signature and number[0] == str(summary.signature.status_code)))


def _typical_request(sample: Sequence[Summary]) -> tuple[str, bool]:
    """The request most like the others, and whether they are much alike."""
    asked = [(one.task, words(one.task)) for one in sample[:30] if one.task]
    if not asked:
        return "", False
    likeness = [sum(overlap(mine, theirs) for _, theirs in asked) for _, mine in asked]
    best = max(likeness)
    request = _GREETING.sub("", asked[likeness.index(best)][0])
    return excerpt(request, 110), len(asked) == 1 or (best - 1) / (len(asked) - 1) >= 0.3


def _cascade(sample: Sequence[Summary]) -> str:
    storms: dict[str, dict[str, float]] = {}
    for one in sample:
        for finding in one.findings:
            if finding.kind in _CASCADES and finding.multiplier:
                storms.setdefault(finding.kind, {})[one.trace_id] = finding.multiplier
    kind = max(storms, key=lambda kind: len(storms[kind]), default=None)
    if kind is None or len(storms[kind]) < 0.2 * len(sample):
        return ""
    calls = median(storms[kind].values())
    portion = _portion(len(storms[kind]), len(sample))
    return f"In {portion}, {_CASCADES[kind]}: about {calls:.0f} calls where one would do."


def _endings(sample: Sequence[Summary]) -> str:
    phrases = ENDINGS | {"stated": "got past it but was still judged a failure"}
    endings = Counter(one.ending for one in sample).most_common(2)
    told = [f"{phrases[ending]} in {_portion(count, len(sample))}" for ending, count in endings]
    return f"The run {phrases[endings[0][0]]}." if len(told) == 1 else f"The run {', and '.join(told)}."


def _leftovers(sample: Sequence[Summary]) -> str:
    count = sum(any(finding.kind == "inconsistent_state" for finding in one.findings) for one in sample)
    return (
        f"In {_portion(count, len(sample))}, changes were left half made."
        if count >= 0.3 * len(sample)
        else ""
    )


def _portion(count: int, total: int) -> str:
    return "every case" if count == total else f"{count / total:.0%} of cases"


def _listed(names: list[str]) -> str:
    if len(names) > 3:
        return f"{names[0]}, {names[1]} or one of {len(names) - 2} other agents"
    return " or ".join(names)
