"""The options of `misstep.init`."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

DEFAULT_ENDPOINT = "http://127.0.0.1:4318"
_FROM_ENVIRONMENT = (
    "endpoint",
    "api_key",
    "project",
    "release",
    "commit",
    "prompt_version",
    "sampling",
    "redaction_key",
)


class Options(TypedDict, total=False):
    api_key: str | None
    project: str | None
    release: str | None
    commit: str | None
    prompt_version: str | None
    sampling: Literal["all", "tiers"]
    sample_rate: float
    redact: bool
    redaction_key: str | bytes | None
    redaction_rules: Sequence[Any]
    compress: bool | None
    kafka: Mapping[str, Any]
    state_dir: str | os.PathLike[str]
    queue_bytes: int
    spool_bytes: int
    exit_timeout: float
    follow_threads: bool
    clock: Callable[[], int] | None


class Settings(Options):
    endpoint: str


def complete(given: Mapping[str, Any]) -> Settings:
    """Every option: as given, else from `MISSTEP_NAME` in the environment, else its default."""
    if unknown := given.keys() - Settings.__annotations__.keys():
        raise TypeError(f"misstep.init() has no option {min(unknown)!r}.")
    defaults = Settings(
        endpoint=DEFAULT_ENDPOINT,
        sampling="all",
        sample_rate=0.01,
        redact=True,
        redaction_rules=(),
        kafka={},
        state_dir=default_state_dir(),
        queue_bytes=24 << 20,
        spool_bytes=512 << 20,
        exit_timeout=3.0,
        follow_threads=True,
    )
    environment = {name: os.environ.get(f"MISSTEP_{name.upper()}") or None for name in _FROM_ENVIRONMENT}
    settings: Any = dict.fromkeys(Settings.__annotations__)
    for source in (defaults, environment, given):
        settings |= {name: value for name, value in source.items() if value is not None}
    if settings["sampling"] not in ("all", "tiers"):
        raise ValueError(f"sampling must be 'all' or 'tiers', not {settings['sampling']!r}.")
    if not 0 <= settings["sample_rate"] <= 1:
        raise ValueError(f"sample_rate must be from 0 to 1, not {settings['sample_rate']!r}.")
    completed: Settings = settings
    return completed


def default_state_dir() -> str:
    if data_dir := os.environ.get("MISSTEP_DATA_DIR"):
        return f"{data_dir}/sdk"
    return f"{os.environ.get('XDG_STATE_HOME') or '~/.local/state'}/misstep"
