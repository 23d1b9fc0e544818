"""Reads the filter bar."""

from dataclasses import fields
from typing import Annotated

import msgspec
from fastapi import Depends, Request

from misstep_api.filters import Filters
from misstep_storage.contract import BadRequest


async def _filters(request: Request) -> Filters:
    """A form sends its empty fields too, and they mean "any"."""
    given = {
        field.name: value for field in fields(Filters) if (value := request.query_params.get(field.name))
    }
    try:
        return msgspec.convert(given, Filters)
    except msgspec.ValidationError as error:
        raise BadRequest(f"a filter is not valid: {error}") from None


FilterBar = Annotated[Filters, Depends(_filters)]
