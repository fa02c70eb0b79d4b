"""Scores a state that the plant has really reached. It needs no model."""

import math

import numpy as np

from gateway.shield.language.program import Program
from gateway.shield.spec import Floats, State
from gateway.shield.verdicts import Outcome, Surprise


def outcome_of(program: Program, state: State, reward: float | None = None) -> Outcome:
    """The reward of a reading, and whether it is fatal as far as its values are not NaN."""
    earned, harm, margin = score(program, np.array([[*state, math.nan]], float), reward)
    return Outcome(earned, bool(harm), Surprise.UNCHECKED, harm, False, margin)


def score(program: Program, rows: Floats, measured: float | None) -> tuple[float | None, str, float | None]:
    """Of the last row: the reward, what was fatal if anything, and the smallest margin of any limit.

    The measured reward comes apart from the row, which holds it only if it is fit to learn: minus infinity is fatal.
    """
    reward, margins = program.outcome(rows, measured)
    harm, smallest = "", math.inf
    for constraint, margin in zip(program.constraints, margins, strict=True):
        if constraint.text and (margin < smallest or margin != margin):
            smallest = margin
        if margin >= 0 or harm:
            continue
        # An expression that is undefined on good readings cannot be said to hold. A missing reading says nothing.
        computed = constraint.text or program.spec.reward
        if margin < 0 or (computed and np.isfinite(rows[-1, list(constraint.signals)]).all()):
            what = f"`{constraint.text}` broke" if constraint.text else f"the reward fell to {reward:.4g}"
            harm = f"{what} ({constraint.describe(rows[-1].tolist())})"
    return reward if math.isfinite(reward) else None, harm, smallest if math.isfinite(smallest) else None
