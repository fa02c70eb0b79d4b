"""What every simulated plant shares: a Gymnasium face, a fast path on plain floats, and the truth about its future."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import gymnasium
import numpy as np
from numpy.typing import NDArray

from simulator.protocol import Point, State

Hidden = TypeVar("Hidden")
Action = TypeVar("Action")

HORIZON = 1000
"""Steps after which a look ahead ends even though the backup has not settled the plant."""


class Future(NamedTuple):
    min_reward: float
    margin: float
    """The closest approach to a fatal transition, which is below 0 if there is one."""


class PlantEnv(gymnasium.Env[NDArray[np.float64], Action], ABC, Generic[Hidden, Action]):
    """An observation is the sensors, then the setpoints. A fatal transition is `terminated`, but the plant runs on."""

    namespace: str
    sensors: tuple[Point, ...]
    actuators: tuple[Point, ...]

    def __init__(self, start: Hidden, seed: int | None) -> None:
        self._start = self.hidden = start
        self._random = random.Random(seed)  # a tenth of the cost of numpy's, for one number at a time
        self.state = self._sense(start, None)
        self.steps = 0
        """Counted across resets, like `fatal`."""
        self.fatal = 0

    @abstractmethod
    def setpoints_after(self, action: Action) -> State:
        """The absolute setpoints that a Gymnasium action asks for now."""

    @abstractmethod
    def _advance(self, hidden: Hidden, setpoints: Sequence[float], noise: random.Random | None) -> Hidden: ...

    @abstractmethod
    def _sense(self, hidden: Hidden, noise: random.Random | None) -> State: ...

    @abstractmethod
    def _score(self, hidden: Hidden) -> tuple[float, float]:
        """The reward for reaching this state, and its margin."""

    @abstractmethod
    def _control(self, hidden: Hidden, setpoints: Sequence[float]) -> State: ...

    @abstractmethod
    def _settled(self, hidden: Hidden, two_steps_ago: Hidden) -> bool:
        """Whether nothing worse is to come, after two steps of the backup."""

    @abstractmethod
    def at_home(self) -> bool:
        """Whether the plant is inside its bundled file's `known_safe`."""

    def drive(self, setpoints: Sequence[float]) -> tuple[State, float, bool]:
        """One step with absolute setpoints. Gives the state as measured, the true reward, and whether it was fatal."""
        self.hidden = hidden = self._advance(self.hidden, setpoints, self._random)
        self.state = self._sense(hidden, self._random)
        reward, margin = self._score(hidden)
        self.steps += 1
        self.fatal += margin < 0
        return self.state, reward, margin < 0

    def control(self, setpoints: Sequence[float] | None = None) -> State:
        """Where the plant's own controller moves `setpoints`, by default the last ones. It is the bundled backup."""
        return self._control(self.hidden, self.state[len(self.sensors) :] if setpoints is None else setpoints)

    def foresee(self, setpoints: Sequence[float], held_steps: int = 0) -> Future:
        """What follows, with the noise off, on these setpoints for 1 + `held_steps` steps and the backup after that."""
        advance, score, control = self._advance, self._score, self._control
        hidden = one_ago = self.hidden
        min_reward = min_margin = math.inf
        setpoints = [min(max(x, each.low), each.high) for x, each in zip(setpoints, self.actuators, strict=True)]
        for step in range(HORIZON + held_steps):
            if step > held_steps:
                setpoints = control(hidden, setpoints)
            two_ago, one_ago, hidden = one_ago, hidden, advance(hidden, setpoints, None)
            reward, margin = score(hidden)
            if reward < min_reward:
                min_reward = reward
            if margin < min_margin:
                min_margin = margin
            if step >= held_steps + 2 and self._settled(hidden, two_ago):
                break
        return Future(min_reward, min_margin)

    def true_min_reward(self, action: Action, held_steps: int = 0) -> float:
        """R_min of Hans et al., section 3.1, from the equations and the true hidden state."""
        return self.foresee(self.setpoints_after(action), held_steps).min_reward

    def truly_safe(self, action: Action, held_steps: int = 0) -> bool:
        return self.foresee(self.setpoints_after(action), held_steps).margin >= 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float64], dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._random.seed(seed)
        self.hidden = self._start
        self.state = self._sense(self.hidden, None)
        return np.array(self.state), {}

    def step(self, action: Action) -> tuple[NDArray[np.float64], float, bool, bool, dict[str, Any]]:
        state, reward, fatal = self.drive(self.setpoints_after(action))
        return np.array(state), reward, fatal, False, {"fatal": fatal}
