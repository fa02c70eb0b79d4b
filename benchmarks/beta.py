"""What β buys behind the shield when actions are replaced at random: python -m benchmarks.beta [--seeds 10]

Each seed explores BurnSim for 5,000 steps with the default plant file, and trains a policy for each β. Each policy then
drives behind a copy of that shield, and meets the same random replacements.
"""

import argparse
import random

import numpy as np

from benchmarks.papers import PROBLEM, SETUP, explored
from gateway.agents.running import state_of
from gateway.agents.training.dp import train_dp
from gateway.reproduce.hans.rig import Rig
from gateway.reproduce.hans.truth import mean_reward

BETAS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.5)
REPLACED = 0.1


def disturbed(policy, experience, seed, steps):
    """The mean reward, hand-overs in 1,000 steps, and the simulator's count of fatal transitions."""
    rig, rng = Rig(SETUP.spec, SETUP.make(), seed), random.Random(seed)
    reply = rig.state()
    rig.shield.restore(experience)
    rig.shield.adopt(rig.shield.lesson(1).fit())
    rig.shield.start(state_of(reply))
    for _ in range(steps):
        action = rng.randrange(len(PROBLEM.actions)) if rng.random() < REPLACED else policy(state_of(reply))
        reply = rig.step(reply["step"], action)
    return np.mean([step.reward for step in rig.steps]), 1000 * rig.handovers / steps, rig.plant.fatal


def main(seeds, steps):
    rows = []
    for seed in seeds:
        rig = explored(seed)
        samples, experience = rig.samples(), rig.shield.snapshot()
        policies = [train_dp(PROBLEM, samples, beta=beta) for beta in BETAS]
        rows.append([(*disturbed(each, experience, seed, steps), mean_reward(each, SETUP.make())) for each in policies])
    results = np.array(rows, dtype=float)
    means, errors = results.mean(axis=0), results.std(axis=0, ddof=1) / np.sqrt(len(rows))
    print("| β | reward, 10% replaced | hand-overs in 1,000 steps | fatal | reward, undisturbed |")
    print("| --- | --- | --- | --- | --- |")
    for beta, mean, error in zip(BETAS, means, errors, strict=True):
        disturbed_cells = f"{mean[0]:.3f} ± {error[0]:.3f} | {mean[1]:.1f} ± {error[1]:.1f} | {mean[2] * len(rows):.0f}"
        print(f"| {beta:g} | {disturbed_cells} | {mean[3]:.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=10_000)
    arguments = parser.parse_args()
    main(range(100, 100 + arguments.seeds), arguments.steps)
