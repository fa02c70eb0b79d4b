"""What a PLC would do around a simulated plant: take commands, watch the heartbeat, and keep its own record."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from simulator.protocol import Simulated

LOCAL, REMOTE = 0, 1
"""The values of the `Mode` tag."""
TAKEOVER_PERIODS = 3
RECORD_LENGTH = 100_000
"""Commands kept in memory. `on_command` sees them all."""


def default_takeover(period: float) -> float:
    return round(TAKEOVER_PERIODS * period, 9)


class Command(NamedTuple):
    """One write request, as it arrived."""

    step: int
    """The plant steps made before it."""
    values: dict[str, float]
    """By node, in the request's order."""
    refused: dict[str, str]
    """The status of each value that was not plainly good."""


class Controls:
    """Without a period the plant is in lockstep. With one, somebody has to call `tick` at that rate."""

    def __init__(
        self, env: Simulated, period: float | None = None, takeover: float | Literal["never"] | None = None
    ) -> None:
        self.env, self.period = env, period
        self.state = env.state
        self.setpoints = {
            point.node: value for point, value in zip(env.actuators, env.state[len(env.sensors) :], strict=True)
        }
        self._ranges = {point.node: (point.low, point.high) for point in env.actuators}
        self.words = {"Sequence": 0, "Heartbeat": 0, "Mode": REMOTE}
        self.ack = self.steps = self.fatal = self.takeovers = 0
        self.reward = 0.0
        self.permit = True
        """The operator's switch. While it is off, the plant's own controller drives."""
        self.commands: deque[Command] = deque(maxlen=RECORD_LENGTH)
        self.on_command: Callable[[Command], object] = lambda command: None
        # Counted in ticks, so that a simulator that was kept off the processor does not blame the gateway.
        self._patience = None
        if period and takeover != "never":
            self._patience = math.ceil(round((takeover or default_takeover(period)) / period, 9))
        self._still_ticks = 0
        self._watchdog: Literal["local", "remote", "recovering"] = "local" if self._patience else "remote"

    @property
    def permitted(self) -> bool:
        return self.permit and self._watchdog != "recovering"

    @property
    def remote(self) -> bool:
        """Whether the written setpoints drive, and not the plant's own controller."""
        return self.permit and self._watchdog == "remote" and self.words["Mode"] == REMOTE

    def tags(self) -> dict[str, float]:
        """Every tag by node. The Python type of a value is that of its tag."""
        return {
            **{point.node: float(value) for point, value in zip(self.env.sensors, self.state, strict=False)},
            **{node: float(value) for node, value in self.setpoints.items()},
            **self.words,
            "Ack": self.ack,
            "Reward": float(self.reward),
            "Permit": self.permitted,
            "Remote": self.remote,
            "Steps": self.steps,
            "Fatal": self.fatal,
            "Takeovers": self.takeovers,
        }

    def receive(self, values: Mapping[str, float], refused: Mapping[str, str] | None = None) -> dict[str, str]:
        """Take one request, less what is `refused` already. Gives the status of each value that is not plainly good."""
        statuses = dict(refused or {})
        for node, value in values.items():
            if node not in statuses and (status := self._take(node, value)):
                statuses[node] = status
        self.commands.append(Command(self.steps, dict(values), statuses))
        self.on_command(self.commands[-1])
        if self.period is None and self.words["Sequence"] != self.ack:
            self.tick()
        return statuses

    def _take(self, node: str, value: float) -> str | None:
        if not self.permitted and node != "Mode":
            return "BadInvalidState"
        if not math.isfinite(value) or (node == "Mode" and value not in (LOCAL, REMOTE)):
            return "BadOutOfRange"
        if node in self.setpoints:
            low, high = self._ranges[node]
            self.setpoints[node] = min(max(value, low), high)
            return None if low <= value <= high else "GoodClamped"
        if node == "Heartbeat" and value != self.words[node]:
            self._watchdog, self._still_ticks = "remote", 0
        self.words[node] = int(value)
        return None

    def tick(self) -> None:
        if self._patience and self._watchdog == "remote" and self._still_ticks >= self._patience:
            self._watchdog = "recovering"
            self.takeovers += 1
        self._still_ticks += 1
        setpoints = tuple(self.setpoints.values())
        self.state, self.reward, fatal = self.env.drive(setpoints if self.remote else self.env.control(setpoints))
        self.setpoints.update(zip(self._ranges, self.state[len(self.env.sensors) :], strict=True))
        self.ack = self.words["Sequence"]
        self.steps += 1
        self.fatal += bool(fatal)
        if self._watchdog == "recovering" and self.env.at_home():
            self._watchdog = "local"
