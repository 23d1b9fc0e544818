"""Words a pattern as a colleague would: who, doing what, with which tool, and what went wrong."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from misstep_analysis.content import excerpt, overlap, without_greeting, words
from misstep_analysis.diagnosis.masking import MASK
from misstep_analysis.diagnosis.outcomes import ENDINGS
from misstep_analysis.diagnosis.signatures import UNEXPLAINED
from misstep_storage.summary import Signature, Summary

EXAMPLES = 5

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
    "vertical_amplification": "The call is {}retried",
    "horizontal_amplification": "Retries {}compound along the pipeline",
    "recursive_amplification": "The whole delegation is {}retried",
    "shadow_retry": "The model {}tries again with small changes",
}
_SMALL_TALK = words(
    "a an the i me my we our you your it its is are was be been am do does did can could would will should "
    "to of for in on at from with by about and or but if so that this these some few any there here what "
    "which how please hi hello hey like want need help assist assistance make have has had really just "
    "because know"
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[。！？])")


def describe(signature: Signature, sample: Sequence[Summary]) -> tuple[str, str]:
    """The title and the note. `sample` begins with a run that has `signature`."""
    # A person may have merged in the failures of other tools.
    callers = (one.signature for one in sample if one.signature and one.signature.tool == signature.tool)
    agents = Counter(caller.agent for caller in callers if caller.agent)
    who = _listed([agent for agent, _ in agents.most_common()]) or "the agent"
    request, topic = _typical_request(sample)
    if signature.kind == UNEXPLAINED:
        return _describe_unexplained(signature, sample, who, request, topic)
    origin = sample[0].origin
    code = f"HTTP {signature.status_code}" if signature.status_code else None
    label = ", ".join(filter(None, (signature.error_type, code)))
    said = f"“{excerpt(origin.text, 160)}”" if origin and origin.text else "no message"
    message = signature.message.replace("<n>", str(signature.status_code or "<n>"), _quotes_status(sample[0]))
    fields = {
        "who": who,
        "where": signature.tool or signature.step or (who if signature.agent else "the model"),
        "message": excerpt(MASK.sub("…", message.replace("<n>", "N")), 90)
        or label
        or "no message was recorded",
        "quote": f"{said} ({label})" if label else said,
    }
    title, happens = (phrase.format_map(fields) for phrase in _PHRASES[signature.kind])
    opening = f"On requests such as “{request}”, " if request else "In these runs, "
    parts = [f"{opening}{happens}.", _cascade(sample), _endings(sample), _leftovers(sample)]
    return title, " ".join(filter(None, parts))


def leading_agent(sample: Sequence[Summary]) -> str | None:
    """The agent in which the failures most often begin, unless they are spread over many."""
    agents = Counter(one.signature.agent for one in sample if one.signature)
    [(agent, count)] = agents.most_common(1)
    return agent if 3 * count >= len(sample) or len(agents) <= 3 else None


def share_sentence(count: int, share: float) -> str:
    percent = f"{share:.0%}" if share >= 0.01 else "Under 1%"
    return f"{percent} of failures ({count:,} run{'s' if count != 1 else ''})."


def _describe_unexplained(
    signature: Signature, sample: Sequence[Summary], who: str, request: str, topic: str
) -> tuple[str, str]:
    if signature.tool:
        title, action = f"after {signature.tool}", f"The last action of {who} was {signature.tool}"
    else:
        doer = leading_agent(sample)
        several = len({agent for one in sample for agent in one.agents}) > 1
        title = "with no tool called" if signature.step == "replying" else f"from {signature.step}"
        title += f" ({doer})" if doer and several else ""
        action = f"The likeliest origin is {who if doer else 'one of many agents'} {signature.step}"
    about = f": “{topic}”" if topic else ", on varied requests" if signature.tool else ""
    asked = f"Runs on {'requests like' if topic else 'varied requests, such as'} “{request}”"
    return (
        f"Wrong outcome {title}{about}",
        f"{asked if request else 'These runs'} were judged failures, though no error explains them. "
        f"{action}. They are grouped by what was asked and done, so they may not share one fault: "
        f"read the suspects of a few examples.",
    )


def _quotes_status(summary: Summary) -> int:
    """1 if the first number in the message is the status code, which is worth showing unmasked."""
    number = re.search(r"\b\d+\b", summary.origin.text) if summary.origin else None
    return int(bool(number and summary.signature and number[0] == str(summary.signature.status_code)))


def _typical_request(sample: Sequence[Summary]) -> tuple[str, str]:
    """The request most like the others, and its most typical sentence if they have much in common.

    It is that of an example, since alerts and reports quote the title and are erased with the examples.
    """
    asked = [(one.task, words(one.task) - _SMALL_TALK) for one in sample[:30] if one.task]
    quotable = asked[: sum(bool(one.task) for one in sample[:EXAMPLES])]
    if not quotable:
        return "", ""
    task, _ = max(quotable, key=lambda mine: sum(overlap(mine[1], theirs) for _, theirs in asked))
    request = without_greeting(task)
    uses = Counter(word for _, found in asked for word in found)
    shared = {word for word, count in uses.items() if 2 * count > len(asked)}
    sentence = max(_SENTENCE_END.split(request), key=lambda one: len(words(one) & shared))
    alike = len(words(sentence) & shared) > 1 and len(asked) > 1
    return excerpt(request, 110), excerpt(sentence.rstrip(". "), 70) if alike else ""


def _cascade(sample: Sequence[Summary]) -> str:
    storms: dict[str, dict[str, float]] = {}
    for one in sample:
        for finding in one.findings:
            if finding.kind in _CASCADES and finding.multiplier:
                storms.setdefault(finding.kind, {})[one.trace_id] = finding.multiplier
    kind = max(storms, key=lambda kind: len(storms[kind]), default=None)
    if kind is None or len(storms[kind]) < 0.2 * len(sample):
        return ""
    happens = _CASCADES[kind].format(_how_often(len(storms[kind]), len(sample)))
    return f"{happens}, making about {median(storms[kind].values()):.0f} calls where one would do."


def _endings(sample: Sequence[Summary]) -> str:
    phrases = ENDINGS | {"stated": "got past it but was still judged a failure"}
    endings = Counter(one.ending for one in sample).most_common(2)
    return (
        f"The run {', and '.join(_how_often(count, len(sample)) + phrases[key] for key, count in endings)}."
    )


def _leftovers(sample: Sequence[Summary]) -> str:
    count = sum(any(finding.kind == "inconsistent_state" for finding in one.findings) for one in sample)
    return (
        f"Changes were {_how_often(count, len(sample))}left half made." if count >= 0.3 * len(sample) else ""
    )


def _how_often(count: int, total: int) -> str:
    """Nothing for always, and else an adverb with its space."""
    share = count / total
    return "" if share == 1 else "usually " if share > 0.6 else "often " if share > 0.3 else "sometimes "


def _listed(names: list[str]) -> str:
    if len(names) > 3:
        return f"{names[0]}, {names[1]} or one of {len(names) - 2} other agents"
    return " or ".join(names)
