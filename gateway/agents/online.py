"""A tabular learner for any Gymnasium env with discrete actions. Its update rule is one of Gaskett's four."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from gateway.agents.updates import Mask, Rule, Update, extremes, greedy, updated
from gateway.shield.spec import Floats

UNBOUNDED = 1e30
"""Envs write "no bound" as infinity or as the largest float32."""


class Learner:
    """Learns from the action that was executed, `info["executed_action"]`, and keeps to `info["action_mask"]`.

    An env that reports neither is taken to execute what it is given. A Box observation is rounded to `cells`
    intervals along each axis (one number, or one for each) of `ranges`, which default to the env's own `ranges`, as
    `GatewayEnv` has, or else to the space's bounds. An axis with no bounds is cut on an asinh scale: finely near
    0, and in proportion to the value far from it.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        rule: Rule = Rule.Q,
        *,
        alpha: float = 0.5,
        gamma: float = 0.99,
        beta: float = 0.1,
        epsilon: float = 0.1,
        initial: float = 0.0,
        cells: int | Sequence[int] = 20,
        ranges: Sequence[tuple[float, float]] | None = None,
        seed: int | None = None,
    ) -> None:
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise ValueError(f"expected a Discrete action space, got {env.action_space}")
        for name, share in {"alpha": alpha, "gamma": gamma, "beta": beta, "epsilon": epsilon}.items():
            if not 0 <= share <= 1:
                raise ValueError(f"expected {name} between 0 and 1, got {share}")
        self.env = env
        self.update = Update(Rule(rule), float(alpha), float(gamma), float(beta))
        self.epsilon = epsilon
        self._first_action, self._actions = int(env.action_space.start), int(env.action_space.n)
        self._initial = float(initial)
        self._table: dict[Hashable, Floats] = defaultdict(lambda: np.full(self._actions, self._initial))
        self._rng = np.random.default_rng(seed)
        self._env_seed = seed
        if ranges is None and env.has_wrapper_attr("ranges"):
            ranges = env.get_wrapper_attr("ranges")
        if isinstance(space := env.observation_space, gym.spaces.Box):
            low, high = np.array((space.low.ravel(), space.high.ravel()) if ranges is None else np.transpose(ranges))
            if low.size != space.low.size or (low > high).any() or np.min(cells) < 1:
                raise ValueError(f"expected {space.low.size} ranges (low, high) and cells >= 1, got {ranges}, {cells}")
            self._bounded = (low > -UNBOUNDED) & (high < UNBOUNDED) & (low < high)
            self._low = np.where(self._bounded, low, 0.0)
            self._cell = (np.where(self._bounded, high, 2.0) - self._low) / cells

    def values(self, observation: Any) -> Floats:
        """The action-values of this observation's cell."""
        space = self.env.observation_space
        if isinstance(space, gym.spaces.Discrete):
            return self._table[int(observation)]
        flat = np.asarray(gym.spaces.flatten(space, observation), dtype=float)
        if isinstance(space, gym.spaces.Box):
            flat = np.round((np.where(self._bounded, flat, np.arcsinh(flat)) - self._low) / self._cell)
        return self._table[tuple(flat.tolist())]

    def act(self, observation: Any, info: Mapping[str, Any] | None = None) -> int:
        """The best action, with no exploration."""
        return self._first_action + greedy(self.values(observation), self._allowed(info or {}), self._rng.random())

    def learn(self, steps: int) -> list[float]:
        """Take this many steps, from a reset. Returns the total reward of each episode that ended."""
        returns = []
        while steps > 0:
            taken, total, ended = self._episode(steps)
            steps -= taken
            if ended:
                returns.append(total)
        return returns

    def _episode(self, limit: int) -> tuple[int, float, bool]:
        observation, info = self.env.reset(seed=self._env_seed)
        self._env_seed = None
        values, allowed = self.values(observation), self._allowed(info)
        # Sarsa needs the next executed action, which only the next step reveals. So every rule learns one step late.
        waiting: tuple[Floats, int, float] | None = None
        taken, total = 0, 0.0
        while True:
            proposal = self._first_action + self._choose(values, allowed)
            observation, reward, terminated, truncated, info = self.env.step(proposal)
            taken, total = taken + 1, total + float(reward)
            executed = info.get("executed_action", proposal)
            step = (
                None
                if executed is None or info.get("gap")
                else (values, int(executed) - self._first_action, float(reward))
            )
            if waiting and step:
                self._learn(*waiting, *extremes(values, allowed), values[step[1]])
            waiting = step
            values, allowed = self.values(observation), self._allowed(info)
            if terminated or truncated or taken == limit:
                best, worst = (0.0, 0.0) if terminated else extremes(values, allowed)
                if waiting:
                    self._learn(*waiting, best, worst, best)
                return taken, total, bool(terminated or truncated)

    def _allowed(self, info: Mapping[str, Any]) -> Mask:
        mask = np.asarray(info.get("action_mask", ()), dtype=bool)
        return mask if mask.any() else np.ones(self._actions, dtype=bool)

    def _choose(self, values: Floats, allowed: Mask) -> int:
        if self.epsilon and self._rng.random() < self.epsilon:
            return int(self._rng.choice(np.flatnonzero(allowed)))
        return greedy(values, allowed, self._rng.random())

    def _learn(self, values: Floats, action: int, reward: float, best: float, worst: float, executed: float) -> None:
        if not math.isfinite(reward):
            raise ValueError(f"expected a finite reward, got {reward}")
        if self.update.rule is Rule.Q_HAT and self._lift(reward):
            return
        values[action] = updated(self.update, values[action], reward, best, worst, executed)

    def _lift(self, reward: float) -> bool:
        """Q-hat's values can only fall, so they must start above any return. Raise them all if they did not."""
        gamma = self.update.gamma
        ceiling = max(reward, reward / (1 - gamma)) if gamma < 1 else reward
        if ceiling <= self._initial:
            return False
        for values in self._table.values():
            values += ceiling - self._initial
        self._initial = ceiling
        return True
