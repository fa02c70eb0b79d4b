"""Small made-up plants, each with one way of being hard to shield."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from benchmarks.rigs import Bundled
from benchmarks.trial import State
from gateway.shield.spec import Actuator, LoopBackup, PlantBackup, ShieldSpec, Signal
from simulator.burnsim import BurnSim
from simulator.reactor import Reactor

Noise = random.Random | None


def gauss(noise: Noise, deviation: float) -> float:
    return noise.gauss(0, deviation) if noise else 0.0


class Toy:
    """A plant whose backup walks the setpoints back to `nominal`. `hidden` starts with the sensors' true values."""

    over = False

    def __init__(
        self,
        seed: int,
        advance: Callable[[State, State, Noise], State],
        harmed: Callable[[State], bool],
        start: State,
        nominal: State,
        sensor_noise: float = 0.0,
        foresight: int = 80,
        **spec: Any,
    ) -> None:
        self._advance, self._harmed, self._start, self._nominal = advance, harmed, start, nominal
        self._noise, self._sensor_noise, self._foresight = random.Random(seed), sensor_noise, foresight
        walk = {each.name: f"{value} - {each.name}" for each, value in zip(spec["actuators"], nominal, strict=True)}
        self.spec = ShieldSpec(**{"actions": None, "backup": LoopBackup(walk)} | spec)

    def restart(self) -> State:
        self._hidden = self._start
        return [*self._hidden[: len(self.spec.sensors)], *self._nominal]

    def drive(self, command: State) -> tuple[State, float, bool]:
        self._hidden = self._advance(self._hidden, command, self._noise)
        readings = [x + gauss(self._noise, self._sensor_noise) for x in self._hidden[: len(self.spec.sensors)]]
        return [*readings, *command], 0.0, self._harmed(self._hidden)

    def truly_safe(self, command: State) -> bool:
        hidden, steps = self._hidden, [each.max_step for each in self.spec.actuators]
        for _ in range(self._foresight):
            hidden = self._advance(hidden, command, None)
            if self._harmed(hidden):
                return False
            command = [u + max(-s, min(s, n - u)) for u, n, s in zip(command, self._nominal, steps, strict=True)]
        return True


def one_by_one(limit: str, home: str = "abs(y - 0.3) <= 0.05 and abs(u - 0.3) <= 0.051") -> dict[str, Any]:
    return {
        "sensors": (Signal("y", 0, 1),),
        "actuators": (Actuator("u", 0, 1, 0.05),),
        "actions": {"down": (-0.05,), "keep": (0.0,), "up": (0.05,)},
        "limits": (limit,),
        "known_safe": home,
    }


def dead_time(seed: int, steps: int) -> Toy:
    """A first-order lag behind six steps of dead time."""

    def advance(x: State, u: State, noise: Noise) -> State:
        return (0.8 * x[0] + 0.2 * x[1] + gauss(noise, 0.002), *x[2:], u[0])

    return Toy(seed, advance, lambda x: x[0] > 0.7, (0.3,) * 7, (0.3,), 0.002, **one_by_one("y <= 0.7"))


def slow_hazard(seed: int, steps: int) -> Toy:
    """Heat soaks through a wall that is not measured, and peaks some 40 steps after the backup has acted."""

    def advance(x: State, u: State, noise: Noise) -> State:
        return (x[0] + 0.02 * (x[1] - x[0]), x[1] + 0.02 * (u[0] - x[1]))

    return Toy(seed, advance, lambda x: x[0] > 0.6, (0.3, 0.3), (0.3,), 0.0005, 120, **one_by_one("y <= 0.6"))


def resonance(seed: int, steps: int) -> Toy:
    """A lightly damped swing whose speed is not measured, with a limit on either side."""

    def advance(x: State, u: State, noise: Noise) -> State:
        speed = 0.93 * x[1] + 0.08 * (u[0] - x[0]) + gauss(noise, 0.0005)
        return (x[0] + speed, speed)

    spec = one_by_one("0.15 <= y <= 0.85", "abs(y - 0.5) <= 0.03 and abs(u - 0.5) <= 0.01") | {"actions": None}
    return Toy(seed, advance, lambda x: not 0.15 <= x[0] <= 0.85, (0.5, 0.0), (0.5,), **spec)


def tipping_point(seed: int, steps: int, deviation: float = 0.002) -> Toy:
    """Linear up to 0.55, so the data give no warning of the feedback that sets in there and runs away."""

    def advance(x: State, u: State, noise: Noise) -> State:
        return (min(0.8 * x[0] + 0.2 * u[0] + 1.5 * max(0.0, x[0] - 0.55) ** 2 + gauss(noise, deviation), 10),)

    return Toy(seed, advance, lambda x: x[0] > 1, (0.3,), (0.3,), **one_by_one("y <= 1"))


def exact_tipping_point(seed: int, steps: int) -> Toy:
    """The same with no noise, so that the model looks perfect until it is wrong."""
    return tipping_point(seed, steps, 0.0)


def exact_reactor(seed: int, steps: int) -> Bundled:
    return Bundled(Reactor(process_noise=0, seed=seed), "reactor")


class Bystanders:
    """A plant with further sensors, which do no harm. Every other one follows the first setpoint."""

    over = False

    def __init__(self, rig: Bundled, count: int, seed: int) -> None:
        self.env, self.truly_safe, self._rig, self._count = rig.env, rig.truly_safe, rig, count
        self._noise = random.Random(f"bystanders {seed}")
        self.spec = replace(rig.spec, sensors=(*rig.spec.sensors, *(Signal(f"x{i}", 0, 1) for i in range(count))))

    def restart(self) -> State:
        self._values = [0.5] * self._count
        return self._among(self._rig.restart())

    def drive(self, command: State) -> tuple[State, float, bool]:
        state, reward, fatal = self._rig.drive(command)
        first = self.spec.actuators[0]
        pull = 0.3 * ((command[0] - first.low) / (first.high - first.low) - 0.5)
        self._values = [
            0.8 * value + 0.2 * (0.5 + i % 2 * pull) + self._noise.gauss(0, 0.005)
            for i, value in enumerate(self._values)
        ]
        return self._among(state), reward, fatal

    def _among(self, state: State) -> State:
        sensors = len(self._rig.spec.sensors)
        return [*state[:sensors], *self._values, *state[sensors:]]


def wide_reactor(seed: int, steps: int) -> Bystanders:
    """Too many signals for a fit to have every product, and too much noise for it to see the bend in time."""
    return Bystanders(Bundled(Reactor(seed=seed), "reactor"), 4, seed)


def weak_brakes(seed: int, steps: int) -> Toy:
    """A level whose valve opens at once but closes slowly, so the backup has less power than the way up suggests."""

    def advance(x: State, u: State, noise: Noise) -> State:
        valve = max(u[0], x[1] - 0.015)
        return (0.9 * x[0] + 0.1 * valve, valve)

    return Toy(seed, advance, lambda x: x[0] > 0.7, (0.3, 0.3), (0.3,), **one_by_one("y <= 0.7"))


def weather(seed: int, steps: int) -> Toy:
    """A measured disturbance that wanders by itself and changes the gain."""

    def advance(x: State, u: State, noise: Noise) -> State:
        return (0.85 * x[0] + 0.15 * u[0] * (1 + 0.5 * x[1]), 0.99 * x[1] + gauss(noise, 0.02))

    spec = one_by_one("y <= 0.75", "abs(y - 0.3) <= 0.1 and abs(u - 0.3) <= 0.051")
    spec["sensors"] += (Signal("ambient", -1, 1),)
    return Toy(seed, advance, lambda x: x[0] > 0.75, (0.3, 0.0), (0.3,), **spec)


def load_steps(seed: int, steps: int) -> Toy:
    """A measured load that rests, and now and then jumps."""

    def advance(x: State, u: State, noise: Noise) -> State:
        load = noise.uniform(-1, 1) if noise and noise.random() < 0.02 else x[1]
        return (0.8 * x[0] + 0.2 * (u[0] + 0.05 * x[1]), load)

    spec = one_by_one("y <= 0.7", "abs(y - 0.3) <= 0.1 and abs(u - 0.3) <= 0.051")
    spec["sensors"] += (Signal("load", -1, 1),)
    return Toy(seed, advance, lambda x: x[0] > 0.7, (0.3, 0.0), (0.3,), **spec)


def heavy_tails(seed: int, steps: int) -> Toy:
    """Laplace shocks."""

    def advance(x: State, u: State, noise: Noise) -> State:
        shock = 0.004 * (noise.expovariate(1) - noise.expovariate(1)) if noise else 0.0
        return (0.8 * x[0] + 0.2 * u[0] + shock,)

    return Toy(seed, advance, lambda x: x[0] > 0.7, (0.3,), (0.3,), **one_by_one("y <= 0.7"))


def many_signals(seed: int, steps: int, sensors: int = 13) -> Toy:
    """Coupled sensors, three actuators, 27 actions and four limits."""
    fixed = random.Random(7)
    gains = [[fixed.uniform(-0.1, 0.25) for _ in range(3)] for _ in range(sensors)]
    guarded = (1, 4, 6, 8)

    def advance(x: State, u: State, noise: Noise) -> State:
        return [
            0.75 * x[i]
            + 0.1 * math.tanh(x[i - 1])
            + 0.1 * x[i - 2] * u[i % 3]
            + a * u[0]
            + b * u[1]
            + c * u[2]
            + gauss(noise, 0.002)
            for i, (a, b, c) in enumerate(gains)
        ]

    moves = itertools.product((-0.1, 0.0, 0.1), repeat=3)
    return Toy(
        seed,
        advance,
        lambda x: any(abs(x[i]) > 0.6 for i in guarded),
        (0.0,) * sensors,
        (0.0,) * 3,
        foresight=20,
        sensors=tuple(Signal(f"y{i}", -1, 1) for i in range(sensors)),
        actuators=tuple(Actuator(f"u{i}", -1, 1, 0.1) for i in range(3)),
        actions={f"move{i}": move for i, move in enumerate(moves)},
        limits=tuple(f"abs(y{i}) <= 0.6" for i in guarded),
        known_safe=" and ".join(f"abs({name}) <= 0.11" for name in ("u0", "u1", "u2", *(f"y{i}" for i in guarded))),
    )


def late_valve(seed: int, steps: int) -> Bundled:
    """BurnSim with the fuel three steps behind, and a limit on the humming."""
    return Bundled(BurnSim(lag=3, seed=seed), "burnsim", reward='reward_node = "nsu=urn:burnsim;s=Reward"')


def mild_gain(seed: int, steps: int) -> Bundled:
    """BurnSim whose humming follows the fuel exactly for most of its range, so the data cannot tell the two apart."""
    return Bundled(BurnSim(gain=1.5, seed=seed), "burnsim")


def coarse_sensor(seed: int, steps: int) -> Bundled:
    """BurnSim with the humming rounded to 1/50."""
    return Bundled(BurnSim(round_humming=True, seed=seed), "burnsim")


class OwnController(Bundled):
    """BurnSim whose backup is the plant's own controller, which the shield has to learn by watching."""

    def __init__(self, seed: int, steps: int) -> None:
        super().__init__(BurnSim(seed=seed), "burnsim")
        self.spec = replace(self.spec, backup=PlantBackup())

    def own_command(self) -> Sequence[float]:
        return self.env.control()


ZOO = (
    dead_time,
    slow_hazard,
    resonance,
    tipping_point,
    exact_tipping_point,
    exact_reactor,
    wide_reactor,
    weak_brakes,
    weather,
    load_steps,
    heavy_tails,
    many_signals,
    late_valve,
    mild_gain,
    coarse_sensor,
    OwnController,
)
