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


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and value >= 0


# A wrong value would otherwise show only later, inside the user's calls or in the sending thread.
_CHECKS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "endpoint": (lambda value: isinstance(value, str), "a URL"),
    "sampling": (lambda value: value in ("all", "tiers"), "'all' or 'tiers'"),
    "sample_rate": (lambda value: _is_amount(value) and value <= 1, "from 0 to 1"),
    "redaction_rules": (lambda value: not isinstance(value, str), "a list of rules"),
    "clock": (lambda value: value is None or (callable(value) and type(value()) is int), "like time.time_ns"),
    **dict.fromkeys(("queue_bytes", "spool_bytes", "exit_timeout"), (_is_amount, "a number of at least 0")),
}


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
        queue_bytes=24 << 20,
        spool_bytes=512 << 20,
        exit_timeout=3.0,
        follow_threads=True,
    )
    environment = {name: os.environ.get(f"MISSTEP_{name.upper()}") or None for name in _FROM_ENVIRONMENT}
    settings: Any = dict.fromkeys(Settings.__annotations__)
    for source in (defaults, environment, given):
        settings |= {name: value for name, value in source.items() if value is not None}
    for name, (is_valid, wanted) in _CHECKS.items():
        if not is_valid(settings[name]):
            raise ValueError(f"{name} must be {wanted}, not {settings[name]!r}.")
    completed: Settings = settings | {"state_dir": state_dir(settings["state_dir"])}
    return completed


def state_dir(given: str | os.PathLike[str] | None) -> str:
    """Absolute, as the program may change directory. With no home, it is one that cannot be written."""
    if not given and (data_dir := os.environ.get("MISSTEP_DATA_DIR")):
        given = f"{data_dir}/sdk"
    path = os.path.expanduser(given or f"{os.environ.get('XDG_STATE_HOME') or '~/.local/state'}/misstep")  # noqa: PTH111
    return os.devnull if path.startswith("~") else os.path.abspath(path)  # noqa: PTH100
