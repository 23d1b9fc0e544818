"""Adds the Structs that routes take and return to FastAPI's OpenAPI document."""

from collections.abc import Sequence
from typing import Any

import msgspec
from fastapi import FastAPI

from misstep_api.web.errors import Problem
from misstep_api.web.routing import Operation


def describe(app: FastAPI, operations: Sequence[Operation]) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    document = FastAPI.openapi(app)
    types = [Problem, *(t for op in operations for t in (op.body_type, op.reply_type) if t is not None)]
    schemas, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    content = {t: {"application/json": {"schema": schema}} for t, schema in zip(types, schemas, strict=True)}
    document["components"] = {
        "schemas": components,
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
    }
    document["security"] = [{}, {"key": []}]
    for method, path, body_type, reply_type in operations:
        entry = document["paths"].get(path, {}).get(method)
        if entry is None:
            continue
        replies = entry["responses"]
        replies.pop("422", None)
        if body_type is not None:
            entry["requestBody"] = {"required": True, "content": content[body_type]}
        if reply_type is not None:
            replies[min(replies)]["content"] = content[reply_type]
        replies.setdefault(
            "4XX", {"description": "Refused; the reply says why.", "content": content[Problem]}
        )
        replies.setdefault(
            "503", {"description": "Try again after `Retry-After`.", "content": content[Problem]}
        )
    return document
