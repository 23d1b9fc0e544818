"""Fits what a caller passes into the typed fields of the model, so that the server never refuses a step."""

from functools import cache
from typing import Any

import msgspec

from misstep.model import Step, TraceInfo


def assign(record: Step | TraceInfo, fields: dict[str, Any]) -> None:
    """Sets fields from snapshots. `None` changes nothing; a value that fits no field becomes an attribute."""
    types = _types(type(record))
    for name, value in fields.items():
        if value is None:
            continue
        try:
            value = _fit(value, types[name])
        except KeyError, ValueError:
            name, value = "attributes", {name: value}
        setattr(record, name, record.attributes | value if name == "attributes" else value)


def _fit(value: Any, annotation: Any) -> Any:
    if isinstance(value, int | float) and annotation == str | None:
        return str(value)
    fitted = msgspec.convert(value, annotation, strict=False)
    if isinstance(fitted, float) and fitted - fitted != 0:
        raise ValueError("Not a finite number.")
    return fitted


@cache
def _types(record: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(record)}
