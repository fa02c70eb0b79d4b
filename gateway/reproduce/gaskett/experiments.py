"""Gaskett's cliff-walking experiments, and a check of each claim in the paper's Table 1."""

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
EARLY = 100
"""Attempts that count as exploring."""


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


class Claim(NamedTuple):
    randomness: Randomness
    learner: str
    paper: str
    ours: str
    holds: bool


def table_1(results: Results) -> list[Claim]:
    """What a policy does is what it does in most runs. One path is further out than another if it is on average."""
    claims = []

    def claim(randomness: Randomness, name: str, paper: str, holds: bool, ours: str = "") -> None:
        claims.append(Claim(randomness, name, paper, ours or _describe(results[randomness, name]), holds))

    def safe(result: Result) -> bool:
        return result.arrives - result.on_edge > 0.5

    kind = Randomness.ACTIONS
    q, sarsa, hat, low, middle, high = (results[kind, name] for name in LEARNERS)
    claim(kind, "Q", "unsafe: walks along the edge", q.on_edge > 0.5)
    claim(kind, "Sarsa", "safe: a little away from the edge", safe(sarsa))
    reverts = sarsa.calm_clearances.count(1) / max(len(sarsa.calm_clearances), 1)
    ours = f"back on the edge in {reverts:.0%} of runs"
    claim(kind, "Sarsa", "... but only while actions are random", reverts > 0.5, ours)
    claim(kind, "Q-hat", "unsafe: like Q", hat.on_edge > 0.5)
    costs = [-fmean(result.curve[:EARLY]) for result in (hat, q)]
    ours = f"the first {EARLY} attempts cost {costs[0]:.0f} each; Q's cost {costs[1]:.0f}"
    claim(kind, "Q-hat", "... but explores more", costs[0] > costs[1], ours)
    claim(kind, "β = 0.1", "safe: a little away from the edge", safe(low))
    claim(kind, "β = 0.2", "safer: further from the edge", safe(middle) and middle.rows > low.rows)
    ours = f"{_describe(high)}; next to the goal it finishes in {high.finishes:.0%}"
    claim(kind, "β = 0.5", "jumps if far from the goal", high.jumps > 0.5 and high.finishes > 0.5, ours)

    kind = Randomness.TRANSITIONS
    q, sarsa, hat, low, _, _ = (results[kind, name] for name in LEARNERS)
    claim(kind, "Q", "safe: a little away from the edge", safe(q))
    claim(kind, "Sarsa", "safe: same as Q", safe(sarsa) and abs(sarsa.rows - q.rows) < 0.5)
    claim(kind, "Q-hat", "jumps", hat.jumps > 0.5)
    claim(kind, "β = 0.1", "safe: further from the edge than Q", safe(low) and low.rows > q.rows)
    return claims


def _describe(result: Result) -> str:
    if result.jumps >= result.arrives:
        return f"jumps in {result.jumps:.0%} of runs"
    return f"{result.rows:.2f} rows out; on the edge in {result.on_edge:.0%} of runs"
