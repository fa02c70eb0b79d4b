"""`gateway reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gateway.cli.progress import progress

if TYPE_CHECKING:
    from gateway.reproduce.hans.experiments import Setup
    from gateway.reproduce.hans.truth import Simulated, State
    from gateway.reproduce.report import Report

COUNT = click.IntRange(1, 1_000_000)


@click.command()
@click.argument("paper", type=click.Choice(["hans", "gaskett"]), required=False)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="figures",
    show_default=True,
    help="The folder for the figures.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option("--steps", type=COUNT, default=100_000, show_default=True, help="hans: the longest exploration.")
@click.option("--runs", type=COUNT, default=1000, show_default=True, help="gaskett: runs of each learner.")
@click.option("--attempts", type=COUNT, default=5000, show_default=True, help="gaskett: attempts in a learning curve.")
def command(paper: str | None, out: Path, seed: int, steps: int, runs: int, attempts: int) -> None:
    """Run a paper's experiments, or both papers', and set the results beside the published ones.

    If interrupted, it goes on after the last finished experiment when run again.
    """
    out.mkdir(parents=True, exist_ok=True)
    if paper != "gaskett":
        from gateway.reproduce.hans import report as hans

        with progress() as tell:
            report = hans.reproduce(burnsim(), out, seed, steps, tell)
        _show(report)
    if paper != "hans":
        from gateway.reproduce.gaskett import report as gaskett

        with progress() as tell:
            report = gaskett.reproduce(out, seed, runs, attempts, tell)
        _show(report)


def burnsim() -> "Setup":
    """Only the command line may join the experiments to the simulator."""
    from gateway.plantfile import parse
    from gateway.plantfile.shield import shield_spec
    from gateway.reproduce.hans.experiments import Setup
    from simulator.plants import PLANTS, plant_file_text

    def make(*, rounded: bool = False, start: "State | None" = None) -> "Simulated":
        return PLANTS["burnsim"](round_humming=rounded, start=start or (0.0, 0.0))

    return Setup(shield_spec(parse(plant_file_text("burnsim"))), make)


def _show(report: "Report") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console() if Console().is_terminal else Console(width=160)
    for part in report:
        if isinstance(part, str):
            click.echo(part)
        else:
            table = Table(*part.columns, box=box.SIMPLE_HEAD)
            for row in part.rows:
                table.add_row(*row)
            click.echo(part.title)
            console.print(table)
