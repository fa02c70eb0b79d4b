"""Gaskett's cliff-walking experiments: many runs of each learner, under each kind of randomness."""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from gateway.agents.checkpoint import Checkpoint
from gateway.agents.updates import Rule, Update
from gateway.reproduce.gaskett.cliff import Cliff, Randomness, practise, walk

LEARNERS = {
    "Q": Update(Rule.Q, 0.5, 1.0),
    "Sarsa": Update(Rule.SARSA, 0.5, 1.0),
    "Q-hat": Update(Rule.Q_HAT, 0.5, 1.0),
    **{f"β = {beta}": Update(Rule.BETA_PESSIMISTIC, 0.5, 1.0, beta) for beta in (0.1, 0.2, 0.5)},
}
EXPERIMENTS = [(randomness, name) for randomness in Randomness for name in LEARNERS]


class Run(NamedTuple):
    totals: list[float]
    values: list[list[float]]
    clearance: int | None
    jumps: bool
    finishes: bool
    calm_clearance: int | None


class Result(NamedTuple):
    """Of one learner under one kind of randomness. Policies are those after twice the curve's attempts."""

    curve: list[float]
    """Each attempt's total reward, averaged over the runs."""
    first_values: list[list[float]]
    """The first run's action-values."""
    clearances: list[int]
    """Rows from the cliff, in the runs whose best actions reach the goal."""
    arrives: float
    """The share of such runs."""
    jumps: float
    finishes: float
    """The share of runs that go for the goal when they are next to it."""
    calm_clearances: list[int]
    """Sarsa only: as `clearances`, after as many attempts again with no randomness."""

    @property
    def rows(self) -> float:
        return fmean(self.clearances) if self.clearances else float("nan")

    @property
    def on_edge(self) -> float:
        return self.clearances.count(1) / max(len(self.clearances), 1) * self.arrives

    @property
    def late_reward(self) -> float:
        return fmean(self.curve[-max(len(self.curve) // 5, 1) :])


Results = Mapping[tuple[Randomness, str], Result]


def run_all(runs: int, attempts: int, seed: int, checkpoint: Checkpoint, advance: Callable[[int], None]) -> Results:
    results = {}
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for randomness, name in EXPERIMENTS:
            key = f"{randomness.name} {name}"
            if checkpoint.get(key):
                advance(runs)
            else:
                one = partial(_run, Cliff(randomness=randomness), LEARNERS[name], attempts, seed)
                checkpoint.put(key, _summary(pool.map(one, range(runs)), advance))
            results[randomness, name] = Result(*checkpoint.get(key))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _run(cliff: Cliff, update: Update, attempts: int, seed: int, run: int) -> Run:
    rng = np.random.default_rng([seed, run])
    values = np.zeros((cliff.rows * cliff.columns, 4))
    totals = practise(cliff, update, values, 2 * attempts, rng, rng)[:attempts]
    from_start, above_goal = walk(cliff, values), walk(cliff, values, start=2 * cliff.columns - 1)
    calm = None
    if update.rule is Rule.SARSA and cliff.randomness is Randomness.ACTIONS:
        practise(cliff._replace(chance=0.0), update, later := values.copy(), 2 * attempts, rng, rng)
        calm = walk(cliff, later).clearance
    finishes = above_goal.clearance is not None
    return Run(totals.tolist(), values.tolist(), from_start.clearance, from_start.jumps, finishes, calm)


def _summary(runs: Iterator[Run], advance: Callable[[int], None]) -> Result:
    done, total = [], np.zeros(())
    for run in runs:
        total = total + run.totals
        done.append(run._replace(totals=[]))
        advance(1)
    clearances = [run.clearance for run in done if run.clearance is not None]
    return Result(
        curve=(total / len(done)).tolist(),
        first_values=done[0].values,
        clearances=clearances,
        arrives=len(clearances) / len(done),
        jumps=fmean(run.jumps for run in done),
        finishes=fmean(run.finishes for run in done),
        calm_clearances=[run.calm_clearance for run in done if run.calm_clearance is not None],
    )
