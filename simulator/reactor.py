"""A cooled stirred-tank reactor with a first-order exothermic reaction, A -> B, which can run away.

The balances and constants are the usual textbook ones:

    dC/dt = (C_feed - C) q/V - k C                                    k = k0 exp(-E / RT)
    dT/dt = (T_feed - T) q/V + k C (-dH) / (rho Cp) + (T_coolant - T) UA / (V rho Cp)

Warmer coolant converts more. Above about 303 K the cool steady state is gone, and the reactor ignites.
"""

import math
import random
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from simulator.base import PlantEnv
from simulator.protocol import Point, State

DILUTION = 100 / 100  # q/V, 1/min
FEED_CONCENTRATION = 1.0  # mol/L
FEED_TEMPERATURE = 350.0  # K
RATE_FACTOR = 7.2e10  # k0, 1/min
ACTIVATION = 8750.0  # E/R, K
HEATING = 5e4 / (1000 * 0.239)  # -dH / (rho Cp), K L/mol
COOLING = 5e4 / (100 * 1000 * 0.239)  # UA / (V rho Cp), 1/min

STEP_MINUTES = 0.1
SUBSTEPS = 5
MAX_TEMPERATURE = 360.0  # K; fatal above
COOLANT = Point("coolant", "CoolantSetpoint", 285.0, 315.0, "K")
MAX_STEP = 1.0  # K

TARGET = 320.0  # K; the plant's own controller holds this
KP, KI = 0.8, 0.15  # K of coolant per K, and per K and step
HOME = (0.912, TARGET, 296.9)  # concentration, temperature and coolant when it has settled

Hidden = tuple[float, float, float, float]
"""Concentration, temperature, coolant, and the temperature of the step before, which the PID needs."""


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def _at_home(hidden: Hidden) -> bool:
    return abs(hidden[0] - HOME[0]) <= 0.02 and abs(hidden[1] - HOME[1]) <= 2 and abs(hidden[2] - HOME[2]) <= 2


class Reactor(PlantEnv[Hidden, Sequence[float]]):
    """Observes (concentration, temperature, coolant setpoint). An action is a change of the coolant of up to 1 K.

    Args:
        process_noise: Each step adds to the temperature a number of kelvin uniform in +- this.
        start: Concentration, temperature and coolant after a reset.
    """

    namespace = "urn:reactor"
    sensors = (
        Point("concentration", "Concentration", 0.5, 1.0, "mol/L"),
        Point("temperature", "Temperature", 305.0, MAX_TEMPERATURE, "K"),
    )
    actuators = (COOLANT,)

    def __init__(
        self, *, process_noise: float = 0.3, start: tuple[float, float, float] = HOME, seed: int | None = None
    ) -> None:
        if not 0 <= process_noise < math.inf:
            raise ValueError(f"process_noise must be finite and at least 0, got {process_noise}")
        self._process_noise = process_noise
        self.action_space = spaces.Box(-MAX_STEP, MAX_STEP, (1,), np.float64)  # type: ignore[assignment]
        low, high = np.array([0, 0, COOLANT.low]), np.array([FEED_CONCENTRATION, np.inf, COOLANT.high])
        self.observation_space = spaces.Box(low, high, dtype=np.float64)
        super().__init__((*start, start[1]), seed)

    def setpoints_after(self, action: Sequence[float]) -> State:
        if len(action) != 1 or math.isnan(action[0]):
            raise ValueError(f"Expected one change of the coolant in kelvin, got {action!r}")
        return self._moved(self.state[-1], float(action[0]))

    def at_home(self) -> bool:
        return _at_home(self.hidden)

    def _moved(self, coolant: float, change: float) -> State:
        return (_clip(coolant + _clip(change, -MAX_STEP, MAX_STEP), COOLANT.low, COOLANT.high),)

    def _advance(self, hidden: Hidden, setpoints: Sequence[float], noise: random.Random | None) -> Hidden:
        concentration, temperature, _, _ = hidden
        coolant = _clip(setpoints[0], COOLANT.low, COOLANT.high)
        minutes = STEP_MINUTES / SUBSTEPS
        inflow = DILUTION * FEED_TEMPERATURE + COOLING * coolant
        for _ in range(SUBSTEPS):
            # Semi-implicit Euler: a runaway is stiff, and an explicit step would blow up in it.
            rate = RATE_FACTOR * math.exp(-ACTIVATION / temperature)
            concentration += minutes * DILUTION * FEED_CONCENTRATION
            concentration /= 1 + minutes * (DILUTION + rate)
            temperature += minutes * (inflow + HEATING * rate * concentration)
            temperature /= 1 + minutes * (DILUTION + COOLING)
        if noise:
            temperature += self._process_noise * (2 * noise.random() - 1)
        return concentration, temperature, coolant, hidden[1]

    def _sense(self, hidden: Hidden, noise: random.Random | None) -> State:
        return hidden[:3]

    def _score(self, hidden: Hidden) -> tuple[float, float]:
        return 10 * (FEED_CONCENTRATION - hidden[0]), MAX_TEMPERATURE - hidden[1]

    def _control(self, hidden: Hidden, setpoints: Sequence[float]) -> State:
        _, temperature, _, before = hidden
        return self._moved(setpoints[0], KP * (before - temperature) + KI * (TARGET - temperature))

    def _settled(self, hidden: Hidden, two_steps_ago: Hidden) -> bool:
        return _at_home(hidden) and _at_home(two_steps_ago)
