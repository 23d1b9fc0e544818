"""How commands print: results on standard output, progress and notes on standard error."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click
import msgspec

from misstep_analysis.formats import utc

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


def format_time(nanoseconds: int) -> str:
    return utc(nanoseconds, "%Y-%m-%d %H:%M:%S")


def print_json(value: Any) -> None:
    click.echo(msgspec.json.encode(value))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def terminal(*, stderr: bool = False) -> Console:
    """A rich console that reads no markup in what it is given."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "Nothing found."
) -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(printable(name)), overflow="fold") for name in columns), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    terminal().print(table if table.row_count else empty)


@contextlib.contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """A bar, shown on a terminal only. Yields the function that advances it."""
    from rich.progress import Progress

    console = terminal(stderr=True)
    with Progress(
        console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bars:
        task = bars.add_task(label, total=total)
        yield lambda amount: bars.advance(task, amount)
