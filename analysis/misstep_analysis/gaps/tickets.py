"""A gap as the API shows it, and as a ticket for whoever keeps the knowledge base."""

from collections.abc import Sequence

from msgspec import Struct

from misstep_analysis.markdown import inert

_ASKED_IN_DRAFT = 5


class KnowledgeGap(Struct, kw_only=True):
    """One topic. `count` is of runs, and `title` is its most typical question."""

    id: str
    title: str
    count: int
    users: int
    keywords: list[str]
    # Distinct wordings, commonest first.
    questions: list[str]
    # The retrievers and tools that came back empty.
    tools: list[str]
    first_seen_ns: int
    last_seen_ns: int
    # A run for each of `questions`.
    example_trace_ids: list[str]
    # A knowledge-base entry in Markdown, whose answer is left to a person.
    draft: str


def draft_entry(title: str, questions: Sequence[str], keywords: Sequence[str]) -> str:
    others = [f"- {inert(question)}" for question in questions if question != title][:_ASKED_IN_DRAFT]
    parts = [f"### {inert(title)}", "**Answer:** _to be written by someone who knows_"]
    parts += ["Also asked as:", "\n".join(others)] if others else []
    parts += [f"Keywords: {inert(', '.join(keywords))}"] if keywords else []
    return "\n\n".join(parts)


def ticket(gap: KnowledgeGap) -> str:
    """Markdown for an issue tracker."""
    users = f" from {gap.users:,} users" if gap.users else ""
    searched = f" in {inert(', '.join(gap.tools))}" if gap.tools else ""
    examples = zip(gap.questions[:_ASKED_IN_DRAFT], gap.example_trace_ids, strict=False)
    return "\n\n".join(
        [
            f"# Knowledge gap: {inert(gap.title)}",
            f"{gap.count:,} runs{users} found nothing on this{searched}.",
            "## Examples",
            "\n".join(f"- {inert(question)} (trace {inert(trace_id)})" for question, trace_id in examples),
            "## Draft entry",
            f"{gap.draft}\n",
        ]
    )
