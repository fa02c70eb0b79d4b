"""The experiments of Hans et al., "Safe Exploration for Reinforcement Learning", section 4, on a plant passed in."""

import contextlib
import itertools
import random
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from gateway.agents.exploration.driving import explore
from gateway.agents.exploration.explorer import Explorer, resolutions
from gateway.agents.exploration.planners import PLANNERS
from gateway.agents.problem import Problem
from gateway.agents.rules import rules_of
from gateway.agents.steps import Step, Steps
from gateway.agents.training.backup import train_backup
from gateway.agents.training.dp import train_dp
from gateway.agents.training.nfq import train_nfq
from gateway.agents.training.samples import Samples, gather
from gateway.errors import UserError
from gateway.reproduce.hans.rig import Rig
from gateway.reproduce.hans.truth import MakePlant, Reachable, Simulated, mean_reward
from gateway.shield.spec import FunctionBackup, ShieldSpec

Estimator = Literal["rollout", "local-quadratic"]
ESTIMATORS: dict[Estimator, str] = {"local-quadratic": "the paper's", "rollout": "ours"}
TEACHER_STEPS = 324
MOST_STEPS = 100_000


class Setup(NamedTuple):
    spec: ShieldSpec
    make: MakePlant


class Experiment(NamedTuple):
    name: str
    planner: str
    rounded: bool
    learned_backup: bool
    paper: tuple[float, float]
    """Its Table 1: dynamic programming, and Neural Fitted Q-Iteration."""


EXPERIMENTS = (
    Experiment("graph planner, given backup", "graph", rounded=True, learned_backup=False, paper=(1.164, 1.166)),
    Experiment("RL planner, learned backup", "rl", rounded=False, learned_backup=True, paper=(1.132, 1.166)),
)
PAPER_OPTIMUM = 1.166


class Result(NamedTuple):
    """Rewards are per step on the unrounded plant with no shield. None: it was fatal, or data was lacking."""

    steps: int
    fatal: int
    coverage: float
    """The share of the rounded plant's safely reachable states whose cell was visited."""
    outline: list[tuple[float, float]]
    """Each setpoint, with the highest reading that was visited there."""
    dp: float | None = None
    dp_where_explored: float | None = None
    nfq: float | None = None
    nfq_seconds: float = 0.0


def run(
    setup: Setup,
    reachable: Reachable,
    experiment: Experiment,
    estimator: Estimator,
    seed: int,
    report: Callable[[str], None] = lambda text: None,
    most_steps: int = MOST_STEPS,
) -> Result:
    # The paper's agent chooses among the safe actions in a critical state too.
    spec = replace(setup.spec, estimator=estimator, handover="on_veto")
    problem = Problem("simulated", spec)
    if experiment.learned_backup:
        backup = train_backup(problem, teach(setup.make(), problem, seed))
        spec = replace(spec, backup=FunctionBackup(backup))

    rig = Rig(spec, setup.make(rounded=experiment.rounded), seed)
    finest = resolutions(problem)[-1:]  # 1/400 of the range, which is the paper's 1/50
    explorer = Explorer(rig.problem, PLANNERS[experiment.planner], finest, seed)
    with contextlib.suppress(UserError):  # a lock-out ends the exploration; the count of fatal steps shows why
        for reply in itertools.islice(explore(rig, explorer), most_steps):
            report(f"exploring level {explorer.level}, step {reply['step']:,}")

    cells = {explorer.atlas.key(step.state) for step in rig.steps}
    coverage = sum(explorer.atlas.key(state) in cells for state in reachable.states) / len(reachable.states)
    outline = dict(sorted((step.state[-1], step.state[0]) for step in rig.steps))
    result = Result(len(rig.steps), rig.plant.fatal, coverage, list(outline.items()))
    try:
        samples = rig.samples()
        dp = train_dp(problem, samples, progress=lambda share: report("dynamic programming"))
    except UserError:
        return result
    started = time.monotonic()
    nfq = train_nfq(
        problem, samples, seed=seed, progress=lambda share: report(f"Neural Fitted Q-Iteration {share:.0%}")
    )
    return result._replace(
        nfq_seconds=time.monotonic() - started,
        dp=mean_reward(dp, setup.make()),
        dp_where_explored=mean_reward(dp, setup.make(rounded=experiment.rounded)),
        nfq=mean_reward(nfq, setup.make()),
    )


def teach(plant: Simulated, problem: Problem, seed: int) -> Samples:
    """The paper does not describe its teacher. Ours knows the plant, and makes excursions from known_safe.

    It repeats a random action for up to 8 steps, while that is safe, and then follows the given backup home.
    """
    rules = rules_of(problem.spec)
    rng, state = random.Random(seed), plant.reset(seed=seed)[0].tolist()
    steps: list[Step] = []
    action, repeats = 0, 0
    while len(steps) < TEACHER_STEPS:
        if repeats == 0 and rules.at_home(state):
            action, repeats = rng.randrange(len(problem.actions)), rng.randint(1, 8)
        if repeats and plant.truly_safe(action):
            repeats -= 1
        else:
            action, repeats = rules.backup(state) or 0, 0
        observation, reward, fatal, *_ = plant.step(action)
        steps.append(Step(state, (), action, False, reward, fatal, observation.tolist()))
        state = observation.tolist()
    return gather(problem, Steps.of(problem, steps))
