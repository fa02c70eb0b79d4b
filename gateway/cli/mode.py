"""`gateway mode`."""

from pathlib import Path

import click

from gateway.cli.connection import connection_options, note_option
from gateway.cli.status import describe
from gateway.client import Client


@click.command()
@click.argument("mode", type=click.Choice(["observe", "backup", "active"]))
@connection_options
@note_option
def command(mode: str, data: Path | None, url: str | None, note: str) -> None:
    """Switch the running gateway's mode.

    \b
    observe  The plant's own controls drive, and the gateway writes nothing.
    backup   The backup drives. This takes the agent off at once.
    active   The agent drives, behind the shield. This also lifts a lock-out.
    """
    click.echo(describe(Client.from_options(data, url, operator=True).mode(mode, note)))
