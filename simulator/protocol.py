"""What the OPC UA server needs of a simulated plant. Any simulator can be put behind it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

State = tuple[float, ...]


class Point(NamedTuple):
    """A sensor or a setpoint."""

    name: str
    node: str
    """The string identifier of its OPC UA node."""
    low: float
    high: float
    unit: str = ""


class Simulated(Protocol):
    namespace: str
    sensors: tuple[Point, ...]
    actuators: tuple[Point, ...]
    state: State
    """The sensors, then the setpoints."""

    def drive(self, setpoints: Sequence[float]) -> tuple[State, float, bool]:
        """One step with absolute setpoints. Gives the new state, the reward, and whether the step was fatal."""

    def control(self, setpoints: Sequence[float]) -> State:
        """Where the plant's own controller moves these setpoints now. Not called in lockstep while `Mode` is 1."""

    def at_home(self) -> bool:
        """Whether a recovery by the plant's own controller is over. Only a watchdog asks."""
