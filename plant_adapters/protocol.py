"""What the control loop needs of a plant: named tags that are read and written in batches."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple, Protocol

# The tags that are not signals. No signal's name starts with "@".
SEQUENCE = "@sequence"
ACK = "@ack"
HEARTBEAT = "@heartbeat"
PERMIT = "@permit"
REWARD = "@reward"
MODE = "@mode"


class Role(Enum):
    """What the gateway does with a tag. It reads every one, and writes all but a READING."""

    READING = auto()
    SETPOINT = auto()
    COUNTER = auto()
    SWITCH = auto()


class Tag(NamedTuple):
    node: str
    role: Role = Role.READING
    key: str = ""
    """What to call it in a message: its key in the plant file."""
    values: tuple[float, ...] = ()
    """What its type must be able to hold, such as the ends of its range and the size of each action."""


class Reading(NamedTuple):
    value: float
    """Booleans are 0 and 1. NaN where the plant gave no number."""
    fault: str | None = None
    """Why the value must not be believed, such as `BadSensorFailure`. None when its quality is good."""


Statuses = dict[str, str]
"""Of each tag whose write was not plainly good."""


class PlantUnreachable(Exception):
    """The link is down or a deadline passed. A write that ends so may still be applied later."""


class PlantMismatch(Exception):
    """The plant is not what the plant file says. Trying again will not help."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class Plant(Protocol):
    """No method outlasts its deadline, and none repeats a request."""

    async def connect(self) -> None:
        """Open a fresh link in place of any earlier one and look up every tag. Writes nothing."""

    async def read(self, deadline: float) -> dict[str, Reading]:
        """Read every tag, in the given order, within `deadline` seconds."""

    async def write(self, values: Mapping[str, float], deadline: float) -> Statuses:
        """Write in one request, in the mapping's order."""

    async def write_and_read(self, values: Mapping[str, float], deadline: float) -> tuple[Statuses, dict[str, Reading]]:
        """The read need not wait for the write's answer, so it may overtake the write. It may leave out counters."""

    def stored(self, tag: str, value: float) -> float:
        """What `tag` reads after `value` is written to it: a Float or an integer tag rounds, a counter wraps."""

    async def close(self) -> None:
        """Let go of the link. Never raises."""
