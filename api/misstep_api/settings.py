"""Settings, read from `MISSTEP_*` environment variables."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from misstep_storage.contract import BadRequest


class Settings(Struct, kw_only=True, frozen=True):
    """Those that the whole program shares. Each feature has a Struct for its own."""

    data_dir: str = "~/.misstep"
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 4318
    # Comma-separated `role:key` pairs, beside the keys that `misstep keys` stores.
    api_keys: str = ""
    require_keys: bool = False
    redaction_key: Annotated[str, Meta(min_length=16)] | None = None
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"
    # Off where Airflow runs the jobs.
    scheduler: bool = True
    analysis_interval_seconds: Annotated[float, Meta(gt=0)] = 60
    hot_days: Annotated[float, Meta(ge=0, le=10_000)] = 7
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def data_path(self) -> Path:
        return Path(self.data_dir).expanduser()


def from_environment[S: Struct](
    settings_type: type[S], prefix: str = "MISSTEP_", environment: Mapping[str, str] = os.environ
) -> S:
    """Fills each field from the variable `prefix` + its upper-case name. Lists and maps are JSON."""
    values = {}
    for field in msgspec.structs.fields(settings_type):
        variable = prefix + field.name.upper()
        if text := environment.get(variable):
            try:
                values[field.name] = _parse(text, field.type)
            except msgspec.DecodeError as error:
                raise BadRequest(f"{variable} is not valid: {error}") from None
        elif field.required:
            raise BadRequest(f"{variable} must be set")
    return settings_type(**values)


def _parse(text: str, wanted: type) -> object:
    kinds = msgspec.inspect
    info = kinds.type_info(wanted)
    structured = (kinds.CollectionType, kinds.DictType, kinds.StructType)
    if any(isinstance(option, structured) for option in getattr(info, "types", [info])):
        return msgspec.json.decode(text, type=wanted)
    return msgspec.convert(text, wanted, strict=False)
