"""A running gateway as a Gymnasium env."""

import copy
import os
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from gateway.client import Client, Proposal, Reply, Stale, require_active
from gateway.envs.actions import translator
from gateway.shield.spec import Floats

_LARGEST_READING = float(np.finfo(np.float32).max)


class GatewayEnv(gym.Env[Floats, Any]):
    """Observes the state in the plant file's order. Continuous actions are scaled so that 1 is `max_step`.

    Give `url` and `token` (default: GATEWAY_TOKEN), or the service's `data` folder. `reset` only observes: it never
    resets a plant. While the agent is off, `reset` and `step` raise unless `require_active` is false, so that nobody
    trains on actions that were never executed.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        data: str | Path | None = None,
        intervention_penalty: float = 0.0,
        max_episode_steps: int | None = None,
        require_active: bool = True,
    ) -> None:
        if max_episode_steps is not None and max_episode_steps < 1:
            raise ValueError(f"`max_episode_steps` must be at least 1, not {max_episode_steps}")
        self._client = Client.find(data, url, token or (None if data else os.environ.get("GATEWAY_TOKEN")))
        self._penalty, self._longest, self._must_be_active = intervention_penalty, max_episode_steps, require_active
        self._state: Reply | None = None
        self._steps = 0

        plant = self._client.spec()
        self.signals: list[str] = [signal["name"] for signal in plant["signals"]]
        self.ranges: list[tuple[float, float]] = [tuple(signal["range"]) for signal in plant["signals"]]
        self._max_steps = {each["name"]: each["max_step"] for each in plant["signals"] if each["kind"] == "actuator"}
        self._names: list[str] = list(plant["actions"] or ())
        # A reading outside its working range is still believed, so the ranges are no bounds.
        self.observation_space = gym.spaces.Box(-_LARGEST_READING, _LARGEST_READING, (len(self.signals),), np.float64)
        self.action_space = (
            gym.spaces.Discrete(len(self._names)) if self._names else gym.spaces.Box(-1, 1, (len(self._max_steps),))
        )
        self._actions = translator(self.action_space)

        # A closure, since tools print and save a spec's kwargs, and the token must not be among them.
        def again(**_: Any) -> "GatewayEnv":
            return GatewayEnv(
                url,
                token,
                data=data,
                intervention_penalty=intervention_penalty,
                max_episode_steps=max_episode_steps,
                require_active=require_active,
            )

        self.spec = EnvSpec("SafetyGateway-v0", entry_point=again, nondeterministic=True)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._checked(self._client.state())
        self._steps = 0
        return self._observation(), self._mask_info()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        step, proposal = self._checked(self._present())["step"], self._proposal(action)
        try:
            reply = self._client.step(step, proposal)
        except Stale as missed:
            reply = missed.reply | {"reward": None, "fatal": False, "executed": None, "late": True, "gap": True}
            reply |= {"controller": "backup", "reason": "missed_tick", "why": str(missed)}
        self._state = reply if reply["fatal"] else self._checked(reply)
        self._steps += 1

        broken = reply["late"] or reply["gap"]
        info = self._mask_info() | {key: reply[key] for key in ("controller", "reason", "why", "fatal")}
        info |= {
            "proposed_action": copy.copy(action),
            "executed_action": self._action(reply["executed"]),
            "gap": broken,
        }
        reward = (reply["reward"] or 0.0) - self._penalty * (reply["controller"] != "agent" and not broken)
        truncated = broken or (self._longest is not None and self._steps >= self._longest)
        return self._observation(), reward, reply["fatal"], truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The safe actions. Where there are none the backup drives whatever is proposed, so all are allowed."""
        if not self._names:
            raise TypeError("only discrete actions have masks")
        verdicts = self._present()["verdicts"]
        safe = np.array([verdicts.get(name, {}).get("verdict") == "safe" for name in self._names])
        return safe if safe.any() else ~safe

    def close(self) -> None:
        self._client.close()

    def _present(self) -> Reply:
        if self._state is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self._state

    def _checked(self, reply: Reply) -> Reply:
        return require_active(reply) if self._must_be_active else reply

    def _observation(self) -> Floats:
        state = self._present()["state"]
        return np.array([state[name] for name in self.signals], float)

    def _mask_info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks().astype(np.int8)} if self._names else {}

    def _proposal(self, action: Any) -> Proposal:
        checked = self._actions.to_shield(action)
        if isinstance(checked, int):
            return checked
        return {name: share * step for (name, step), share in zip(self._max_steps.items(), checked, strict=True)}

    def _action(self, executed: str | dict[str, float] | None) -> Any:
        """None where the step was none of the action space's: a missed tick, or a move by a PID or by the plant."""
        if isinstance(executed, str):
            return self._names.index(executed)
        if executed is None or self._names:
            return None
        return np.array([executed.get(name, 0.0) / step for name, step in self._max_steps.items()], np.float32)
