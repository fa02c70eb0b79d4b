"""`gateway certificate`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="certificates")
@click.option("--endpoint", metavar="URL", help="Also fetch this server's certificate, to pin it.")
@click.option("--uri", help="The gateway's application URI. Default: urn:HOSTNAME:safety-gateway.")
@click.option("--days", type=click.IntRange(1, 36500), default=1825, show_default=True, help="How long it is valid.")
def command(folder: Path, endpoint: str | None, uri: str | None, days: int) -> None:
    """Make the gateway's OPC UA client certificate in FOLDER, and print the [plant.security] table that uses it.

    Files that exist are kept.
    """
    from gateway.commissioning.enrolment import enrol

    table, advice = enrol(folder.absolute(), endpoint, uri, days)
    click.echo(table)
    click.echo("\n".join(advice), err=True)
