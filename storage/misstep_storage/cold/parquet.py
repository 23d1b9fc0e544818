"""The cold file format: a row for each step or update, whole as JSON, beside columns for outside queries."""

from collections.abc import Collection, Sequence

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from misstep.assembly import split_by_trace
from misstep.model import Fragment, Step, Update

FORMAT_VERSION = 1

_VERSION_KEY = b"misstep_format"
_TEXT_COLUMNS = ("step_id", "parent_step_id", "kind", "name", "agent", "tool", "model", "status")
_SCHEMA = pa.schema(
    [
        ("trace_id", pa.string()),
        *((name, pa.string()) for name in _TEXT_COLUMNS),
        ("start_ns", pa.int64()),
        ("end_ns", pa.int64()),
        ("step", pa.large_string()),
        ("update", pa.large_string()),
    ],
    metadata={_VERSION_KEY: str(FORMAT_VERSION)},
)


def encode(fragments: Sequence[Fragment]) -> bytes:
    rows = []
    for fragment in fragments:
        rows += [
            {**msgspec.structs.asdict(step), "step": msgspec.json.encode(step)} for step in fragment.steps
        ]
        rows += [
            {"trace_id": fragment.trace_id, "update": msgspec.json.encode(update)}
            for update in fragment.updates
        ]
    output = pa.BufferOutputStream()
    table = pa.Table.from_pylist(rows, _SCHEMA)
    pq.write_table(table, output, compression="zstd", write_statistics=["start_ns"], write_page_checksum=True)
    return bytes(output.getvalue())


def decode(content: bytes, trace_ids: Collection[str] | None = None) -> list[Fragment]:
    """The traces in a file, or those named. Raises `ValueError` for a damaged or newer file."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        version = int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, 0))
        if version != FORMAT_VERSION:
            raise ValueError(f"it has format {version} and this Misstep reads {FORMAT_VERSION}")
        table = file.read(["trace_id", "step", "update"], use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(str(error)) from error
    if trace_ids is not None:
        table = table.filter(pc.is_in(table["trace_id"], pa.array(trace_ids, pa.string())))
    return split_by_trace(
        [msgspec.json.decode(step, type=Step) for step in table["step"].drop_null().to_pylist()],
        [msgspec.json.decode(update, type=Update) for update in table["update"].drop_null().to_pylist()],
    )
