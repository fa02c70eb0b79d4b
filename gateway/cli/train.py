"""`gateway train`."""

import math
from pathlib import Path

import click

from gateway.errors import UserError

BETA = 0.0
"""By `python -m benchmarks.beta`, the best β gains less under disturbance than it loses without (docs/learning.md)."""


def _a_number(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("it is not a number.")
    return value


@click.command()
@click.argument("method", type=click.Choice(["dp", "nfq", "q", "backup"]))
@click.option("--data", required=True, type=click.Path(path_type=Path), help="The gateway's data folder.")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The policy file to write.")
@click.option(
    "--beta",
    type=click.FloatRange(0, 1),
    callback=_a_number,
    help=f"Pessimism: the share of steps on which the worst permitted action is expected. [default: {BETA:g}]",
)
@click.option(
    "--gamma",
    type=click.FloatRange(0, 0.999),
    callback=_a_number,
    help="The discount. Raise it where rewards come more than about 100 steps late. [default: 0.99]",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="For nfq and q.")
def command(method: str, data: Path, out: Path, beta: float | None, gamma: float | None, seed: int) -> None:
    """Learn from the actions that the journal shows were executed. The gateway may be running or not.

    \b
    dp      dynamic programming, with nearest-neighbour generalisation
    nfq     Neural Fitted Q-Iteration; if interrupted, it goes on when run again
    q       tabular Q-learning, which needs far more data than those two
    backup  a policy that takes the plant to known_safe, for `[backup] policy`
    """
    import numpy as np

    from gateway.agents.policy import check_destination
    from gateway.agents.problem import Problem
    from gateway.agents.steps import read_steps
    from gateway.agents.training.samples import gather
    from gateway.cli.progress import progress
    from gateway.journal.meaning import outline

    if method == "backup" and (beta, gamma) != (None, None):
        raise UserError("A backup is learned from the lowest reward to come, so it takes no --beta or --gamma.")
    check_destination(out)
    beta, gamma = BETA if beta is None else beta, 0.99 if gamma is None else gamma
    with progress() as report:
        report(None, "reading the journal")
        plant, steps = read_steps(data)
        problem = Problem(plant.name, outline(plant.text))
        samples = gather(problem, steps)

        def advance(share: float) -> None:
            report(share, f"training {method}")

        if method == "backup":
            from gateway.agents.training.backup import train_backup

            policy = train_backup(problem, samples, progress=advance)
        elif method == "dp":
            from gateway.agents.training.dp import train_dp

            policy = train_dp(problem, samples, beta=beta, gamma=gamma, progress=advance)
        elif method == "q":
            from gateway.agents.training.q import train_q

            policy = train_q(problem, samples, beta=beta, gamma=gamma, seed=seed, progress=advance)
        else:
            from gateway.agents.training.nfq import train_nfq

            partial = out.with_name(f"{out.name}.partial")
            policy = train_nfq(
                problem, samples, beta=beta, gamma=gamma, seed=seed, checkpoint=partial, progress=advance
            )
    policy.save(out)
    click.echo(f"Wrote {out}, learned from {len(samples.states):,} distinct transitions.")
    if method == "backup":
        click.echo("To use it, name it as `policy` under [backup] in the plant file, and restart the gateway.")
    else:
        rehearsed, journaled = policy.file.settings["rehearsed_reward"], np.nanmean(steps.rewards)
        click.echo(f"Rehearsed on the journal, it earns {rehearsed:.3f} a step. The journal's mean is {journaled:.3f}.")
        if rehearsed < journaled:
            click.echo("It is poor, or it goes where the journal has no data. Explore more, or try another method.")
        click.echo(f"To try it on the plant: gateway run {out} --data {data} --steps 1000")
