"""All that the shield is told about a plant. The rest it learns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
State = Sequence[float] | Floats
"""The sensors, then the actuators' setpoints."""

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
    """Actions are the actuators' new values, not changes, as in a Gymnasium env. Functions get the sensors alone."""

    @cached_property
    def signals(self) -> tuple[Signal, ...]:
        return self.sensors + self.actuators

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)

    def check_state(self, state: State) -> None:
        if len(state) != len(self.signals) or not math.isfinite(sum(state)):
            raise ValueError(f"a state is a finite number for each of {', '.join(self.names)}, not {state!r}")

    def check_action(self, action: Action) -> None:
        if self.actions is not None:
            if type(action) is not int or not 0 <= action < len(self.actions):
                raise ValueError(f"{action!r} is not an action: there are {len(self.actions)}, counted from 0")
            return
        if not isinstance(action, tuple) or len(action) != len(self.actuators):
            raise ValueError(f"an action is a change for each of {', '.join(each.name for each in self.actuators)}")
        for change, each in zip(action, self.actuators, strict=True):
            # The allowance is for a float32 agent, whose 0.05 is a hair more. The command is clipped regardless.
            if not abs(change) <= each.max_step * (1 + 1e-6):
                raise ValueError(f"{each.name} may change by at most {each.max_step:g} a step, not by {change!r}")
