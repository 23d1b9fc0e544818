"""Decodes the trace model from JSON, keeping unknown fields and setting bad items aside.

`python -m misstep.wire` prints the model's JSON Schema.
"""

import re
from functools import cache
from typing import Any, NamedTuple, get_args

import msgspec

from misstep.model import SCHEMA_VERSION, Batch, Fragment, Record, Step, Update

# An escaped backslash and a whole pair are matched too, so that their halves are not taken for lone ones.
_SURROGATE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)


class WireError(ValueError):
    """The input is not JSON, or not the record that was expected."""


class Rejected(NamedTuple):
    """A step or update that could not be read: where it stood (`steps[3]`), why, and the item itself."""

    position: str
    cause: str
    item: Any


def decode_batch(data: bytes | dict[str, Any]) -> tuple[Batch, list[Rejected]]:
    """The readable part of a batch, and the rest. Raises `WireError` if the envelope itself is bad."""
    return _decode_envelope(data, Batch)


def decode_fragment(data: bytes | dict[str, Any]) -> tuple[Fragment, list[Rejected]]:
    """Like `decode_batch`. A step or update without a `trace_id` takes the fragment's."""
    return _decode_envelope(data, Fragment)


def decode[R: Record](data: bytes | dict[str, Any], record: type[R]) -> R:
    """Any one record, such as a `Step`. Raises `WireError`, which names the field at fault."""
    return _decode_exact(data, record) or _convert(_parse(data), record)


def json_schema() -> dict[str, Any]:
    """The schema of a batch, with every record under `$defs`. It allows unknown fields."""
    (batch, _), records = msgspec.json.schema_components([Batch, Fragment], ref_template="#/$defs/{name}")
    for record in records.values():
        del record["additionalProperties"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:misstep:trace:{SCHEMA_VERSION}",
        **batch,
        "$defs": records,
    }


def _decode_exact[R: Record](data: bytes | dict[str, Any], record: type[R]) -> R | None:
    try:
        return _decoder(record).decode(data) if isinstance(data, bytes) else msgspec.convert(data, record)
    except ValueError, RecursionError:
        return None


@cache
def _decoder[R: Record](record: type[R]) -> msgspec.json.Decoder[R]:
    return msgspec.json.Decoder(record)


def _decode_envelope[Envelope: (Batch, Fragment)](
    data: bytes | dict[str, Any], record: type[Envelope]
) -> tuple[Envelope, list[Rejected]]:
    if exact := _decode_exact(data, record):
        return exact, []
    fields = _parse(data)
    if not isinstance(fields, dict):
        raise WireError(f"Expected a {record.__name__.lower()} as a JSON object.")
    envelope = _convert({**fields, "steps": [], "updates": []}, record)
    inherited = {"trace_id": envelope.trace_id} if isinstance(envelope, Fragment) else {}
    rejected = []
    for name, item_record in (("steps", Step), ("updates", Update)):
        items = fields.get(name) or []
        if not isinstance(items, list):
            raise WireError(f"Expected `{name}` to be a list.")
        for index, item in enumerate(items):
            try:
                whole = inherited | item if isinstance(item, dict) else item
                getattr(envelope, name).append(_convert(whole, item_record))
            except WireError as error:
                rejected.append(Rejected(f"{name}[{index}]", str(error), item))
    return envelope, rejected


def _parse(data: bytes | dict[str, Any]) -> Any:
    if not isinstance(data, bytes):
        return data
    try:
        return msgspec.json.decode(_SURROGATE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data))
    except ValueError as error:
        raise WireError(str(error)) from error
    except RecursionError as error:
        raise WireError("JSON is nested too deeply.") from error


def _convert[R: Record](fields: Any, record: type[R]) -> R:
    try:
        return msgspec.convert(_keep_unknown(fields, record), record)
    except ValueError as error:
        raise WireError(str(error)) from error


def _keep_unknown(value: Any, record: type[Record]) -> Any:
    """Moves unknown fields into `extra`, at every level. A null stands for the field's default."""
    if isinstance(value, list):
        return [_keep_unknown(item, record) if isinstance(item, dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    parts = _parts(record)
    known, unknown = {}, {}
    for name, item in value.items():
        if name not in parts or (name == "extra" and not isinstance(item, dict | None)):
            unknown[name] = item
        elif item is not None:
            part = parts[name]
            known[name] = _keep_unknown(item, part) if part else item
    if unknown:
        known["extra"] = known.get("extra", {}) | unknown
    return known


@cache
def _parts(record: type[Record]) -> dict[str, type[Record] | None]:
    """Each field's name, and the record that it holds if it holds one."""
    return {
        field.name: next((held for held in (field.type, *get_args(field.type)) if _is_record(held)), None)
        for field in msgspec.structs.fields(record)
    }


def _is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Record)


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(json_schema())).decode())
