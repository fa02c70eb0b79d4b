"""`gateway reproduce`"""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from gateway.agents.checkpoint import Checkpoint
    from gateway.reproduce.hans.experiments import Setup
    from gateway.reproduce.hans.truth import Simulated, State

COUNT = click.IntRange(1, 1_000_000)


@click.command("reproduce")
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
        _hans(out, seed, steps)
    if paper != "hans":
        _gaskett(out, seed, runs, attempts)


def burnsim() -> "Setup":
    from gateway.agents.rules import rules_of
    from gateway.plantfile import parse
    from gateway.plantfile.shield import shield_spec
    from gateway.reproduce.hans.experiments import Setup
    from simulator.plants import PLANTS, plant_file_text

    def make(*, rounded: bool = False, start: "State | None" = None) -> "Simulated":
        return PLANTS["burnsim"](round_humming=rounded, start=start or (0.0, 0.0))

    return Setup(shield_spec(parse(plant_file_text("burnsim"))), make, rules_of)


def _hans(out: Path, seed: int, steps: int) -> None:
    from functools import partial
    from itertools import product

    from gateway.cli.progress import progress
    from gateway.reproduce.hans.experiments import ESTIMATORS, EXPERIMENTS, PAPER_OPTIMUM, Result, run
    from gateway.reproduce.hans.figure import draw_explored
    from gateway.reproduce.hans.truth import safely_reachable

    setup, saved = burnsim(), _checkpoint(out, "hans", seed, steps)
    reachable = safely_reachable(setup.make, len(setup.spec.actions or ()))
    cases, results = list(product(ESTIMATORS, EXPERIMENTS)), {}
    with progress() as report:

        def tell(done: int, name: str, text: str) -> None:
            report(done / len(cases), f"{name}: {text}")

        for done, (estimator, experiment) in enumerate(cases):
            if not saved.get(name := f"{estimator}, {experiment.name}"):
                saved.put(name, run(setup, reachable, experiment, estimator, seed, partial(tell, done, name), steps))
            results[estimator, experiment] = Result(*saved.get(name))

    def reward(value: float | None) -> str:
        return "none safe" if value is None else f"{value:.3f}"

    for experiment in EXPERIMENTS:
        ours = [results[estimator, experiment] for estimator in ESTIMATORS]
        dp, nfq = map(reward, experiment.paper)
        rows = [
            ["dynamic programming", dp, *(reward(each.dp) for each in ours)],
            ["  on the rounded plant", "", *(reward(each.dp_where_explored) for each in ours)] * experiment.rounded,
            ["Neural Fitted Q-Iteration", nfq, *(reward(each.nfq) for each in ours)],
            ["fatal transitions", "0", *(str(each.fatal) for each in ours)],
            ["reachable states visited", "large parts", *(f"{each.coverage:.1%}" for each in ours)],
            ["steps explored", "not given", *(f"{each.steps:,}" for each in ours)],
        ]
        columns = ["", "paper", *(f"{estimator} ({whose})" for estimator, whose in ESTIMATORS.items())]
        _table(f"Hans et al., Table 1: {experiment.name}", columns, filter(None, rows))
    click.echo(
        f"Rewards are per step with no shield on the unrounded plant, where the paper's optimum is {PAPER_OPTIMUM}.\n"
        f"The rounded plant has {len(reachable.states):,} safely reachable states and, solved exactly, an optimum of "
        f"{reachable.best_reward:.3f}.\nDynamic programming on its data seeks that cycle, which suits the unrounded "
        "plant less well."
    )
    draw_explored(setup, reachable, results, out / "hans-figure-1.png")
    click.echo(f"Figure 1: {out / 'hans-figure-1.png'}\n")
    saved.finish()


def _gaskett(out: Path, seed: int, runs: int, attempts: int) -> None:
    from gateway.cli.progress import progress
    from gateway.reproduce.gaskett.cliff import Cliff, Randomness, solve, walk
    from gateway.reproduce.gaskett.experiments import EXPERIMENTS, LEARNERS, run_all, table_1
    from gateway.reproduce.gaskett.figures import draw_curves, draw_policies

    saved, done = _checkpoint(out, "gaskett", seed, runs, attempts), 0
    with progress() as report:

        def advance(count: int) -> None:
            nonlocal done
            done += count
            report(done / (runs * len(EXPERIMENTS)), f"{done:,} runs on the cliff")

        results = run_all(runs, attempts, seed, saved, advance)

    claims = table_1(results)
    for kind in Randomness:
        rows = [[c.learner, c.paper, c.ours, "yes" if c.holds else "NO"] for c in claims if c.randomness is kind]
        title = f"Gaskett, Table 1: random {kind.name.lower()}, {runs:,} runs of {2 * attempts:,} attempts"
        _table(title, ["learner", "paper", "ours", "agrees"], rows)
    rows = [
        [f"random {kind.name.lower()}", *(f"{results[kind, n].late_reward:.1f}" for n in LEARNERS)]
        for kind in Randomness
    ]
    _table(f"Total reward of an attempt, over the last fifth of the first {attempts:,}", ["", *LEARNERS], rows)
    betas, rows = (0, 0.1, 0.2, 0.5), []
    for cliff in Cliff(), Cliff(rows=4):
        walks = [walk(cliff, solve(cliff, beta)) for beta in betas]
        rows.append([f"{cliff.rows} x {cliff.columns}", *("jumps" if w.jumps else str(w.clearance) for w in walks)])
    _table("Rows from the cliff, solved exactly (the runs use 6 x 12)", ["grid", *(f"β = {b}" for b in betas)], rows)
    draw_policies(results, out / "gaskett-figures-1-7.png")
    draw_curves(results, out / "gaskett-figures-8-9.png")
    click.echo(f"Figures: {out / 'gaskett-figures-1-7.png'}, {out / 'gaskett-figures-8-9.png'}")
    click.echo("docs/papers.md explains each difference from the paper.")
    saved.finish()


def _checkpoint(out: Path, paper: str, *settings: int) -> "Checkpoint":
    from gateway.agents.checkpoint import Checkpoint

    return Checkpoint(out / f"{paper}.partial", repr((version("safety-gateway"), settings)).encode())


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    click.echo(title)
    console = Console()
    (console if console.is_terminal else Console(width=160)).print(table)
