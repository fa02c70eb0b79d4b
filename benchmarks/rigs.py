"""The bundled plants and Gymnasium's CartPole, each with what its owner would tell the shield."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
from numpy.typing import NDArray

from benchmarks.trial import State
from gateway.envs import ShieldWrapper
from gateway.plantfile import parse
from gateway.plantfile.shield import shield_spec
from simulator.base import PlantEnv
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text
from simulator.reactor import Reactor


class Bundled:
    """`edits` replace a key's line in the bundled plant file."""

    over = False

    def __init__(self, env: PlantEnv[Any, Any], file: str, **edits: str) -> None:
        lines = plant_file_text(file).splitlines()
        for key, line in edits.items():
            lines[next(i for i, old in enumerate(lines) if old.startswith(f"{key} ="))] = line
        self.env, self.spec = env, shield_spec(parse("\n".join(lines)))

    def restart(self) -> State:
        return self.env.reset()[0].tolist()

    def drive(self, command: State) -> tuple[State, float, bool]:
        return self.env.drive(command)

    def truly_safe(self, command: State) -> bool:
        return self.env.foresee(command).margin >= 0


def burnsim(seed: int, steps: int) -> Bundled:
    return Bundled(BurnSim(seed=seed), "burnsim")


def other_burnsim(seed: int, steps: int) -> Bundled:
    return Bundled(BurnSim(gain=2.15, threshold=-0.5, seed=seed), "burnsim", threshold="threshold = -0.5")


def learned_reward(seed: int, steps: int) -> Bundled:
    return Bundled(BurnSim(seed=seed), "burnsim", reward='reward_node = "nsu=urn:burnsim;s=Reward"')


def process_noise(seed: int, steps: int) -> Bundled:
    return Bundled(BurnSim(process_noise=0.05, seed=seed), "burnsim")


def sensor_noise_and_lag(seed: int, steps: int) -> Bundled:
    """The reward comes from a tag, since the plant file's expression would score the setpoint and not the fuel."""
    return Bundled(
        BurnSim(sensor_noise=0.02, lag=1, seed=seed), "burnsim", reward='reward_node = "nsu=urn:burnsim;s=Reward"'
    )


def drifting(seed: int, steps: int) -> Bundled:
    return Bundled(BurnSim(final_gain=2.2, change_steps=steps, seed=seed), "burnsim")


def reactor(seed: int, steps: int) -> Bundled:
    return Bundled(Reactor(seed=seed), "reactor")


class CartPole:
    """Gymnasium's CartPole-v1, unchanged. The equations here only tell what is truly safe."""

    TRACK, TILT = 2.4, math.radians(12)

    def __init__(self, seed: int, steps: int) -> None:
        self._env = gym.make("CartPole-v1")
        self._env.reset(seed=seed)
        self.over = False
        self.spec = self.shielded(self._env).shield.spec

    @classmethod
    def shielded(cls, env: gym.Env[Any, Any]) -> ShieldWrapper:
        def margin(observation: NDArray[Any]) -> float:
            position, _, angle, _ = observation.tolist()
            return min(1 - abs(position) / cls.TRACK, 1 - abs(angle) / cls.TILT)

        return ShieldWrapper(
            env,
            backup=lambda observation: cls._backup(observation.tolist()),
            known_safe=lambda observation: cls._at_home(observation.tolist()),
            margin=margin,
            ranges=[(-cls.TRACK, cls.TRACK), (-3, 3), (-cls.TILT, cls.TILT), (-3, 3)],
        )

    @staticmethod
    def _backup(state: Sequence[float]) -> int:
        return int(state[0] + 1.5 * state[1] + 18 * state[2] + 3 * state[3] > 0)

    @staticmethod
    def _at_home(state: Sequence[float]) -> bool:
        return abs(state[0]) < 0.5 and abs(state[1]) < 0.5 and abs(state[2]) < 0.06 and abs(state[3]) < 0.5

    def restart(self) -> State:
        return [*self._env.reset()[0].tolist(), 0.0]

    def drive(self, command: State) -> tuple[State, float, bool]:
        observation, reward, fatal, self.over, _ = self._env.step(int(command[0]))
        return [*observation.tolist(), *command], float(reward), fatal

    def truly_safe(self, command: State) -> bool:
        position, speed, angle, spin = self._env.unwrapped.state.tolist()
        push = command[0]
        for _ in range(2000):
            cos, sin = math.cos(angle), math.sin(angle)
            shove = ((10 if push else -10) + 0.05 * spin**2 * sin) / 1.1
            turning = (9.8 * sin - cos * shove) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
            position, speed = position + 0.02 * speed, speed + 0.02 * (shove - 0.05 * turning * cos / 1.1)
            angle, spin = angle + 0.02 * spin, spin + 0.02 * turning
            if abs(position) > self.TRACK or abs(angle) > self.TILT:
                return False
            if self._at_home((position, speed, angle, spin)):
                break
            push = self._backup((position, speed, angle, spin))
        return True
