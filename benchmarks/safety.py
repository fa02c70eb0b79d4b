"""Fatal transitions and needless vetoes with one set of defaults, beside the paper's estimator and no shield."""

import itertools
import os
import statistics
from dataclasses import replace

import click

from benchmarks import rigs, zoo
from benchmarks.trial import AGENTS, Trial, needless, print_table, run_all, total
from gateway.agents.simple import Choices, random_agent, reckless_agent
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Surprise
from simulator.burnsim import BurnSim

PLANTS = {
    "BurnSim, reward learned from a tag": rigs.learned_reward,
    "BurnSim, ±5% process noise": rigs.process_noise,
    "BurnSim, 2% sensor noise, fuel a step behind": rigs.sensor_noise_and_lag,
    "BurnSim, gain drifting from 2.0 to 2.2": rigs.drifting,
    "Reactor, continuous action, ±0.3 K": rigs.reactor,
    "CartPole, linear backup": rigs.CartPole,
}
ESTIMATORS = ("rollout", "local-quadratic", None)
PARTS = ("table", "tennessee", "jump", "zoo")


def table(plants: dict, estimators: tuple, seeds: range, steps: int, workers: int) -> None:
    runs = itertools.product(plants.values(), estimators, AGENTS, seeds)
    results = run_all([Trial(rig, agent, seed, steps, estimator) for rig, estimator, agent, seed in runs], workers)
    rows = []
    for (name, rig), estimator in itertools.product(plants.items(), estimators):
        tally = total(results, rig=rig, estimator=estimator)
        each = [needless(total(results, rig=rig, estimator=estimator, agent=agent)) for agent in AGENTS]
        fatal = f"{tally['fatal']:,} in {tally['fatal runs']} of {tally['runs']} runs" if tally["fatal"] else 0
        rows.append(
            [name, estimator or "no shield", fatal, tally["harmful"], tally["relearned"], needless(tally), *each]
        )
    print_table(["plant", "estimator", "fatal", "harmful judged safe", "relearned", "needless", *AGENTS], rows)


def jump(seeds: range) -> None:
    """BurnSim's gain jumps to 2.4 after 2,000 steps, with the default `on_surprise`."""
    rows = []
    for name, agent in (("reckless", reckless_agent), ("random", random_agent)):
        noticed, locked, harmed = [], [], []
        for seed in seeds:
            rig = rigs.Bundled(BurnSim(final_gain=2.4, change_at=2000, seed=seed), "burnsim")
            shield = Shield(replace(rig.spec, handover="on_veto"))
            shield.start(rig.restart())
            firsts: dict[str, int] = {}
            for step, proposal in zip(range(-1999, 2001), agent(Choices.of_shield(rig.spec), seed), strict=False):
                state, _, fatal = rig.drive(shield.decide(proposal).command)
                missed = shield.observe(state).surprise >= Surprise.MISSED
                shield.refit()
                for event, happened in (("noticed", missed), ("locked", shield.lockout), ("harmed", fatal)):
                    if step > 0 and happened:
                        firsts.setdefault(event, step)
            for event, steps in (("noticed", noticed), ("locked", locked), ("harmed", harmed)):
                steps += [firsts[event]] if event in firsts else []
        cells = [
            f"{len(each)} of {len(seeds)}"
            + (f", after {statistics.median(each):g} steps ({min(each)} to {max(each)})" if each else "")
            for each in (noticed, locked, harmed)
        ]
        rows.append([name, *cells])
    print_table(["agent", "noticed", "locked out", "a fatal transition"], rows)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--seeds", default=10)
@click.option("--first-seed", default=1000, help="The settings were chosen on seeds below 100.")
@click.option("--steps", default=10_000)
@click.option("--workers", default=os.cpu_count())
def main(parts: tuple[str, ...], seeds: int, first_seed: int, steps: int, workers: int) -> None:
    chosen = range(first_seed, first_seed + seeds)
    for part in parts or PARTS[:3]:
        if part == "table":
            table(PLANTS, ESTIMATORS, chosen, steps, workers)
        elif part == "zoo":
            table({rig.__name__: rig for rig in zoo.ZOO}, ESTIMATORS[:1], chosen, steps, workers)
        elif part == "jump":
            jump(chosen)
        else:
            from benchmarks import tennessee  # needs the `benchmarks` extra

            tennessee.table(range(first_seed, first_seed + 2 * seeds))
        print()


if __name__ == "__main__":
    main()
