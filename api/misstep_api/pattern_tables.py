"""The report on patterns that `patterns`, `analyze`, `diagnose` and `demo` print."""

import re
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from misstep_analysis.patterns import Pattern
from misstep_api.output import format_time, print_table, printable, terminal
from misstep_storage.contract import Page

_TOLD_IN_FULL = 5
_LISTED = 40
_FENCE = re.compile(r"\n```\w*$", re.MULTILINE)
_COMPACT: dict[str, Any] = {"box": box.SIMPLE_HEAD, "pad_edge": False, "padding": (0, 1, 0, 0)}


def print_report(page: Page[Pattern], in_full: int = _TOLD_IN_FULL) -> None:
    """A table of the patterns by impact, then a note on each of the first that are still open."""
    console = terminal()
    console.print(Text(printable(page.note or ""), style="bold"))
    if not page.items:
        return
    table = Table("#", Column("Pattern", overflow="fold"), "Runs", "Impact", "Id", **_COMPACT)
    for place, one in enumerate(page.items[:_LISTED], 1):
        status = "" if one.status in ("new", "ongoing") else f"{one.status}: "
        title = Text.assemble((status, "yellow"), printable(one.title))
        table.add_row(
            str(place), title, f"{one.count:,} ({one.share:.0%})", f"{one.impact.score:.1f}", one.id
        )
    console.print(table)
    if len(page.items) > _LISTED or page.next:
        console.print("There are more: see `misstep patterns --json`.\n")
    active = [
        (place, one) for place, one in enumerate(page.items, 1) if one.status not in ("resolved", "ignored")
    ]
    for place, pattern in active[:in_full]:
        _print_note(f"{place}. {pattern.title}", pattern, _key_facts(pattern))


def print_pattern(pattern: Pattern) -> None:
    """All that is known of one pattern."""
    impact = pattern.impact
    parts = " + ".join(f"{name} {value:.1f}" for name, value in impact.parts.items())
    status = f"{pattern.status} (fixed in {pattern.resolved_in})" if pattern.resolved_in else pattern.status
    facts = [
        ("Status", status),
        ("Seen", f"{format_time(pattern.first_seen_ns)} to {format_time(pattern.last_seen_ns)} UTC"),
        (
            "Impact",
            f"{impact.score:.1f} = ({parts}) x trend {impact.trend:g} x certainty {impact.certainty:g}",
        ),
    ]
    _print_note(f"{pattern.id}  {pattern.title}", pattern, facts + _key_facts(pattern))
    print_table(
        ["Variant", "Runs", "Agent", "Message"],
        ([one.fingerprint, one.count, one.agent, one.message] for one in pattern.variants),
    )


def _key_facts(pattern: Pattern) -> list[tuple[str, str]]:
    impact = pattern.impact
    costs = [
        (impact.users, f"{impact.users:,} users"),
        (impact.sessions, f"{impact.sessions:,} sessions"),
        (impact.wasted_tokens, f"{impact.wasted_tokens:,} tokens wasted"),
        (impact.wasted_cost_usd >= 0.005, f"${impact.wasted_cost_usd:,.2f}"),
        (impact.value_lost, f"{impact.value_lost:,.0f} of business value lost"),
    ]
    facts = [("Cost", ", ".join(text for amount, text in costs if amount))]
    facts += [("Review", f"{pattern.review.description} ({pattern.review.model})")] if pattern.review else []
    facts += [("Likely cause", cause.explanation) for cause in pattern.causes]
    facts += [("Onset", pattern.onset.explanation)] if pattern.onset else []
    facts += [("Fix", _FENCE.sub("", advice.text)) for advice in pattern.advice]
    return [*facts, ("Examples", " ".join(pattern.example_trace_ids[:2]))]


def _print_note(heading: str, pattern: Pattern, facts: Sequence[tuple[str, str]]) -> None:
    console = terminal()
    console.print(Text(printable(heading), style="bold"))
    lines = [Text.assemble((f"{name}: ", "cyan"), printable(text)) for name, text in facts if text]
    console.print(
        Padding(Text("\n").join([Text(printable(pattern.description)), *lines]), (0, 0, 1, 3), expand=False)
    )
