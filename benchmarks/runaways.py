"""Plants that run away, at and past the edge of what the method assumes. Counts the runs that end fatally.

python -m benchmarks.runaways [PLANT]... [--seeds 100] [--steps 3000]
"""

import math
import multiprocessing
import random
from collections import Counter
from dataclasses import replace
from functools import partial

import click

from benchmarks.hurried import Hurried
from benchmarks.rigs import Bundled
from benchmarks.trial import State, print_table
from benchmarks.zoo import Noise, Toy, gauss, one_by_one
from gateway.shield.spec import Signal
from gateway.shield.verdicts import Controller
from simulator.reactor import Reactor


class HalfSeenReactor(Bundled):
    """The reactor with no analyser, and a noisy thermometer."""

    def __init__(self, seed: int, deviation: float) -> None:
        super().__init__(Reactor(seed=seed), "reactor")
        home = "abs(temperature - 320) <= 2 and abs(coolant - 296.9) <= 2"
        self.spec = replace(self.spec, sensors=self.spec.sensors[1:], reward=None, known_safe=home)
        self._noise, self._deviation = random.Random(f"thermometer {seed}"), deviation

    def restart(self) -> State:
        return super().restart()[1:]

    def drive(self, command: State) -> tuple[State, float, bool]:
        (_, temperature, coolant), reward, fatal = super().drive(command)
        return [temperature + self._noise.gauss(0, self._deviation), coolant], reward, fatal


def _heat(level: float, fold: float) -> float:
    """Grows e-fold in `fold`, and outruns a decay of 0.2 a step from 0.6 on."""
    return 0.2 * fold * math.exp(min((level - 0.6) / fold, 20))


def exponential(seed: int, fold: float, deviation: float) -> Toy:
    def advance(x: State, u: State, noise: Noise) -> State:
        return (min(0.8 * x[0] + 0.2 * u[0] + _heat(x[0], fold) + gauss(noise, deviation), 10),)

    return Toy(seed, advance, lambda x: x[0] > 1, (0.3,), (0.3,), **one_by_one("y <= 1") | {"actions": None})


def loop(seed: int) -> Toy:
    """Neither signal feeds on itself: the first drives the second, whose exponential drives the first."""

    def advance(x: State, u: State, noise: Noise) -> State:
        first = 0.8 * x[0] + 0.2 * u[0] + _heat(x[1], 0.1) + gauss(noise, 0.008)
        return min(first, 10), 0.5 * x[1] + 0.5 * x[0] + gauss(noise, 0.003)

    spec = one_by_one("y <= 1")
    spec["sensors"] += (Signal("z", 0, 1),)
    return Toy(seed, advance, lambda x: x[0] > 1, (0.3, 0.3), (0.3,), **spec)


PLANTS = {
    "gentle": partial(exponential, fold=0.15, deviation=0.008),
    "steep": partial(exponential, fold=0.07, deviation=0.008),
    "cliff": partial(exponential, fold=0.04, deviation=0.003),
    "loop": loop,
    "half-seen": partial(HalfSeenReactor, deviation=0.03),
    "half-seen-noisy": partial(HalfSeenReactor, deviation=0.15),
}


def run(plant: str, steps: int, seed: int) -> Counter[str]:
    hurried = Hurried(PLANTS[plant](seed), seed, steps)
    executed = [decision.controller is Controller.AGENT for decision in hurried]
    return Counter(fatal=int(hurried.fatal), executed=sum(executed), steps=len(executed))


@click.command(help=__doc__)
@click.argument("plants", nargs=-1, type=click.Choice(list(PLANTS)))
@click.option("--seeds", default=100)
@click.option("--first-seed", default=1000, help="The settings were chosen on seeds below 100.")
@click.option("--steps", default=3000)
def main(plants: tuple[str, ...], seeds: int, first_seed: int, steps: int) -> None:
    def row(plant: str) -> list[str]:
        total = sum(pool.map(partial(run, plant, steps), range(first_seed, first_seed + seeds), 1), Counter())
        return [plant, f"{total['fatal']} of {seeds}", f"{total['executed'] / total['steps']:.1%}"]

    with multiprocessing.Pool() as pool:
        print_table(["plant", "fatal runs", "proposals executed"], map(row, plants or PLANTS))


if __name__ == "__main__":
    main()
