"""A plant file's expressions, as functions of a state."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gateway.shield.language.program import Program
from gateway.shield.learning.history import at_rest
from gateway.shield.spec import Floats, ShieldSpec


class Rules(NamedTuple):
    """What the plant file says of a state."""

    at_home: Callable[[Sequence[float] | Floats], bool]
    margins: Callable[[Sequence[float] | Floats, float], Sequence[float]]
    """Given a measured reward too: how far the reward is above its threshold, and the state inside each limit."""
    backup: Callable[[Sequence[float]], int | None]
    """The backup's action. None where it cannot be known beforehand."""


def rules_of(spec: ShieldSpec) -> Rules:
    program = Program(spec)

    def backup(state: Sequence[float]) -> int | None:
        action = program.backup(at_rest(state))
        return action if isinstance(action, int) else None

    return Rules(
        at_home=lambda state: program.at_home(at_rest(state)),
        margins=lambda state, reward: program.outcome(np.concatenate((state, (reward,)))[None])[1],
        backup=backup,
    )
