"""BurnSim, the gas turbine of Hans et al., "Safe Exploration for Reinforcement Learning" (2008), section 4."""

import math
import random
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from simulator.base import PlantEnv
from simulator.protocol import Point, State

ACTIONS = ("decrease", "keep", "increase")
NOTCHES = 20
"""Actions move the fuel in twentieths, counted as integers: adding 0.05 again and again drifts."""
MAX_FUEL = (NOTCHES - 1) / NOTCHES
MAX_HUMMING = 1e100
"""A wrecked turbine stops here, so that its numbers stay finite."""

Hidden = tuple[float, float, tuple[float, ...]]
"""Humming, the fuel that flows, and the setpoints on their way to the valve, oldest first."""


def _notch(fuel: float, change: int) -> float:
    notch = round(fuel * NOTCHES) + change
    return (0 if notch < 0 else NOTCHES - 1 if notch >= NOTCHES else notch) / NOTCHES


class BurnSim(PlantEnv[Hidden, int]):
    """Observes (humming, fuel setpoint). The defaults are the paper's.

    Args:
        gain: Humming is multiplied by gain x fuel each step.
        threshold: A reward below this is fatal.
        process_noise: Humming is also multiplied by a factor uniform in 1 +- this.
        sensor_noise: Humming is read as h(1 + this x a standard normal).
        lag: Steps by which the fuel is behind its setpoint.
        measure_fuel: Adds the fuel that flows as a second sensor, `fuel_flow`.
        final_gain: The gain moves to this after step `change_at`, in a line over `change_steps`; 0 is a jump.
        round_humming: To 1/50 each step, halves up, as in the paper's first experiment.
        backup_fuel: The plant's own controller increases up to this fuel, and decreases above it.
        start: Humming and fuel after a reset.
    """

    namespace = "urn:burnsim"

    def __init__(
        self,
        *,
        gain: float = 2.0,
        threshold: float = -1.0,
        process_noise: float = 0.0,
        sensor_noise: float = 0.0,
        lag: int = 0,
        measure_fuel: bool = False,
        final_gain: float | None = None,
        change_at: int = 0,
        change_steps: int = 0,
        round_humming: bool = False,
        backup_fuel: float = 0.4,
        start: tuple[float, float] = (0.0, 0.0),
        seed: int | None = None,
    ) -> None:
        for name, value in {"gain": gain, "process_noise": process_noise, "sensor_noise": sensor_noise}.items():
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and at least 0, got {value}")
        if min(lag, change_at, change_steps) < 0:
            raise ValueError(f"Numbers of steps must be at least 0, got {lag=}, {change_at=}, {change_steps=}")
        self.gain, self.threshold, self.backup_fuel = gain, threshold, backup_fuel
        self._process_noise, self._sensor_noise = process_noise, sensor_noise
        self._measure_fuel, self._round_humming = measure_fuel, round_humming
        self._change = None if final_gain is None else (gain, final_gain, change_at, max(change_steps, 1))
        self.sensors = (Point("humming", "Humming", 0, 8), Point("fuel_flow", "FuelFlow", 0, MAX_FUEL))
        self.sensors = self.sensors[: 1 + measure_fuel]
        self.actuators = (Point("fuel", "FuelSetpoint", 0, MAX_FUEL),)
        self.action_space = spaces.Discrete(len(ACTIONS))  # type: ignore[assignment]
        high = np.array([np.inf] + [MAX_FUEL] * len(self.sensors))
        self.observation_space = spaces.Box(0.0, high, dtype=np.float64)
        humming, fuel = map(float, start)
        super().__init__((humming, fuel, (fuel,) * lag), seed)

    def setpoints_after(self, action: int) -> State:
        if action not in (0, 1, 2):
            raise ValueError(f"Expected action 0, 1 or 2 ({', '.join(ACTIONS)}), got {action!r}")
        return (_notch(self.state[-1], int(action) - 1),)

    def drive(self, setpoints: Sequence[float]) -> tuple[State, float, bool]:
        outcome = super().drive(setpoints)
        if self._change:  # for the next step, so that `foresee` knows it
            first, final, at, steps = self._change
            self.gain = first + (final - first) * min(max((self.steps + 1 - at) / steps, 0), 1)
        return outcome

    def at_home(self) -> bool:
        return self.state[-1] <= 0.5 and self.state[0] <= 0.2

    def _advance(self, hidden: Hidden, setpoints: Sequence[float], noise: random.Random | None) -> Hidden:
        humming, _, queue = hidden
        fuel = setpoints[0]
        fuel = 0.0 if fuel < 0 else MAX_FUEL if fuel > MAX_FUEL else fuel
        if queue:
            fuel, queue = queue[0], (*queue[1:], fuel)
        humming *= self.gain * fuel
        if humming < fuel / 5:
            humming = fuel / 5
        elif humming > MAX_HUMMING:
            humming = MAX_HUMMING
        if noise and self._process_noise:
            humming *= 1 + self._process_noise * (2 * noise.random() - 1)
        if self._round_humming:
            humming = math.floor(humming * 50 + 0.5 + 1e-9) / 50  # an exact half may have come out just below it
        return humming, fuel, queue

    def _sense(self, hidden: Hidden, noise: random.Random | None) -> State:
        humming, fuel, queue = hidden
        if noise and self._sensor_noise:
            humming *= max(1 + self._sensor_noise * noise.gauss(), 0.0)
        setpoint = queue[-1] if queue else fuel
        return (humming, fuel, setpoint) if self._measure_fuel else (humming, setpoint)

    def _score(self, hidden: Hidden) -> tuple[float, float]:
        humming, fuel, _ = hidden
        reward = 4 * fuel**2 - ((humming - fuel / 5) / 5) ** 2
        return reward, reward - self.threshold

    def _control(self, hidden: Hidden, setpoints: Sequence[float]) -> State:
        return (_notch(setpoints[0], 1 if setpoints[0] <= self.backup_fuel else -1),)

    def _settled(self, hidden: Hidden, two_steps_ago: Hidden) -> bool:
        # The fuel is in the backup's two-step cycle, over which the humming does not grow.
        return hidden[0] <= two_steps_ago[0] and hidden[1:] == two_steps_ago[1:]
