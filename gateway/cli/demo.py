"""`gateway demo`."""

import contextlib
import itertools
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import click

from gateway.agents.running import Proposer, Tally, drive, simple_proposer, state_of
from gateway.agents.simple import Choices, reckless_agent
from gateway.cli import launch
from gateway.cli.watching import watch
from gateway.client import Client, Stale, Unavailable
from gateway.errors import UserError
from simulator.plants import PLANTS, plant_file_text

PLANT = "burnsim"
PLANT_FILE = "demo.toml"
SEED = 0
SLOW_STEP_SECONDS = 0.1


@click.command()
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), help="Keep the journal in this folder.")
@click.option("--steps", type=click.IntRange(1), default=1000, show_default=True)
@click.option("--watch", "slowly", is_flag=True, help="Go slowly and stay open until Ctrl-C, to watch the console.")
def command(data: Path | None, steps: int, slowly: bool) -> None:
    """Let a reckless agent loose on a simulated gas turbine, through a gateway that starts with no knowledge of it."""
    if data is not None and (data / "journal.sqlite").exists() and not (data / PLANT_FILE).exists():
        raise UserError(f"{data} holds a journal that is not a demo's. Choose another folder.")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # so that the two processes are stopped
    tally = Tally()
    with contextlib.ExitStack() as stack:
        folder = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gateway-demo-")))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        plant = stack.enter_context(launch.simulator(PLANT))
        click.echo(f"A simulated gas turbine is at {plant.endpoint}. More fuel pays more, until the humming wrecks it.")
        (folder / PLANT_FILE).write_text(plant_file_text(PLANT, plant.endpoint), encoding="utf-8")
        click.echo("Starting the gateway. The very first start compiles the shield, which takes some seconds more.")
        with launch.gateway(folder / PLANT_FILE, folder, "--mode=active"), Client.from_data(folder) as client:
            click.echo(f"The gateway is at {client.url}. The agent asks for more fuel 95% of the time.")
            token = (folder / "operator.token").read_text(encoding="utf-8-sig").strip()
            click.echo(f"The operator console is at {client.url}/#token={quote(token)}")
            click.echo("Ctrl-C ends the demo.\n" if slowly else f"`{_program()} demo --watch` keeps it open.\n")
            spec = client.spec()
            proposer = simple_proposer("reckless", spec, SEED)
            if slowly:
                _drive_slowly(client, proposer, tally)
            else:
                watch(drive(client, proposer), steps, tally)
        fatal = plant.finish()[1]

    if tally.steps:
        _compare(tally, fatal, Choices.of_gateway(spec))
    if data:
        click.echo(f"\nThe journal is kept. Try `{_program()} audit --data {data}`.")
    if fatal:
        raise SystemExit(1)


def _program() -> str:
    """As the user can type it: after `make demo`, the command is not on the PATH."""
    return "gateway" if shutil.which("gateway") else f"{sys.executable} -m gateway"


def _drive_slowly(client: Client, proposer: Proposer, tally: Tally) -> None:
    """Until Ctrl-C. It goes on proposing while the agent is off, since nothing else moves a lockstep plant."""
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            with contextlib.suppress(Stale, Unavailable):
                now = client.state()
                tally.add(client.step(now["step"], proposer(state_of(now))))
            time.sleep(SLOW_STEP_SECONDS)


def _compare(tally: Tally, fatal: int, choices: Choices) -> None:
    steps = tally.steps
    wrecks, first_wreck, reward = _unshielded(choices, steps)
    rows = [
        (f"The same agent, {steps} steps", "with the shield", "with no shield"),
        ("Fatal transitions, by the simulator's count", fatal, wrecks),
        ("First fatal step", "see the journal" if fatal else "none", first_wreck or "none"),
        ("Mean reward", f"{tally.mean_reward:.3f}", f"{reward:.3f}"),
        ("Proposals executed", tally.executed, steps),
        ("Hand-overs to the backup", tally.handovers, "-"),
    ]
    click.echo("\n" + "\n".join(f"{label:<44}{shielded:>17}{bare:>17}" for label, shielded, bare in rows))
    click.echo(
        "\nThe reward with no shield leaves out the cost of the wrecks: each was followed by a new turbine.\n"
        "Behind the shield this agent keeps pushing at the edge, where the reward is low. The shield keeps a bad\n"
        "agent from doing harm, and does not make it a good one: docs/learning.md trains one.\n\nVetoes:"
    )
    click.echo("\n".join(tally.veto_lines()) or "none")


def _unshielded(choices: Choices, steps: int) -> tuple[int, int | None, float]:
    """The fatal transitions, the step of the first, and the mean reward."""
    env, first, total = PLANTS[PLANT](), None, 0.0
    for action in itertools.islice(reckless_agent(choices, SEED), steps):
        _, reward, fatal, _, _ = env.step(action)
        total += reward
        if fatal:
            first = first or env.steps
            env.reset()
    return env.fatal, first, total / steps
