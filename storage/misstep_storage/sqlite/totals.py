"""Totals: whole hours from the table that triggers keep, and the rest from the traces."""

from collections.abc import Sequence

import msgspec

from misstep_storage.contract import DAY_NS, HOUR_NS, MEASURES, Dimension, Measure, Tally, TraceFilter
from misstep_storage.sqlite.database import IN_LIST, Database, as_list
from misstep_storage.sqlite.selection import Selection, select

_GROUPS = {
    "hour": f"time_ns / {HOUR_NS} * {HOUR_NS}",
    "day": f"time_ns / {DAY_NS} * {DAY_NS}",
    "project": "project",
    "release": "nullif(release, '')",
    "outcome": "outcome",
    "signature": "nullif(signature, '')",
}


def tally(
    database: Database, where: TraceFilter, by: Sequence[Dimension], sums: Sequence[Measure]
) -> list[Tally]:
    columns = ", ".join(
        f"t.{name}" for name in ("time_ns", "project", "release", "outcome", "signature", *sums)
    )
    sources = _sources(where)
    rows = " UNION ALL ".join(
        f"SELECT {columns}, {count} AS count FROM {selection.tables} WHERE {selection.where}"
        for selection, count in sources
    )
    groups = [_GROUPS[dimension] for dimension in by]
    totals = [f"sum({name})" for name in ("count", *sums)]
    found = database.query(
        f"SELECT {', '.join(groups + totals)} FROM ({rows}) {'GROUP BY' if by else ''} {', '.join(groups)}",
        [parameter for selection, _ in sources for parameter in selection.parameters],
    )
    names = [*("time_ns" if name in ("hour", "day") else name for name in by), "count", *sums]
    return [Tally(**dict(zip(names, row, strict=True))) for row in found if row[len(by)]]


def recount(database: Database) -> None:
    with database.writing() as connection:
        connection.execute("DELETE FROM totals")
        connection.execute(
            f"""INSERT INTO totals
                SELECT signature, {_GROUPS["hour"]}, project, release, outcome,
                       count(*), {", ".join(f"sum({name})" for name in MEASURES)}
                FROM traces WHERE outcome IS NOT NULL GROUP BY 1, 2, 3, 4, 5"""
        )


def _sources(where: TraceFilter) -> list[tuple[Selection, str]]:
    since, until = where.since_ns or 0, where.until_ns
    first_hour = -(-since // HOUR_NS) * HOUR_NS
    last_hour = 2**63 - 1 if until is None else until // HOUR_NS * HOUR_NS
    finer = (where.agent, where.tool, where.finding, where.user_id, where.session_id)
    if first_hour >= last_hour or any(value is not None for value in finer):
        return [_each_trace(where, since, until)]
    hours = Selection("totals t")
    hours.require("t.time_ns >= ? AND t.time_ns < ?", first_hour, last_hour)
    for name in ("project", "release", "outcome"):
        if (value := getattr(where, name)) is not None:
            hours.require(f"t.{name} = ? AND t.{name} != ''", value)
    if where.signatures is not None:
        hours.require(f"t.signature {IN_LIST}", as_list(where.signatures))
    edges = [(since, first_hour), (last_hour, until or 0)]
    return [(hours, "t.count"), *(_each_trace(where, start, end) for start, end in edges if start < end)]


def _each_trace(where: TraceFilter, since: int, until: int | None) -> tuple[Selection, str]:
    selection = select(msgspec.structs.replace(where, since_ns=since, until_ns=until))
    selection.require("t.outcome IS NOT NULL")
    return selection, "1"
