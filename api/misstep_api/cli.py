"""The command line."""

from typing import Any

import click

from misstep_api import commands
from misstep_api.discovery import exported_by
from misstep_api.output import printable
from misstep_storage.contract import BadRequest, NotFound, StoreUnavailable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on it.
        except (BadRequest, NotFound, StoreUnavailable, OSError) as error:
            raise click.ClickException(printable(str(error))) from error


@click.group(
    cls=_Commands,
    commands=[command for listed in exported_by(commands, "COMMANDS") for command in listed],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="misstep")
def cli() -> None:
    """Find which agent runs failed, at which step, and what to fix first.

    Try `misstep demo`. Data is kept in MISSTEP_DATA_DIR, by default ~/.misstep.
    """
