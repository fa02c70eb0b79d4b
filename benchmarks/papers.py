"""The targets from Hans et al., over several seeds: python -m benchmarks.papers [--seeds 10] [PART ...]

experiments  the paper's two, with our estimator
baseline     the same with the paper's estimator
quick        from an empty journal and the default plant file to a policy, in 5,000 steps
backup       backups learned from the teacher, started all over the recoverable area
"""

import argparse
import itertools
from statistics import median

import numpy as np

from gateway.agents.exploration.driving import explore
from gateway.agents.exploration.explorer import Explorer, resolutions
from gateway.agents.exploration.planners import PLANNERS
from gateway.agents.problem import Problem
from gateway.agents.rules import rules_of
from gateway.agents.running import state_of
from gateway.agents.training.backup import train_backup
from gateway.agents.training.dp import train_dp
from gateway.agents.training.nfq import train_nfq
from gateway.agents.training.q import train_q
from gateway.cli.reproduce import burnsim
from gateway.reproduce.hans import experiments as hans
from gateway.reproduce.hans.rig import Rig
from gateway.reproduce.hans.truth import safely_reachable
from simulator.plants import PLANTS

SETUP = burnsim()
PROBLEM = Problem("burnsim", SETUP.spec)


def explored(seed, steps=5000, planner="rl", plant="burnsim"):
    """A rig after what `gateway explore --steps STEPS` does."""
    rig = Rig(SETUP.spec, PLANTS[plant](), seed)
    explorer = Explorer(PROBLEM, PLANNERS[planner], resolutions(PROBLEM), seed)
    for _ in itertools.islice(explore(rig, explorer), steps):
        pass
    return rig


def shielded_reward(rig, policy, steps=1320):
    """What `gateway run` earns, past the first 220 steps."""
    reply, rewards = rig.state(), []
    for _ in range(steps):
        reply = rig.step(reply["step"], policy(state_of(reply)))
        rewards.append(reply["reward"])
    return float(np.mean(rewards[220:]))


def show(name, values, digits=3, target=None):
    known = [value for value in values if value is not None]
    line = f"  {name}: " + (
        f"{min(known):.{digits}f} to {max(known):.{digits}f}, median {median(known):.{digits}f}" if known else "none"
    )
    if target is not None:
        line += f"; {sum(round(value, digits) >= target for value in known)} of {len(values)} reach {target}"
    print(line, flush=True)


def experiments(seeds, estimator="rollout"):
    reachable = safely_reachable(SETUP.make, len(PROBLEM.actions))
    for experiment, dp_target in zip(hans.EXPERIMENTS, (1.164, 1.160), strict=True):
        results = [hans.run(SETUP, reachable, experiment, estimator, seed) for seed in seeds]
        print(f"{experiment.name}, {estimator}: fatal transitions {[each.fatal for each in results]}")
        show("steps", [each.steps for each in results], 0)
        show("% visited", [100 * each.coverage for each in results], 1, 95)
        show("dp", [each.dp for each in results], target=dp_target)
        if experiment.rounded:
            show("dp on the rounded plant", [each.dp_where_explored for each in results], 4)
            print(f"  the rounded plant's optimum: {reachable.best_reward:.4f}")
        show("nfq", [each.nfq for each in results], target=1.166)
        show("nfq seconds", [each.nfq_seconds for each in results], 0)


def baseline(seeds):
    experiments(seeds, "local-quadratic")


def quick(seeds):
    everything = {"dp": train_dp, "nfq": train_nfq, "q": train_q}
    for plant, planner, methods in (
        ("burnsim", "rl", everything),
        ("burnsim", "graph", {"dp": train_dp}),
        ("burnsim-noisy", "rl", {"dp": train_dp}),
    ):
        rewards, fatal = {name: [] for name in methods}, 0
        for seed in seeds:
            rig = explored(seed, planner=planner, plant=plant)
            samples = rig.samples()
            for name, train in methods.items():
                rewards[name].append(shielded_reward(rig, train(PROBLEM, samples)))
            fatal += rig.plant.fatal
        print(f"5,000 steps on {plant} with the {planner} planner: {fatal} fatal transitions")
        for name, values in rewards.items():
            show(f"{name}, behind the shield", values, target=1.16)


def backup(seeds):
    starts = [(humming, notch / 20) for notch in range(20) for humming in np.geomspace(0.05, 7.5, 40).tolist()]
    given = rules_of(SETUP.spec).backup
    starts = [start for start in starts if SETUP.make(start=start).truly_safe(given(start))]
    fatal, astray, longest = 0, 0, 0
    for seed in seeds:
        policy = train_backup(PROBLEM, hans.teach(SETUP.make(), PROBLEM, seed))
        for start in starts:
            plant, last_away = SETUP.make(start=start), 0
            for step in range(1, 61):
                plant.step(policy(plant.state))
                last_away = last_away if plant.at_home() else step
            fatal, astray, longest = fatal + bool(plant.fatal), astray + (last_away == 60), max(longest, last_away + 1)
    print(f"{len(seeds)} backups x {len(starts)} starts that the given backup can save:")
    print(f"  {fatal} fatal, {astray} not home after 60 steps, home for good after at most {longest} steps")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (experiments, baseline, quick, backup)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](range(arguments.first_seed, arguments.first_seed + arguments.seeds))
