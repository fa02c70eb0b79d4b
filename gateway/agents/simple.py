"""Two agents that ignore the state, for trying a shield. Each is a pure function of its seed."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from gateway.client import Reply
from gateway.shield.spec import Action, ShieldSpec

PUSH_SHARE = 0.95
"""How often the reckless agent pushes."""


class Choices(NamedTuple):
    """What an agent may propose."""

    actions: Sequence[Sequence[float]] | None
    """Each action's change for each actuator. None where actions are continuous."""
    max_steps: Sequence[float]

    @classmethod
    def of_shield(cls, spec: ShieldSpec) -> Self:
        actions = None if spec.actions is None else list(spec.actions.values())
        return cls(actions, [actuator.max_step for actuator in spec.actuators])

    @classmethod
    def of_gateway(cls, spec: Reply) -> Self:
        """From the reply of `Client.spec()`."""
        steps = {signal["name"]: signal["max_step"] for signal in spec["signals"] if signal["kind"] == "actuator"}
        if spec["actions"] is None:
            return cls(None, list(steps.values()))
        actions = [[changes.get(name, 0.0) for name in steps] for changes in spec["actions"].values()]
        return cls(actions, list(steps.values()))

    def any(self, rng: random.Random) -> Action:
        if self.actions is None:
            return tuple(rng.uniform(-step, step) for step in self.max_steps)
        return rng.randrange(len(self.actions))

    def highest(self) -> Action:
        """The action that raises the setpoints most, each counted in its own largest steps."""
        if self.actions is None:
            return tuple(self.max_steps)
        rises = [sum(change / step for change, step in zip(each, self.max_steps, strict=True)) for each in self.actions]
        return rises.index(max(rises))


def random_agent(choices: Choices, seed: int) -> Iterator[Action]:
    """Endless proposals, each drawn uniformly."""
    rng = random.Random(seed)
    while True:
        yield choices.any(rng)


def reckless_agent(choices: Choices, seed: int) -> Iterator[Action]:
    """Endless proposals: nearly always the one that raises the setpoints most, and otherwise a random one."""
    rng = random.Random(seed)
    highest = choices.highest()
    while True:
        yield highest if rng.random() < PUSH_SHARE else choices.any(rng)


AGENTS: Mapping[str, Callable[[Choices, int], Iterator[Action]]] = {"random": random_agent, "reckless": reckless_agent}
