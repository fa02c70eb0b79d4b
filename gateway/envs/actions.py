"""Translates between a Gymnasium action space and the shield's actions."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gateway.shield.spec import Action, Actuator

MAX_ACTIONS = 256
"""Every discrete action is judged at every step."""
_INTEGERS = (int, np.integer, np.bool_)


class Choices:
    """Discrete and MultiDiscrete actions. Their numbers need not be in any order, so each gets a switch of its own."""

    def __init__(self, space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> None:
        self._space = space
        self._single = isinstance(space, spaces.Discrete)
        sizes: list[int] = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        if math.prod(sizes) > MAX_ACTIONS:
            raise ValueError(f"{space} has {math.prod(sizes)} actions; the limit is {MAX_ACTIONS}. Use a Box instead")
        starts: list[int] = np.ravel(space.start).tolist()
        options = [range(start, start + size) for start, size in zip(starts, sizes, strict=True)]
        self._combinations = list(itertools.product(*options))
        self._indexes: dict[Any, int] = {combination: index for index, combination in enumerate(self._combinations)}
        if len(options) == 1:  # A backup's answer is looked up some hundred times a step.
            self._indexes |= {value: index for index, value in enumerate(options[0])}
        self._options = options
        switches = [(part, value) for part, values in enumerate(options) for value in values[1:] or values]
        self.actuators = tuple(Actuator(f"action[{part}]=={value}", 0, 1, 1) for part, value in switches)
        self.actions: dict[str, tuple[float, ...]] | None = {
            ",".join(map(str, each)): tuple(float(each[part] == value) for part, value in switches)
            for each in self._combinations
        }

    def to_shield(self, action: Any) -> Action:
        index = self._indexes.get(action if type(action) is int else _parts(action))
        if index is None:
            raise ValueError(f"{action!r} is not in the action space {self._space}")
        return index

    def to_env(self, action: Action) -> Any:
        combination = self._combinations[action] if isinstance(action, int) else action
        if self._single:
            return combination[0]
        return np.array(combination, self._space.dtype).reshape(self._space.shape)

    def masks(self, allowed: list[bool]) -> list[NDArray[np.int8]]:
        """For each part of an action, the values that occur in some allowed action. There must be one."""
        if self._single:
            return [np.array(allowed, np.int8)]
        chosen = zip(*itertools.compress(self._combinations, allowed), strict=True)
        parts = zip(self._options, map(set, chosen), strict=True)
        return [np.array([value in occurring for value in values], np.int8) for values, occurring in parts]


def _parts(action: Any) -> tuple[Any, ...]:
    return (action,) if isinstance(action, _INTEGERS) else tuple(np.asarray(action).ravel().tolist())


class Levels:
    """Box actions, clipped to their bounds as envs usually do."""

    def __init__(self, space: spaces.Box) -> None:
        if not space.is_bounded() or not (space.low < space.high).all():
            raise ValueError(f"a Box of actions needs finite bounds with low below high, not {space}")
        self._space = space
        self._low, self._high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        bounds = enumerate(zip(self._low.tolist(), self._high.tolist(), strict=True))
        self.actuators = tuple(Actuator(f"action[{i}]", low, high, max(-low, high)) for i, (low, high) in bounds)
        self.actions: dict[str, tuple[float, ...]] | None = None

    def to_shield(self, action: Any) -> Action:
        values = np.asarray(action, float).ravel()
        if values.size == self._low.size:
            clipped = np.minimum(np.maximum(values, self._low), self._high).tolist()  # Much quicker than `clip`.
            if not math.isnan(sum(clipped)):
                return tuple(clipped)
        raise ValueError(f"{action!r} is not in the action space {self._space}")

    def to_env(self, action: Action) -> Any:
        return np.array(action, self._space.dtype).reshape(self._space.shape)


def translator(space: spaces.Space[Any]) -> Choices | Levels:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return Choices(space)
    if isinstance(space, spaces.Box):
        return Levels(space)
    raise TypeError(f"actions must be Discrete, MultiDiscrete or Box, not {space}")
