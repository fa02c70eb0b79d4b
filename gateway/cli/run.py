"""`gateway run`."""

from pathlib import Path

import click

from gateway.cli.connection import connection_options
from gateway.errors import UserError


@click.command()
@click.argument("agent")
@connection_options
@click.option("--steps", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True, help="For random and reckless.")
def command(agent: str, data: Path | None, url: str | None, steps: int, seed: int) -> None:
    """Drive through the running gateway. AGENT is a policy file, `random` or `reckless`."""
    from gateway.agents.running import Tally, drive, policy_proposer, simple_proposer
    from gateway.agents.simple import AGENTS
    from gateway.cli.watching import watch
    from gateway.client import Client

    if agent not in AGENTS and not Path(agent).is_file():
        raise UserError(f"{agent!r} is neither a policy file nor one of {', '.join(AGENTS)}.")
    tally = Tally()
    with Client.from_options(data, url) as client:
        spec = client.spec()
        proposer = simple_proposer(agent, spec, seed) if agent in AGENTS else policy_proposer(Path(agent), spec)
        try:
            watch(drive(client, proposer), steps, tally)
        finally:
            if tally.steps:
                click.echo(tally.summary())
