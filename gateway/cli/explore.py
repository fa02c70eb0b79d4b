"""`gateway explore`."""

import itertools
from pathlib import Path

import click

from gateway.errors import UserError

SAVE_INTERVAL = 200


@click.command()
@click.option("--data", required=True, type=click.Path(path_type=Path), help="The gateway's data folder.")
@click.option("--url", help="The gateway's address, if not the one in the data folder.")
@click.option(
    "--planner",
    type=click.Choice(["graph", "rl"]),
    default="rl",
    show_default=True,
    help="How to find the way to what is left. graph assumes a plant without noise.",
)
@click.option("--steps", type=click.IntRange(min=1), help="Stop after this many. [default: when nothing is left]")
@click.option("--seed", type=int, default=0, show_default=True)
def command(data: Path, url: str | None, planner: str, steps: int | None, seed: int) -> None:
    """Try every safe action, level by level, through the running gateway.

    Stop it at any time. It goes on from the journal when it is run again.
    """
    from gateway.client import Client

    with Client.from_options(data, url) as client:
        client.active_state()

        from gateway.agents.exploration.driving import explore
        from gateway.agents.exploration.planners import PLANNERS
        from gateway.agents.exploration.resuming import resume
        from gateway.cli.progress import progress

        explorer, save_place = resume(data, PLANNERS[planner], seed)
        served = client.spec()
        signals, actions = [each["name"] for each in served["signals"]], list(served["actions"] or ())
        if (signals, actions) != (explorer.problem.names, list(explorer.problem.actions)):
            raise UserError(f"The gateway at {client.url} serves another plant than the journal in {data} describes.")
        taken = fatal = 0
        try:
            with progress() as report:
                for taken, reply in enumerate(itertools.islice(explore(client, explorer), steps), 1):
                    fatal += reply["fatal"]
                    report(steps and taken / steps, f"{taken:,} steps: {explorer.standing()}")
                    if taken % SAVE_INTERVAL == 0:
                        save_place()
        finally:
            save_place()
            click.echo(f"Explored for {taken:,} steps, {fatal} of them fatal: {explorer.standing()}.")
    left = "Run it again to go on" if taken == steps else "No safe action is left to try"
    click.echo(f"{left}. `gateway train dp --data {data} --out policy.json` learns from the journal.")
