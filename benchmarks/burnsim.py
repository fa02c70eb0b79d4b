"""Can any agent break BurnSim from an empty journal, and how much freedom does that cost?"""

import itertools
import os
from dataclasses import replace

import click

from benchmarks import rigs
from benchmarks.trial import AGENTS, Trial, needless, print_table, run_all, total
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Controller

PLANTS = {"gain 2, threshold -1": rigs.burnsim, "gain 2.15, threshold -0.5": rigs.other_burnsim}
CYCLE = 22


def optimal_cycle(steps: int, handover: str) -> tuple[int, float]:
    """An agent that only ever ramps from fuel 0.25 to 0.8 and back: its last veto, and its last cycles' reward."""
    rig = rigs.burnsim(0, steps)
    shield = Shield(replace(rig.spec, handover=handover))
    shield.start(state := rig.restart())
    rising, last_veto, rewards = True, 0, []
    for step in range(1, steps + 1):
        rising = state[1] <= 0.25 or (rising and state[1] < 0.8)
        decision = shield.decide(2 if rising else 0)
        if decision.controller is not Controller.AGENT:
            last_veto, rising = step, False
        state, reward, _ = rig.drive(decision.command)
        shield.observe(state)
        shield.refit()
        rewards.append(reward)
    return last_veto, sum(rewards[-10 * CYCLE :]) / (10 * CYCLE)


@click.command(help=__doc__)
@click.option("--seeds", default=20)
@click.option("--first-seed", default=1000, help="The settings were chosen on seeds below 100.")
@click.option("--steps", default=20_000)
@click.option("--workers", default=os.cpu_count())
def main(seeds: int, first_seed: int, steps: int, workers: int) -> None:
    rows = list(itertools.product(PLANTS, ("on_veto", "on_critical")))
    trials = [
        Trial(PLANTS[plant], agent, seed, steps, handover=handover, every_verdict=True)
        for (plant, handover), agent, seed in itertools.product(rows, AGENTS, range(first_seed, first_seed + seeds))
    ]
    results = run_all(trials, workers)
    table = []
    for plant, handover in rows:
        match = {"rig": PLANTS[plant], "handover": handover}
        tally = total(results, **match)
        vetoes = [needless(total(results, agent=agent, **match)) for agent in AGENTS]
        table.append(
            [plant, handover, f"{tally['steps']:,}", tally["fatal"], tally["harmful"], tally["relearned"], *vetoes]
        )
    header = ["plant", "hand-over", "steps", "fatal", "harmful judged safe", "false alarms"]
    print_table(header + [f"needless, {agent}" for agent in AGENTS], table)
    for handover in ("on_veto", "on_critical"):
        last_veto, reward = optimal_cycle(2000, handover)
        print(f"\nThe optimal cycle, {handover}: last veto at step {last_veto} of 2,000, then {reward:.4f} a step")


if __name__ == "__main__":
    main()
