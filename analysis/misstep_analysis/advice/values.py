"""For arguments that a tool cannot read: relative dates, wrong formats, and values outside a set."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from misstep_analysis.advice.case import Case, commonest
from misstep_analysis.blame import blamed_arguments, refusal_class
from misstep_analysis.diagnosis.profiles import ANY_VALUE
from misstep_analysis.patterns.model import Advice
from misstep_analysis.value_shapes import shared_format
from misstep_storage.summary import Summary

_RELATIVE_DATE = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|(mon|tues|wednes|thurs|fri|satur|sun)day|weekend"
    r"|(next|last|this) (week|month|quarter|year)|in \w+ (day|week|month)s?|\w+ (day|week|month)s? ago)\b"
    r"|[今明后昨前][天日晚年]|[上下本这]个?(周|月|星期)|(周|星期)[一二三四五六日天末]",
    re.IGNORECASE,
)
_LAYOUT = re.compile(
    r"(?<![a-z])(?:Y{2,4}|MM|DD|HH)(?:[-/.:T ]?(?:Y{2,4}|MM|DD|HH|SS))+(?![a-z])|%[a-z](?:[-/.:T ]%[a-z])+"
    r"|ISO[ -]?\d{3,4}(?:-\d)?|RFC ?\d{3,4}|E\.164|IATA code",
    re.IGNORECASE,
)
_DEMAND = re.compile(
    r"(?:must be|should be|expected|expects|allowed(?: values)?(?: are)?|必须[是为]|应为)[:：]? ?"
    r"(.{3,120}?)(?:[,;，]? ?(?:\bbut\b|\bgot\b|\breceived\b|\bnot\b|收到)|[;。…]|\.?$|\. )",
    re.IGNORECASE,
)
_ABOUT_DATES = re.compile(r"\bdate|isoformat|time data|日期|时间", re.IGNORECASE)
_LONGEST_DATE = 40
_LEAST_ACCEPTED = 5


def advise(case: Case) -> Iterator[Advice]:
    blamed = Counter(
        name for failure in case.failures for name in blamed_arguments(failure) or _dates(failure)
    )
    if not blamed or case.signature.subject:
        return
    [(argument, _)] = blamed.most_common(1)
    given = [
        (failure, value) for failure, origin in case.origins if (value := origin.arguments.get(argument))
    ]
    if not given:
        return
    tool, said = case.signature.tool, case.origins[0][1].text
    relative = [(failure, value) for failure, value in given if _RELATIVE_DATE.search(value[:_LONGEST_DATE])]
    layout = _LAYOUT.search(said)
    if 2 * len(relative) >= len(given):
        examples, quoted = commonest(relative, 2)
        yield case.instruction(
            f"Before calling {tool}, turn a relative date such as {examples} into an absolute "
            f"date in {layout[0] if layout else 'YYYY-MM-DD'} format, and pass that as `{argument}`.",
            quoted + [failure for failure, _ in relative],
            "The prompt or a tool must also tell it today's date.",
        )
    elif refusal_class(given[0][0]) == "invalid" and (wanted := _wanted(case, argument, said, given)):
        examples, quoted = commonest(given, 2)
        yield case.instruction(
            f"The `{argument}` of {tool} must be {wanted}. Convert values such as {examples} "
            "before calling it.",
            [*quoted, *case.failures],
        )


def _dates(failure: Summary) -> list[str]:
    """Arguments with a relative date, where the refusal is about a date that it does not name."""
    origin = failure.origin
    if not (origin and refusal_class(failure) and _ABOUT_DATES.search(origin.text)):
        return []
    return [name for name, value in origin.arguments.items() if _RELATIVE_DATE.search(value[:_LONGEST_DATE])]


def _wanted(case: Case, argument: str, said: str, given: Sequence[tuple[Summary, str]]) -> str | None:
    """What the tool asked for, or else the format of the values that it accepted."""
    if layout := _LAYOUT.search(said):
        return f"in {layout[0]} format"
    if demand := _DEMAND.search(said):
        return demand[1]
    passed = (
        one.profile.arguments.get(case.signature.tool or "", {}).get(argument) for one in case.successes
    )
    accepted = [value for value in passed if value and value != ANY_VALUE]
    known = shared_format(accepted) if len(accepted) >= _LEAST_ACCEPTED else None
    return known.name if known and not any(re.fullmatch(known.pattern, value) for _, value in given) else None
