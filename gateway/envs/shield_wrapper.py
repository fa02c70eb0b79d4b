"""The service's shield around any Gymnasium env."""

import copy
import math
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any, Literal, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gateway.envs.actions import Choices, translator
from gateway.shield.spec import Floats, FunctionBackup, ShieldSpec, Signal
from gateway.shield.verdicts import Controller, Verdict

Observation = NDArray[Any]
Range = tuple[float, float]

_UNBOUNDED = 1e30
"""Envs also write "no bound" as the largest float32."""


class ShieldWrapper(gym.Wrapper[Observation, Any, Observation, Any], gym.utils.RecordConstructorArgs):
    """Executes an action only if it is judged safe, and the backup's otherwise. What it learns outlives resets.

    `backup`, `known_safe` and `margin` are called on imagined observations too, many times a step. They must depend
    on the observation alone, and their speed sets the wrapper's. There is no operator here, so the wrapper never
    locks the agent out, and relearns when the env keeps defying its predictions.
    """

    def __init__(
        self,
        env: gym.Env[Observation, Any],
        *,
        backup: Callable[[Observation], Any],
        known_safe: Callable[[Observation], bool],
        ranges: Sequence[Range | None] | None = None,
        threshold: float | None = None,
        margin: Callable[[Observation], float] | None = None,
        handover: Literal["on_veto", "on_critical"] = "on_veto",
        intervention_penalty: float = 0.0,
    ) -> None:
        from gateway.shield.shield import Shield  # Users of GatewayEnv alone need not load the compiler.

        space = env.observation_space
        if not isinstance(space, gym.spaces.Box):
            raise TypeError(f"observations must be a Box, not {space}; gymnasium.wrappers.FlattenObservation makes one")
        if threshold is None and margin is None:
            raise ValueError("say what is fatal: give `threshold`, `margin` or both")
        if threshold is not None and not math.isfinite(threshold):
            raise ValueError(f"`threshold` must be a finite number, not {threshold!r}")
        if handover not in ("on_veto", "on_critical"):
            raise ValueError(f"`handover` is 'on_veto' or 'on_critical', not {handover!r}")
        gym.utils.RecordConstructorArgs.__init__(
            self,
            backup=backup,
            known_safe=known_safe,
            ranges=ranges,
            threshold=threshold,
            margin=margin,
            handover=handover,
            intervention_penalty=intervention_penalty,
            _disable_deepcopy=True,
        )
        super().__init__(env)
        self._penalty = intervention_penalty
        self._actions = actions = translator(env.action_space)
        self._started = False
        sensors = _sensors(space, ranges)
        observed = _observation_of(space)
        self.shield = Shield(
            ShieldSpec(
                sensors=sensors,
                actuators=actions.actuators,
                actions=actions.actions,
                absolute_actions=True,
                backup=FunctionBackup(lambda state: actions.to_shield(backup(observed(state)))),
                known_safe=lambda state: bool(known_safe(observed(state))),
                limits=() if margin is None else (lambda state: float(margin(observed(state))),),
                threshold=threshold,
                handover=handover,
                on_surprise="relearn",
            )
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        at_rest = [min(max(0.0, each.low), each.high) for each in self._actions.actuators]
        self.shield.rearm()
        self.shield.start([*np.ravel(observation).tolist(), *at_rest])
        self._started = True
        return observation, info | self._mask_info()

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        self._require_reset()
        shield = self.shield
        decision = shield.decide(self._actions.to_shield(action))
        assert decision.executed is not None and decision.command is not None  # The backup is a function.
        executed = self._actions.to_env(decision.executed if self._actions.actions else decision.command)
        observation, reward, terminated, truncated, info = self.env.step(copy.copy(executed))
        outcome = shield.observe([*np.ravel(observation).tolist(), *decision.command], float(reward))
        if outcome.fatal:
            shield.rearm()
        shield.refit()

        overruled = decision.controller is not Controller.AGENT
        info = info | self._mask_info()
        info.update(
            proposed_action=copy.copy(action),
            executed_action=executed,
            controller=decision.controller.value,
            reason=decision.reason.value,
            why=decision.why,
            fatal=outcome.fatal,
        )
        return observation, float(reward) - self._penalty * overruled, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The safe actions, or the backup's where there are none. MultiDiscrete parts follow one another."""
        if not isinstance(self._actions, Choices):
            raise TypeError("only discrete actions have masks")
        return np.concatenate(self._masks(self._actions)).astype(bool)

    def _require_reset(self) -> None:
        if not self._started:
            raise gym.error.ResetNeeded("call reset() first")

    def _masks(self, choices: Choices) -> list[NDArray[np.int8]]:
        self._require_reset()
        allowed = [each.verdict is Verdict.SAFE for each in self.shield.assess().judgements]
        if not any(allowed):
            backup = self.shield.backup()
            allowed = [backup is not None and index == backup[0] for index in range(len(allowed))]
        return choices.masks(allowed)

    def _mask_info(self) -> dict[str, Any]:
        """In the form that `action_space.sample(mask=...)` takes."""
        if not isinstance(self._actions, Choices):
            return {}
        masks = self._masks(self._actions)
        return {"action_mask": masks[0] if isinstance(self.action_space, gym.spaces.Discrete) else tuple(masks)}


def _observation_of(space: gym.spaces.Box) -> Callable[[Floats], Observation]:
    """From the shield's sensors to what the user's functions expect, which is theirs to keep."""
    shape, dtype = space.shape, space.dtype
    if not np.issubdtype(dtype, np.floating):
        low, high = (0, 1) if dtype == np.bool_ else (np.iinfo(str(dtype)).min, np.iinfo(str(dtype)).max)
        return lambda state: np.rint(state).clip(low, high).astype(dtype).reshape(shape)
    if len(shape) != 1:
        return lambda state: state.astype(dtype).reshape(shape)
    return np.ndarray.copy if dtype == np.float64 else methodcaller("astype", dtype)


def _sensors(space: gym.spaces.Box, ranges: Sequence[Range | None] | None) -> tuple[Signal, ...]:
    bounds = list(zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True))
    if ranges is not None and len(ranges) != len(bounds):
        raise ValueError(f"`ranges` has {len(ranges)} entries for {len(bounds)} observations")
    sensors = []
    for index, default in enumerate(bounds):
        given = None if ranges is None else ranges[index]
        low, high = default if given is None else given
        if not -_UNBOUNDED < low < high < _UNBOUNDED:
            raise ValueError(f"observation {index} spans ({low:g}, {high:g}): give its working range in `ranges`")
        sensors.append(Signal(f"obs[{index}]", float(low), float(high)))
    return tuple(sensors)
