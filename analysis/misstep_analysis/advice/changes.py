"""For patterns that come with one prompt version or model."""

from collections import Counter
from collections.abc import Iterator

from misstep_analysis.advice.case import Case, cited
from misstep_analysis.patterns.baseline import facts_of
from misstep_analysis.patterns.model import Advice

_SETTINGS = {"prompt_version": "prompt", "model": "model"}


def advise(case: Case) -> Iterator[Advice]:
    for cause in case.causes:
        setting = _SETTINGS.get(cause.attribute.partition(".")[0])
        if setting is None:
            continue
        others = Counter(dict(facts_of(one)).get(cause.attribute) for one in case.successes)
        better = next((value for value, _ in others.most_common() if value not in (None, cause.value)), None)
        if better:
            yield Advice(
                kind="rollback",
                text=f"Go back to {setting} {better}, or look at what {cause.value} changed: "
                f"{cause.share_of_failures:.0%} of these runs use {cause.value}, against "
                f"{cause.share_of_successes:.0%} of comparable successes.",
                trace_ids=cited(
                    [one for one in case.failures if (cause.attribute, cause.value) in facts_of(one)]
                ),
            )
