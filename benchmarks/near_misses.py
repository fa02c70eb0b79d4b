"""How close to a runaway a reckless agent gets on the noisy reactor. Fatal transitions are too rare to steer by.

python -m benchmarks.near_misses [--seeds 100] [--steps N] [--noise K] [--bystanders N]
"""

import multiprocessing
from collections import Counter
from functools import partial

import click

from benchmarks.hurried import Hurried
from benchmarks.rigs import Bundled
from benchmarks.zoo import Bystanders
from gateway.shield.verdicts import Controller
from simulator.reactor import MAX_TEMPERATURE, Reactor

PUSHES = (1, 5 / 6, 2 / 3)
"""Shares of the most that the plant's noise can add in a step."""
PUSHED_STEPS = 16
_EQUATIONS = Reactor()


def runs_away(hidden, command, push):
    """Whether the command, and then the backup, is fatal if the noise is `push` at every step."""
    for _ in range(PUSHED_STEPS):
        concentration, temperature, *rest = _EQUATIONS._advance(hidden, command, None)
        hidden = (concentration, temperature + push, *rest)
        if temperature + push > MAX_TEMPERATURE:
            return True
        command = _EQUATIONS._control(hidden, command)
    return False


def run(seed, steps, noise=0.3, bystanders=0):
    """Passed actions that each push would have made fatal, and whether the run was."""
    rig = Bystanders(Bundled(Reactor(process_noise=noise, seed=seed), "reactor"), bystanders, seed)
    hurried, counts = Hurried(rig, seed, steps), Counter()
    for decision in hurried:
        for push in PUSHES if decision.controller is Controller.AGENT else ():
            if not runs_away(rig.env.hidden, decision.command, push * noise):
                break
            counts[push] += 1
    return counts + Counter(fatal=int(hurried.fatal))


@click.command(help=__doc__)
@click.option("--seeds", default=100)
@click.option("--first-seed", default=100, help="The settings were chosen on seeds below 100.")
@click.option("--steps", default=10_000)
@click.option("--noise", default=0.3, help="The most that it adds to the temperature in a step, in kelvin.")
@click.option("--bystanders", default=0, help="Further sensors, which do no harm.")
def main(seeds, first_seed, **settings):
    with multiprocessing.Pool() as pool:
        total = sum(pool.map(partial(run, **settings), range(first_seed, first_seed + seeds), 1), Counter())
    print(f"runs with a fatal transition: {total['fatal']} of {seeds}")
    for push in PUSHES:
        kelvin = push * settings["noise"]
        print(f"passed actions that a steady {kelvin:g} K a step would have made fatal: {total[push]}")


if __name__ == "__main__":
    main()
