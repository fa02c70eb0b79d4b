"""What an agent is told about a plant: its signals and its actions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gateway.agents.policy import Network, Policy, PolicyFile, Table
from gateway.errors import UserError
from gateway.shield.spec import Floats, ShieldSpec, Signal


class Rules(NamedTuple):
    """What the plant file says of a state."""

    at_home: Callable[[Sequence[float]], bool]
    margins: Callable[[Sequence[float], float], Sequence[float]]
    """Given a measured reward too: how far the reward is above its threshold, and the state inside each limit."""
    backup: Callable[[Sequence[float]], int | None]
    """The backup's action. None where it cannot be known beforehand."""


@dataclass(frozen=True)
class Problem:
    name: str
    sensors: tuple[Signal, ...]
    actuators: tuple[Signal, ...]
    actions: Mapping[str, tuple[float, ...]]
    """Each action's change for each actuator."""
    on_critical: bool
    """The backup drives in every critical state, whatever is proposed."""

    @classmethod
    def of(cls, name: str, spec: ShieldSpec) -> Self:
        if spec.actions is None:
            raise UserError(
                f"The plant {name!r} has continuous actions. Give its file an [actions] table to pick from."
            )
        return cls(name, spec.sensors, spec.actuators, spec.actions, spec.handover == "on_critical")

    @cached_property
    def names(self) -> list[str]:
        return [signal.name for signal in self.sensors + self.actuators]

    @cached_property
    def low(self) -> Floats:
        return np.array([signal.low for signal in self.sensors + self.actuators], dtype=float)

    @cached_property
    def span(self) -> Floats:
        return np.array([signal.high - signal.low for signal in self.sensors + self.actuators], dtype=float)

    @cached_property
    def changes(self) -> Floats:
        return np.array(list(self.actions.values()), dtype=float)

    @cached_property
    def notches(self) -> Floats:
        """The smallest change that an action makes to each actuator; its whole range if none moves it."""
        sizes = np.where(self.changes == 0, np.inf, np.abs(self.changes)).min(axis=0)
        notches: Floats = np.minimum(sizes, self.span[len(self.sensors) :])
        return notches

    def scaled(self, states: Floats) -> Floats:
        return (states - self.low) / self.span

    def unscaled(self, states: Floats) -> Floats:
        """Rounded, or a setpoint of 0.5 might come back as just over 0.5."""
        return np.round(states * self.span + self.low, 10)

    def setpoints(self, scaled: Floats, actions: int | NDArray[np.int64]) -> Floats:
        """The scaled setpoints that actions command in scaled states."""
        first = len(self.sensors)
        return np.clip(scaled[:, first:] + self.changes[actions] / self.span[first:], 0, 1)

    def policy(self, method: str, rule: Table | Network, **settings: float) -> Policy:
        signals = {signal.name: (signal.low, signal.high) for signal in self.sensors + self.actuators}
        return Policy(
            PolicyFile(
                plant=self.name,
                method=method,
                settings=settings,
                signals=signals,
                actions=dict(self.actions),
                rule=rule,
            )
        )
