"""What an agent is told about a plant: its signals and its actions."""

import numpy as np
from numpy.typing import NDArray

from gateway.agents.policy import Network, Policy, PolicyFile, Table
from gateway.errors import UserError
from gateway.shield.spec import Floats, ShieldSpec


class Problem:
    def __init__(self, name: str, spec: ShieldSpec) -> None:
        if spec.actions is None:
            raise UserError(
                f"The plant {name!r} has continuous actions. Give its file an [actions] table to pick from."
            )
        self.name, self.spec = name, spec
        self.names, self.sensors, self.actuators = list(spec.names), spec.sensors, spec.actuators
        self.actions = spec.actions
        """Each action's change for each actuator."""
        self.changes: Floats = np.array(list(self.actions.values()), dtype=float)
        self.on_critical = spec.handover == "on_critical"
        """The backup drives in every critical state, whatever is proposed."""
        self.low: Floats = np.array([signal.low for signal in spec.signals], dtype=float)
        self.span: Floats = np.array([signal.high - signal.low for signal in spec.signals], dtype=float)
        sizes = np.where(self.changes == 0, np.inf, np.abs(self.changes)).min(axis=0)
        self.notches: Floats = np.minimum(sizes, self.span[len(self.sensors) :])
        """The smallest change that an action makes to each actuator; its whole range if none moves it."""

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
        signals = {signal.name: (signal.low, signal.high) for signal in self.spec.signals}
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
