"""`gateway export`"""

from pathlib import Path

import click


@click.command("export")
@click.option("--data", required=True, type=click.Path(path_type=Path), help="The gateway's data folder.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A .csv, .jsonl or .parquet file.")
def command(data: Path, out: Path) -> None:
    """Write a row for each command, and for each observed or imported transition."""
    from gateway.journal import Reader
    from gateway.journal.export import export

    with Reader(data) as reader:
        click.echo(f"Wrote {export(reader, out):,} rows to {out}.")
