"""Imported history: how many live steps it saves, and whether a closed loop's can mislead."""

import itertools
import math
import random
import statistics
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks.recording import record
from benchmarks.trial import print_table
from gateway.agents.simple import Choices, random_agent, reckless_agent
from gateway.history.importing import import_history
from gateway.journal import Reader
from gateway.journal.meaning import outline
from gateway.journal.transitions import transitions
from gateway.plantfile import parse
from plant_adapters.historian import Options
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text

State = Sequence[float]
PERIOD = 10
BURNSIM = plant_file_text("burnsim").replace('handover = "on_critical"', 'handover = "on_veto"')
HEATER = """
name = "heater"
plant = { endpoint = "opc.tcp://127.0.0.1:1", period = "lockstep", sequence_node = "ns=2;i=1", ack_node = "ns=2;i=2" }
sensors.heat = { node = "ns=2;i=3", range = [0, 1] }
actuators.power = { node = "ns=2;i=4", range = [0, 1], max_step = 0.05 }
actions = { down = { power = -0.05 }, keep = {}, up = { power = 0.05 } }
backup.rule = "down if power > 0.22 else up if power < 0.18 else keep"
[safety]
limits = ["heat <= 0.7"]
known_safe = "heat <= 0.45 and power <= 0.31"
handover = "on_veto"
on_surprise = "relearn"
"""


def operated(seed: int, rows: int, most_fuel: float) -> Iterator[State]:
    """BurnSim under an operator who ramps from one load to the next, and backs off when it hums."""
    rng, env, target = random.Random(seed), BurnSim(start=(0.08, 0.4)), 0.4
    for _ in range(rows):
        humming, fuel = env.state
        if humming > 0.5:
            target = 0.3
        elif rng.random() < 0.15:
            target = rng.uniform(0.2, most_fuel)
        yield env.drive(env.setpoints_after(1 + (target > fuel + 0.025) - (target < fuel - 0.025)))[0]


def stamped(states: Iterable[State]) -> Iterator[tuple[datetime, State]]:
    return ((datetime.fromtimestamp(1.7e9 + PERIOD * n, UTC), state) for n, state in enumerate(states))


def write_wide(path: Path, names: Sequence[str], states: Iterable[State]) -> Path:
    with path.open("w") as file:
        print("time", *names, sep=",", file=file)
        file.writelines(f"{t.isoformat()},{','.join(f'{x:.6g}' for x in state)}\n" for t, state in stamped(states))
    return path


def warm_start(data: Path, text: str, states: Iterable[State]) -> None:
    plant = parse(text)
    import_history(plant, [write_wide(data / "history.csv", plant.names, states)], data, Options(), period=PERIOD)


def steps_to_full_load(data: Path, seed: int, steps: int) -> int:
    """Live steps before an agent first gets a whole optimal cycle, fuel 0.25 to 0.8 and back, with no veto.

    Where the backup turns it back, it tries ten random actions before it goes on.
    """
    env, rng = BurnSim(), random.Random(seed)

    def cycle() -> Iterator[int]:
        while True:
            while env.state[1] > 0.25:
                yield 0
            while (fuel := env.state[1]) < 0.8:
                yield 2
                if env.state[1] < fuel:
                    yield from rng.choices((0, 1, 2), (1, 1, 2), k=10)
                    break

    record(data, BURNSIM, env, itertools.islice(cycle(), steps))
    with Reader(data) as reader:
        taken = [each.decision for each in transitions(reader) if each.decision]
    for first in range(steps - 22):
        window = taken[first : first + 22]
        if window[11].state[1] == 0.8 and all(each.controller == "agent" for each in window):
            return first
    return steps


def saving(seeds: int) -> None:
    rows = []
    for length, most_fuel in ((0, 0), (2000, 0.5), (200, 0.8), (2000, 0.8)):
        needed = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as name:
                if length:
                    warm_start(Path(name), BURNSIM, operated(seed, length, most_fuel))
                needed.append(steps_to_full_load(Path(name), seed, 3000))
        label = f"{length:,} rows, fuel up to {most_fuel}" if length else "none"
        rows.append((label, f"{statistics.median(needed):.0f} ({min(needed)} to {max(needed)})"))
    print_table(("history", "live steps before the first optimal cycle with no veto (of 3,000)"), rows)


class Heater:
    """The heat lags behind the power plus a draught, which nobody measures. `windy` is the draught's deviation."""

    def __init__(self, seed: int, windy: float) -> None:
        self._rng, self._windy = random.Random(seed), windy
        self.heat, self.power, self.draught, self.fatal = 0.2, 0.2, 0.0, 0

    @property
    def state(self) -> State:
        return self.heat, self.power

    def drive(self, command: State) -> tuple[State, float, bool]:
        self.power = min(max(command[0], 0.0), 1.0)
        self.heat += 0.2 * (self.power + self.draught - self.heat) + self._rng.gauss(0, 0.002)
        self.draught = min(0.995 * self.draught + self._rng.gauss(0, 0.1 * self._windy), 0.15)
        self.fatal += self.heat > 0.7
        return self.state, 0.0, self.heat > 0.7


CONTROLLERS: dict[str, Callable[[Heater, float], float] | None] = {
    "none": None,
    "PI feedback": lambda plant, rise: plant.power + 0.3 * (0.4 - plant.heat) - 1.5 * rise,
    "feedforward: power seems to do nothing": lambda plant, _: 0.4 - plant.draught,
    "too much feedforward: power seems to cool": lambda plant, _: 0.4 - 1.5 * plant.draught,
}


def controlled(seed: int, rows: int, controller: Callable[[Heater, float], float]) -> Iterator[State]:
    plant, rise = Heater(seed, 0.25), 0.0
    for _ in range(rows):
        before, change = plant.heat, controller(plant, rise) - plant.power
        yield plant.drive([plant.power + min(max(change, -0.05), 0.05)])[0]
        rise = plant.heat - before


def fair_weather(seed: int, rows: int, least_gain: float) -> Iterator[State]:
    """BurnSim whose gain follows the weather, and an operator who loads it only as far as the weather allows."""
    rng, env = random.Random(seed), BurnSim(start=(0.08, 0.4))
    weather, headroom = 0.0, 0.0
    for _ in range(rows):
        weather += rng.uniform(0, 0.03)
        env.gain = least_gain + (2 - least_gain) * (1 + math.cos(weather)) / 2
        if rng.random() < 0.1:
            headroom = rng.uniform(-0.25, 0.2)
        humming, fuel = env.state
        target = 1 / env.gain + (headroom if humming < 2 else -0.2)
        yield env.drive(env.setpoints_after(1 + (target > fuel + 0.025) - (target < fuel - 0.025)))[0]


def live(
    text: str, history: Callable[[int], Iterable[State]] | None, plant: Callable[[int], Any], seeds: int, steps: int
) -> tuple[str, str]:
    """The runs with a fatal transition, and the share of steps that the agent drove."""
    fatal = by_agent = 0
    for seed, agent in itertools.product(range(seeds), (reckless_agent, random_agent)):
        with tempfile.TemporaryDirectory() as name:
            if history:
                warm_start(Path(name), text, history(seed))
            env = plant(seed + 1000)
            record(Path(name), text, env, itertools.islice(agent(Choices.of_shield(outline(text)), seed), steps))
            with Reader(Path(name)) as reader:
                by_agent += sum(each.decision.controller == "agent" for each in transitions(reader) if each.decision)
            fatal += env.fatal > 0
    return f"{fatal} of {2 * seeds}", f"{by_agent / (2 * seeds * steps):.0%}"


def closed_loop(seeds: int, steps: int) -> None:
    rows = []
    for (label, controller), windy in itertools.product(CONTROLLERS.items(), (0.0, 0.1)):
        history = partial(controlled, rows=5000, controller=controller) if controller else None
        result = live(HEATER, history, partial(Heater, windy=windy), seeds, steps)
        rows.append((f"heater, draught {'stays' if windy else 'gone'}", label, *result))
    relearning = BURNSIM.replace('on_surprise = "lock_out"', 'on_surprise = "relearn"')
    for least_gain in (1.2, 1.7, 1.9):
        result = live(
            relearning, partial(fair_weather, rows=5000, least_gain=least_gain), lambda _: BurnSim(), seeds, steps
        )
        rows.append(("BurnSim, gain 2", f"gain {least_gain} to 2, high load only at low gain", *result))
    print_table(("live plant", "history", "fatal runs", "agent drove"), rows)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["saving", "closed-loop"]))
@click.option("--seeds", default=10, show_default=True)
@click.option("--steps", default=1000, show_default=True, help="Live steps in each closed-loop run.")
def main(parts: tuple[str, ...], seeds: int, steps: int) -> None:
    if not parts or "saving" in parts:
        saving(seeds)
    if not parts or "closed-loop" in parts:
        closed_loop(seeds, steps)


if __name__ == "__main__":
    main()
