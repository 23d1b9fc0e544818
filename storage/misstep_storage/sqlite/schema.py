"""The file format. A released migration is never edited: append another."""

from collections.abc import Sequence

from misstep_storage.contract import HOUR_NS

APPLICATION_ID = 0x4D535450

_GROUP = (
    f"{{0}}.signature, {{0}}.time_ns / {HOUR_NS} * {HOUR_NS}, {{0}}.project, {{0}}.release, {{0}}.outcome"
)
_SUMS = ("weight", "tokens", "cost_usd", "wasted_tokens", "wasted_cost_usd", "wasted_seconds")


def _count(row: str, sign: int) -> str:
    return f"""
        INSERT INTO totals
        SELECT {_GROUP.format(row)}, {sign}, {", ".join(f"{sign} * {row}.{name}" for name in _SUMS)}
        WHERE {row}.outcome IS NOT NULL
        ON CONFLICT DO UPDATE
        SET {", ".join(f"{name} = {name} + excluded.{name}" for name in ("count", *_SUMS))};
    """


_UNCOUNT_OLD = f"""{_count("old", -1)}
    DELETE FROM totals
    WHERE (signature, time_ns, project, release, outcome) = ({_GROUP.format("old")}) AND count = 0;
"""

_VERSION_1 = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    # `outcome` is NULL until the first diagnosis. A missing release or signature is ''.
    f"""CREATE TABLE traces (
        id INTEGER PRIMARY KEY,
        trace_id TEXT NOT NULL UNIQUE,
        partition INTEGER NOT NULL,
        arrived_ns INTEGER NOT NULL,
        time_ns INTEGER,  -- NULL while only updates have come
        written_ns INTEGER,  -- NULL while it has no hot content
        pending_ns INTEGER,
        revision INTEGER NOT NULL DEFAULT 0,
        cold_location TEXT,
        outcome TEXT, project TEXT, release TEXT, signature TEXT, user_id TEXT, session_id TEXT,
        {", ".join(f"{name} REAL" for name in _SUMS)}
    )""",
    "CREATE INDEX traces_by_time ON traces (time_ns)",
    "CREATE INDEX hot_traces ON traces (time_ns) WHERE cold_location IS NULL",
    "CREATE INDEX pending_traces ON traces (pending_ns) WHERE pending_ns IS NOT NULL",
    "CREATE INDEX ageing_traces ON traces (written_ns) WHERE written_ns IS NOT NULL",
    # Never updated. AUTOINCREMENT keeps ids rising, which the text index's progress mark relies on.
    """CREATE TABLE fragments (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        trace INTEGER NOT NULL,
        digest BLOB NOT NULL,
        body BLOB NOT NULL,
        UNIQUE (trace, digest)
    )""",
    "CREATE TABLE summaries (trace INTEGER PRIMARY KEY, body BLOB NOT NULL)",
    """CREATE TABLE tags (
        tag TEXT, time_ns INTEGER, trace INTEGER, PRIMARY KEY (tag, time_ns, trace)
    ) WITHOUT ROWID""",
    f"""CREATE TABLE totals (
        signature TEXT, time_ns INTEGER, project TEXT, release TEXT, outcome TEXT,
        count INTEGER, {", ".join(f"{name} REAL" for name in _SUMS)},
        PRIMARY KEY (signature, time_ns, project, release, outcome)
    ) WITHOUT ROWID""",
    f"""CREATE TRIGGER count_diagnosed AFTER UPDATE OF outcome ON traces
        BEGIN {_UNCOUNT_OLD} {_count("new", 1)} END""",
    f"CREATE TRIGGER uncount_erased AFTER DELETE ON traces BEGIN {_UNCOUNT_OLD} END",
    "CREATE VIRTUAL TABLE words USING fts5 (terms, content='', detail=none, columnsize=0, tokenize=ascii)",
    # Each level of merging rewrites the whole index. By eights there are a third fewer than by fours.
    "INSERT INTO words (words, rank) VALUES ('automerge', 8), ('crisismerge', 32)",
    "CREATE TABLE words_progress (fragment INTEGER NOT NULL)",
    "INSERT INTO words_progress VALUES (0)",
    """CREATE TABLE documents (
        collection TEXT NOT NULL, key TEXT NOT NULL, version TEXT NOT NULL, body BLOB NOT NULL,
        UNIQUE (collection, key)
    )""",
    """CREATE TABLE citations (
        collection TEXT, key TEXT, trace_id TEXT, PRIMARY KEY (collection, key, trace_id)
    ) WITHOUT ROWID""",
    "CREATE INDEX citations_by_trace ON citations (trace_id)",
    """CREATE TRIGGER uncite AFTER DELETE ON documents
        BEGIN DELETE FROM citations WHERE collection = old.collection AND key = old.key; END""",
)

# The format version of a file is the number of these that it has been through.
MIGRATIONS: Sequence[Sequence[str]] = (_VERSION_1,)
