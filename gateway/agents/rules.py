"""Evaluates a plant file's expressions for the agents, which import nothing of the shield but its types."""

from collections.abc import Sequence

import numpy as np

from gateway.agents.problem import Rules
from gateway.shield.language.program import Program
from gateway.shield.safety_function import at_rest
from gateway.shield.spec import ShieldSpec


def rules_of(spec: ShieldSpec) -> Rules:
    program = Program(spec)

    def backup(state: Sequence[float]) -> int | None:
        action = program.backup(at_rest(state))
        return action if isinstance(action, int) else None

    return Rules(
        at_home=lambda state: program.at_home(at_rest(state)),
        margins=lambda state, reward: program.outcome(np.array([[*state, reward]], float))[1],
        backup=backup,
    )
