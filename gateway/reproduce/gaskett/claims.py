"""A check of each claim in Gaskett's Table 1."""

from statistics import fmean
from typing import NamedTuple

from gateway.reproduce.gaskett.cliff import Randomness
from gateway.reproduce.gaskett.experiments import LEARNERS, Result, Results

EARLY = 100
"""Attempts that count as exploring."""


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
