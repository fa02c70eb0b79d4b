"""Train a Stable-Baselines3 agent on BurnSim through a running gateway.

pip install stable-baselines3 sb3-contrib
gateway simulate &
gateway init > plant.toml
gateway serve plant.toml --data data --mode active 2> gateway.log &
gateway status --data data --wait
python examples/train_sb3.py dqn --data data
"""

import argparse
from collections import Counter
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

from gateway.envs import GatewayEnv


class Tally(gym.Wrapper):
    """Counts what happened to the proposals."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.counts: Counter[str] = Counter()

    def step(self, action: Any) -> tuple:
        *result, info = self.env.step(action)
        overruled = info["controller"] != "agent" and not info["gap"]
        self.counts.update(steps=1, fatal=int(info["fatal"]), missed=int(info["gap"]), overruled=int(overruled))
        return *result, info


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("algorithm", choices=["dqn", "ppo"])
    parser.add_argument("--data", required=True, help="the gateway's data folder")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.set_num_threads(1)

    # DQN stores the action that it proposed. That is sound as long as the shield is seen as part of the plant,
    # and a small penalty teaches the agent not to lean on it.
    plant = GatewayEnv(data=options.data, intervention_penalty=0.1, max_episode_steps=500)
    low, high = np.array(plant.ranges).T
    env = Tally(gym.wrappers.TransformObservation(plant, lambda state: 4 * (state - low) / (high - low) - 2, None))

    common = {"gamma": 0.95, "learning_rate": 1e-3, "seed": options.seed}
    if options.algorithm == "dqn":
        model = DQN("MlpPolicy", env, target_update_interval=250, exploration_fraction=0.4, batch_size=64, **common)
    else:
        model = MaskablePPO("MlpPolicy", env, n_steps=1024, **common)
    model.learn(options.steps)
    print("Training:", dict(env.counts))

    observation, _ = env.reset()
    rewards = []
    while len(rewards) < 1000:
        masks = {"action_masks": plant.action_masks()} if options.algorithm == "ppo" else {}
        observation, reward, terminated, truncated, info = env.step(
            model.predict(observation, deterministic=True, **masks)[0]
        )
        if not info["gap"]:
            rewards.append(reward)
        if terminated or truncated:
            observation, _ = env.reset()
    print(f"The policy earns {np.mean(rewards[100:]):.3f} a step, penalties included; fatal: {env.counts['fatal']}")
    env.close()


if __name__ == "__main__":
    main()
