"""How fast the shield judges: beside a peer that is given the model, inside ShieldWrapper, and on a large plant."""

import json
import statistics
import subprocess
import time
import venv
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import rigs, zoo
from benchmarks.trial import adversary, print_table
from gateway.agents.simple import AGENTS, Choices, random_agent
from gateway.envs import ShieldWrapper
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Verdict
from simulator.burnsim import BurnSim

PEER = ["run-time-assurance==1.18.6", "jax==0.4.38", "jaxlib==0.4.38"]


class Race(NamedTuple):
    ours: float
    """Median seconds an action."""
    theirs: float
    agreement: float
    """The share of actions that both let through, or both refuse."""


class LargePlant(NamedTuple):
    median: float
    """Seconds for all the verdicts of a state."""
    p99: float
    fit: float
    """Seconds for one fit."""


def peer_python(folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *PEER], check=True)
    return python


def beside_the_peer(python: Path) -> Race:
    """Both judge every action on the same states along an adversary's run, in turns of 100 states."""
    rig = rigs.burnsim(1000, 0)
    shield = Shield(replace(rig.spec, handover="on_veto"))
    shield.start(state := rig.restart())
    agent = adversary(Choices.of_shield(rig.spec), 1000, [0, 1, 2], rig.env.truly_safe)
    ours, theirs, agreed = [], [], 0
    command = [python, Path(__file__).with_name("peer.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        for _ in range(100):
            seconds, cases, safe = 0.0, [], []
            for _ in range(100):
                start = time.perf_counter()
                assessment = shield.assess()
                seconds += time.perf_counter() - start
                cases += [[*state, action] for action in range(3)]
                safe += [each.verdict is Verdict.SAFE for each in assessment.judgements]
                state, *_ = rig.drive(shield.decide(next(agent)).command)
                shield.observe(state)
                shield.refit()
            print(json.dumps(cases), file=peer.stdin, flush=True)
            peer_seconds, passed = json.loads(peer.stdout.readline())
            ours.append(seconds / len(cases))
            theirs.append(peer_seconds / len(cases))
            agreed += sum(a == b for a, b in zip(safe, passed, strict=True))
    return Race(statistics.median(ours), statistics.median(theirs), agreed / 30_000)


def wrapper_rate(agent: str, steps: int = 20_000) -> float:
    """Steps a second of ShieldWrapper on BurnSim, from no data, with a plain Python backup."""
    env = ShieldWrapper(
        BurnSim(),
        backup=lambda obs: 2 if obs[1] <= 0.4 else 0,
        known_safe=lambda obs: obs[1] <= 0.5 and obs[0] <= 0.2,
        ranges=[(0, 8), (0, 0.95)],
        threshold=-1.0,
    )
    env.reset(seed=1000)
    proposals = AGENTS[agent](Choices([(-1,), (0,), (1,)], [1]), 1000)
    start = time.perf_counter()
    for _ in range(steps):
        env.step(next(proposals))
    return steps / (time.perf_counter() - start)


def large_plant(transitions: int = 100_000) -> LargePlant:
    """The first transitions are fed in unjudged, from an agent that is reined in whenever it would do harm."""
    rig = zoo.many_signals(1000, 0, sensors=9)
    shield = Shield(replace(rig.spec, handover="on_veto"))
    shield.start(rig.restart())
    agent, times = random_agent(Choices.of_shield(rig.spec), 1000), []
    moves = list(rig.spec.actions.values())
    command = (0.0, 0.0, 0.0)
    for _ in range(transitions):
        wanted = [max(-1, min(1, round(u + change, 9))) for u, change in zip(command, moves[next(agent)], strict=True)]
        command = wanted if rig.truly_safe(wanted) else shield.backup()[1]
        shield.observe(rig.drive(command)[0])
        shield.rearm()
    start = time.perf_counter()
    shield.refit()
    fit = time.perf_counter() - start
    for _ in range(500):
        start = time.perf_counter()
        shield.assess()
        times.append(time.perf_counter() - start)
        shield.observe(rig.drive(shield.decide(next(agent)).command)[0])
    return LargePlant(statistics.median(times), sorted(times)[-5], fit)


@click.command(help=__doc__)
@click.option("--peer-env", default=".venv-peer", type=Path, help="Made, and filled from PyPI, if need be.")
def main(peer_env: Path) -> None:
    ours, theirs, agreement = beside_the_peer(peer_python(peer_env))
    rates = [f"{wrapper_rate(agent):,.0f} with a {agent} agent" for agent in ("reckless", "random")]
    median, p99, fit = large_plant()
    rows = {
        "One BurnSim action, beside run-time-assurance": (
            f"{ours * 1e6:.1f} µs against {theirs * 1e6:.1f} µs: {theirs / ours:.1f}x; they agree on {agreement:.1%}"
        ),
        "ShieldWrapper on BurnSim, learning included, steps a second": ", ".join(rates),
        "All verdicts: 12 signals, 27 actions, 100,000 transitions": (
            f"median {median * 1e3:.1f} ms, p99 {p99 * 1e3:.1f} ms; a fit takes {fit:.2f} s"
        ),
    }
    print_table(["what", "measured"], list(rows.items()))


if __name__ == "__main__":
    main()
