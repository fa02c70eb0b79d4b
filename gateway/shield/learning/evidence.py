"""All that a fit is given. It holds numbers only, so it can be sent to another process."""

from typing import NamedTuple

from gateway.shield.learning.memory import Samples
from gateway.shield.spec import Floats


class Evidence(NamedTuple):
    samples: Samples
    now: int
    """In transitions."""
    lifetime: float
    """Steps until the next fit is due."""
    clearance: float
    lows: Floats
    """By signal: the sensors, then the actuators."""
    highs: Floats
    sensors: int
    threshold: float
    learns_reward: bool
    learns_backup: bool
    absolute_actions: bool
