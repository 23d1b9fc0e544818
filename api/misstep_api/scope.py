"""The filters that make sense for figures about many runs at once."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

from misstep_api.filters import Filters
from misstep_storage.contract import TraceFilter

if TYPE_CHECKING:
    from misstep_api.wiring import Services

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Scope:
    """`since` and `until` take an ISO 8601 time or an age such as `24h`."""

    project: str | None = None
    release: str | None = None
    since: str | None = None
    until: str | None = None

    def resolve(self, services: "Services") -> TraceFilter:
        return Filters(**asdict(self)).resolve(services)


def scope_options(command: F) -> F:
    for name in ("until", "since"):
        command = click.option(f"--{name}", help="An ISO 8601 time, or an age such as 24h.")(command)
    for name in ("release", "project"):
        command = click.option(f"--{name}", help=f"Only with this {name}.")(command)
    return command
