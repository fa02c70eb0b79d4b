"""`gateway import`"""

from pathlib import Path
from typing import Any

import click

_SECONDS = click.FloatRange(1e-6, 1e9)


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("csv", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--data", required=True, type=click.Path(path_type=Path), help="The gateway's data folder.")
@click.option("--timezone", default="UTC", show_default=True, help="Of times that name none, such as Europe/Berlin.")
@click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order of day, month and year.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark.")
@click.option("--encoding", default="utf-8", show_default=True, help="Of a file with no byte order mark.")
@click.option("--good-quality", multiple=True, metavar="CODE", help="A quality code that means good. May be repeated.")
@click.option("--max-gap", type=_SECONDS, metavar="SECONDS", help="Bridge a sensor's gaps up to this long by a line.")
@click.option("--period", type=_SECONDS, metavar="SECONDS", help="For a plant file in lockstep: one step of history.")
@click.option("--replace-excluded", is_flag=True, help="Also import the times whose earlier import was excluded.")
def command(
    file: Path, csv: tuple[Path, ...], data: Path, period: float | None, replace_excluded: bool, **options: Any
) -> None:
    """Add historian exports to the journal, for the shield to learn from. FILE is the plant file.

    Give all signals' files at once, and stop the service first.
    """
    from gateway.history.importing import import_history
    from gateway.plantfile import load
    from plant_adapters.historian import Options

    done = import_history(load(file), csv, data, Options(**options), period=period, replace_excluded=replace_excluded)
    fatal = f", {done.fatal:,} of them fatal" if done.fatal else ""
    click.echo(f"Imported {done.transitions:,} transitions{fatal}.")
    if done.left_out:
        click.echo("\n  ".join(["Left out:", *done.left_out]))
    if done.conflict:
        click.echo(f"The gateway last ran with a plant file under which they would not be used: {done.conflict}.")
