"""`gateway exclude`"""

from pathlib import Path
from typing import Any

import click

from gateway.cli.spans import span_of, span_options


@click.command("exclude")
@click.option("--data", required=True, type=click.Path(path_type=Path), help="The gateway's data folder.")
@span_options
@click.option("--note", required=True, help="Why. It goes into the journal.")
@click.option("--dry-run", is_flag=True, help="Only count. This works while the service runs.")
def command(data: Path, note: str, dry_run: bool, **span: Any) -> None:
    """Keep a span of the journal out of learning, for good. Stop the service first."""
    from gateway.history.exclusion import exclude

    count = exclude(data, span_of(**span), note, dry_run=dry_run)
    if dry_run:
        click.echo(f"{count:,} transitions would be excluded.")
    else:
        click.echo(f"Excluded {count:,} transitions. At its next start the gateway learns anew without them.")
