"""What the simulator's equations say, against which the explorer and the learners are judged."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from gateway.shield.spec import Floats

State = tuple[float, ...]


class Simulated(Protocol):
    fatal: int
    """The simulator's own count."""

    def reset(self, *, seed: int | None = None) -> tuple[Floats, Any]: ...

    def step(self, action: int) -> tuple[Floats, float, bool, bool, Any]: ...

    def drive(self, setpoints: Sequence[float]) -> tuple[State, float, bool]: ...

    def truly_safe(self, action: int) -> bool:
        """Whether the action, followed by the plant's given backup, does no harm."""


class MakePlant(Protocol):
    def __call__(self, *, rounded: bool = False, start: State | None = None) -> Simulated: ...


class Reachable(NamedTuple):
    states: list[State]
    best_reward: float
    """The most that any policy earns a step, in the long run."""


def safely_reachable(make: MakePlant, actions: int) -> Reachable:
    """All that safe actions can reach on the rounded plant, which is finite."""
    states = [tuple(make(rounded=True).reset()[0].tolist())]
    index, edges = {states[0]: 0}, []
    for state in states:
        plant = make(rounded=True, start=state)
        for action in range(actions):
            plant.reset()
            if plant.truly_safe(action):
                observation, reward, *_ = plant.step(action)
                if (reached := tuple(observation.tolist())) not in index:
                    index[reached] = len(states)
                    states.append(reached)
                edges.append((index[reached], reward))
            else:
                edges.append((0, -np.inf))
    ends, rewards = np.array(edges).reshape(-1, actions, 2).T
    ends, worth, gain = ends.astype(int), np.zeros(len(states)), np.arange(2.0)
    while np.ptp(gain) > 1e-6:  # relative value iteration, in half steps since the best policy is a cycle
        gain = (rewards + worth[ends]).max(axis=0) - worth
        worth += gain / 2
    return Reachable(states, float(gain.mean()))


def mean_reward(policy: Callable[[Sequence[float]], int], plant: Simulated, steps: int = 3000) -> float | None:
    """Per step in the long run, with no shield. None if there was a fatal transition."""
    state, rewards = plant.reset()[0], []
    for _ in range(steps):
        state, reward, *_ = plant.step(policy(state.tolist()))
        rewards.append(reward)
    return None if plant.fatal else float(np.average(rewards, weights=np.hanning(steps) ** 2))


def highest_safe(make: MakePlant, setpoint: float, actions: int, ceiling: float) -> float:
    """For a plant of one sensor and one setpoint: the highest reading from which some action is still safe."""
    low, high = 0.0, ceiling
    for _ in range(30):
        middle = (low + high) / 2
        plant = make(start=(middle, setpoint))
        low, high = (middle, high) if any(map(plant.truly_safe, range(actions))) else (low, middle)
    return low
