"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, get_args

import click

from misstep.model import Outcome
from misstep_api.filters import Filters, Scope

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
cursor_option = click.option("--cursor", help="Go on from an earlier page.")


def limit_option[F: Callable[..., Any]](default: int) -> Callable[[F], F]:
    return click.option("--limit", type=click.IntRange(1, 1000), default=default, show_default=True)


def filter_options[F: Callable[..., Any]](command: F) -> F:
    return _with_fields_of(Filters, command)


def scope_options[F: Callable[..., Any]](command: F) -> F:
    return _with_fields_of(Scope, command)


def _with_fields_of[F: Callable[..., Any]](filters: type[Filters | Scope], command: F) -> F:
    for name in reversed([field.name for field in fields(filters)]):
        kind = click.Choice(get_args(Outcome)) if name == "outcome" else str
        is_time = name in ("since", "until")
        about = "An ISO 8601 time, or an age such as 24h." if is_time else f"Only with this {name}."
        command = click.option(f"--{name}", type=kind, help=about)(command)
    return command
