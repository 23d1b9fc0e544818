"""How to reach the search server: `MISSTEP_SEARCH_*`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class SearchSettings(Struct, kw_only=True, frozen=True):
    # One or more, separated by commas.
    url: str
    username: str | None = None
    password: str = ""
    api_key: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    index_prefix: Annotated[str, Meta(pattern="^[a-z0-9][a-z0-9_]{0,60}$")] = "misstep"
    index_period: Literal["day", "month"] = "month"
    shards: Annotated[int, Meta(ge=1)] = 1
    replicas: Annotated[int, Meta(ge=0)] = 1
