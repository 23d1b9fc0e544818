"""`misstep keys`."""

from typing import get_args

import click
import msgspec

from misstep_api.keys import KeyRing, Role
from misstep_api.options import json_option
from misstep_api.output import format_time, note, print_json, print_table
from misstep_api.wiring import open_services


@click.group()
@click.pass_context
def keys(context: click.Context) -> None:
    """Make, list and revoke API keys."""
    context.obj = lambda: KeyRing(context.with_resource(open_services()).store.documents)


@keys.command()
@click.option("--role", type=click.Choice(get_args(Role)), required=True)
@click.option("--name", default="", help="What the key is for.")
@json_option
@click.pass_context
def create(context: click.Context, role: Role, name: str, as_json: bool) -> None:
    """Make a key and print it, once."""
    key, secret = context.obj().create(role, name)
    if as_json:
        print_json({**msgspec.structs.asdict(key), "key": secret})
    else:
        note(f"Key {key.id} has the role {role}. Keep it now; only its hash is stored.")
        click.echo(secret)


@keys.command("list")
@json_option
@click.pass_context
def list_keys(context: click.Context, as_json: bool) -> None:
    """List the stored keys."""
    found = context.obj().list()
    if as_json:
        print_json({"items": found})
    else:
        rows = [(key.id, key.role, key.name, format_time(key.created_ns)) for key in found]
        print_table(["Id", "Role", "Name", "Created (UTC)"], rows, "There are no keys.")


@keys.command()
@click.argument("key_id")
@click.pass_context
def revoke(context: click.Context, key_id: str) -> None:
    """Stop accepting a key."""
    context.obj().revoke(key_id)
    note(f"Key {key_id} is revoked.")


COMMANDS = [keys]
