"""All that the shield is told about a plant. The rest it learns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Action = int | tuple[float, ...]
"""An index into `ShieldSpec.actions`, or a change for each actuator."""


@dataclass(frozen=True)
class Signal:
    name: str
    low: float
    high: float


@dataclass(frozen=True)
class Actuator(Signal):
    max_step: float


@dataclass(frozen=True)
class Pid:
    """Holds `sensor` at `target`. The error is target minus sensor, and time is counted in steps."""

    sensor: str
    target: float
    kp: float
    ki: float = 0.0
    kd: float = 0.0


@dataclass(frozen=True)
class RuleBackup:
    rule: str
    """An expression that gives the name of an action."""


@dataclass(frozen=True)
class LoopBackup:
    loops: Mapping[str, str | Pid]
    """By actuator: an expression for its change, or a PID. An actuator that is left out holds its setpoint."""


@dataclass(frozen=True)
class FunctionBackup:
    function: Callable[[Floats], Action]
    """Takes a state. It is called on imagined states too, so it must depend on nothing else, and keep nothing."""


@dataclass(frozen=True)
class PlantBackup:
    """The plant's own controller, which is learned from the steps that it drives."""


Backup = RuleBackup | LoopBackup | FunctionBackup | PlantBackup


@dataclass(frozen=True, kw_only=True)
class ShieldSpec:
    """A state is the sensors, then the actuators' setpoints."""

    sensors: tuple[Signal, ...]
    actuators: tuple[Actuator, ...]
    actions: Mapping[str, tuple[float, ...]] | None
    """Each action's change for each actuator. None where actions are continuous."""
    known_safe: str | Callable[[Floats], bool]
    backup: Backup
    reward: str | None = None
    """Of the state reached. Without it, a `threshold` applies to a measured reward, which is learned."""
    threshold: float | None = None
    limits: tuple[str | Callable[[Floats], float], ...] = ()
    """Comparisons that must hold, or functions that give a margin, which is fatal below 0."""
    handover: Literal["on_critical", "on_veto"] = "on_critical"
    hold: int = 1
    held_steps: int = 0
    """Extra steps for which a command may stand before any backup moves. 0 in lockstep."""
    on_surprise: Literal["lock_out", "relearn"] = "lock_out"
    estimator: Literal["rollout", "local-quadratic"] = "rollout"
    absolute_actions: bool = False
    """Actions are the actuators' new values, not changes, as in a Gymnasium env."""

    @cached_property
    def signals(self) -> tuple[Signal, ...]:
        return self.sensors + self.actuators

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)
