"""For calls that break one of the tool's own rules, which the agent learns of only by failing."""

import re
from collections.abc import Iterator

from misstep_analysis.advice import values
from misstep_analysis.advice.case import Case
from misstep_analysis.blame import blamed_arguments, refusal_class
from misstep_analysis.patterns.model import Advice
from misstep_storage.summary import Origin

_PREAMBLE = re.compile(r"^\w*(?:error|exception)\s*:\s*", re.IGNORECASE)
_NUMBER = r"-?\d+(?:\.\d+)?"
_NUMERIC_FIELD = re.compile(rf'"(\w+)": ?({_NUMBER})')
_PRECAUTIONS = {
    "no_funds": "look up the balance behind {names}, and choose another if it does not cover the full amount",
    "sold_out": "look up what is left of each item in {names}, and offer another if there is too little",
    "not_found": "take {names} from an earlier lookup or from the user, and never make one up",
    "duplicate": "look up whether {names} already exists, and use that record if it does",
    "conflict": "read the record for {names} again, and base the change on what it now holds",
}


def advise(case: Case) -> Iterator[Advice]:
    refused = [(failure, origin) for failure, origin in case.origins if blamed_arguments(failure)]
    if not refused or case.signature.subject or any(values.advise(case)):
        return
    failure, origin = refused[0]
    arguments = blamed_arguments(failure)[:2]
    names = " and ".join(f"`{name}`" for name in arguments)
    summed = [(one, field) for one, seen in refused if (field := _summed_field(seen, arguments[0]))]
    if summed:
        precaution = (
            f"work out the total that it will require, and check that the `{summed[0][1]}` values in "
            f"`{arguments[0]}` add up to exactly that"
        )
    else:
        fallback = "check {names} against the data you have looked up"
        precaution = _PRECAUTIONS.get(refusal_class(failure) or "", fallback).format(names=names)
    yield case.instruction(
        f"Before calling {case.signature.tool}, {precaution}. Otherwise it is refused, as in "
        f"'{_PREAMBLE.sub('', origin.text)}'. If so, correct {names} from what the error says.",
        [failure, *(one for one, _ in summed or refused)],
    )


def _summed_field(origin: Origin, argument: str) -> str | None:
    """The field of a list whose sum the error quotes beside another figure."""
    quoted = {float(figure) for figure in re.findall(_NUMBER, origin.text.replace(",", ""))}
    amounts: dict[str, list[float]] = {}
    for field, amount in _NUMERIC_FIELD.findall(origin.arguments.get(argument, "")):
        amounts.setdefault(field, []).append(float(amount))
    sums = (field for field, parts in amounts.items() if len(parts) > 1 and round(sum(parts), 2) in quoted)
    return next(sums, None) if len(quoted) > 1 else None
