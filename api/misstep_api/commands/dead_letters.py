"""`misstep dead-letters`."""

from typing import IO

import click

from misstep_api.options import cursor_option, json_option, limit_option
from misstep_api.output import format_time, note, print_json, print_table, printable
from misstep_api.wiring import open_services


@click.group("dead-letters")
def dead_letters() -> None:
    """List, inspect and replay rejected input."""


@dead_letters.command("list")
@limit_option(100)
@cursor_option
@json_option
def list_letters(limit: int, cursor: str | None, as_json: bool) -> None:
    """List the letters with their causes, oldest first."""
    with open_services() as services:
        page = services.pipeline.dead_letters.page(limit, cursor)
    if as_json:
        print_json(page)
        return
    rows = [
        (letter.id, format_time(letter.received_ns), letter.source, letter.cause) for letter in page.items
    ]
    print_table(["Id", "Received", "Source", "Cause"], rows, empty="No input has been rejected.")
    if page.next:
        note(f"There are more: add --cursor {page.next}")


@dead_letters.command()
@click.argument("letter_id")
@json_option
def show(letter_id: str, as_json: bool) -> None:
    """Print a letter's content, to correct it and pass it to `replay --content`."""
    with open_services() as services:
        letter = services.pipeline.dead_letters.get(letter_id)
    if as_json:
        print_json(letter)
    else:
        note(letter.cause)
        click.echo(printable(letter.content or ""))


@dead_letters.command()
@click.argument("letter_ids", nargs=-1)
@click.option("--content", type=click.File("rb"), help="Corrected JSON to send in place of one letter's own.")
@json_option
def replay(letter_ids: tuple[str, ...], content: IO[bytes] | None, as_json: bool) -> None:
    """Send letters again, all of them unless some are named. Those that are stored are deleted."""
    from misstep_ingest.values import load_json

    if content and len(letter_ids) != 1:
        raise click.UsageError("--content needs exactly one letter id")
    try:
        corrected = load_json(content.read()) if content else None
    except ValueError as error:
        raise click.BadParameter(f"not valid JSON: {error}", param_hint="--content") from None
    with open_services() as services:
        pipeline = services.pipeline
        receipts = {key: pipeline.replay(key, corrected) for key in letter_ids or pipeline.dead_letters.ids()}
    if as_json:
        print_json(receipts)
    else:
        rows = [(key, receipt.accepted, "; ".join(receipt.rejected)) for key, receipt in receipts.items()]
        print_table(["Id", "Steps stored", "Still rejected"], rows, empty="There are no dead letters.")
    if any(receipt.rejected for receipt in receipts.values()):
        raise SystemExit(1)


@dead_letters.command()
@click.argument("letter_ids", nargs=-1, required=True)
def delete(letter_ids: tuple[str, ...]) -> None:
    """Give letters up."""
    with open_services() as services:
        letters = services.pipeline.dead_letters
        letters.delete(*[letters.get(key).id for key in letter_ids])


COMMANDS = [dead_letters]
