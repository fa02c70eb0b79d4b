"""`gateway archive`"""

from pathlib import Path

import click

from gateway.cli.spans import Moment


@click.command("archive")
@click.option("--data", required=True, type=click.Path(path_type=Path), help="The gateway's data folder.")
@click.option("--before", required=True, type=Moment(), help="ISO 8601, UTC unless it has a zone.")
@click.option("--to", required=True, type=click.Path(path_type=Path), help="A new file for the archive.")
def command(data: Path, before: float, to: Path) -> None:
    """Move old steps into a journal of their own. They are no longer learned from. Stop the service first."""
    from gateway.history.archive import archive

    head = archive(data, before, to)
    click.echo(f"Archived the records up to {head.position:,}. To verify: gateway audit --data {to} --head {head}")
