"""`gateway surprise`."""

from pathlib import Path

import click

from gateway.cli.connection import connection_options, note_option
from gateway.cli.status import describe
from gateway.client import Client


@click.command()
@click.argument("answer", type=click.Choice(["accept", "discard"]))
@connection_options
@note_option
def command(answer: str, data: Path | None, url: str | None, note: str) -> None:
    """Settle the data that was set aside when the plant kept defying its predictions.

    \b
    accept   The plant has really changed: drop what was known, and learn anew.
    discard  The readings were wrong: forget them, and keep what was known.

    The agent stays locked out until `gateway mode active`.
    """
    click.echo(describe(Client.from_options(data, url, operator=True).surprise(answer, note)))
