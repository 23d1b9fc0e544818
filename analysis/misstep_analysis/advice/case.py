"""What an adviser is given."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from misstep_analysis.content import excerpt
from misstep_analysis.patterns.model import Advice, Cause
from misstep_storage.summary import Origin, Signature, Summary


@dataclass(slots=True)
class Case:
    """Quote text from `failures` only: a pattern cites those traces, and is remade if one is erased."""

    # The pattern's commonest signature.
    signature: Signature
    # A sample, most typical first. Each has an `origin`.
    failures: Sequence[Summary]
    # A sample of comparable successes.
    successes: Sequence[Summary]
    causes: Sequence[Cause]

    @property
    def origins(self) -> list[tuple[Summary, Origin]]:
        return [(failure, failure.origin) for failure in self.failures if failure.origin]

    def instruction(self, text: str, evidence: Sequence[Summary], why: str = "") -> Advice:
        """Advice whose part between “ and ” is to be pasted into the agent's prompt."""
        paste = text.replace("“", '"').replace("”", '"')
        return Advice(
            kind="prompt",
            text=f"Add to the instructions of {self.signature.agent or 'the agent'}: “{paste}” {why}".strip(),
            trace_ids=cited(evidence),
        )


def cited(evidence: Sequence[Summary]) -> list[str]:
    return list(dict.fromkeys(one.trace_id for one in evidence))[:3]


def commonest(quotes: Sequence[tuple[Summary, str]], count: int) -> tuple[str, list[Summary]]:
    """The most frequent texts as a phrase, and a run for each, which the advice must cite."""
    texts = [text for text, _ in Counter(sorted(text for _, text in quotes)).most_common(count)]
    sources = {text: failure for failure, text in reversed(quotes)}
    return " or ".join(f"'{excerpt(text, 80)}'" for text in texts), [sources[text] for text in texts]
