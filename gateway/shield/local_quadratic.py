"""The safety function of Hans et al., section 4.1: a local-quadratic least-squares fit of min-reward samples.

A baseline only. The min-reward is flat and then falls off a cliff, which this fit does not see coming, and it has no
lower bound: an agent that presses on the boundary breaks it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gateway.shield.constants import HORIZON, LEAST_RADIUS, TRUST_RADIUS
from gateway.shield.estimator import Finding
from gateway.shield.language.program import Program
from gateway.shield.learning.memory import Samples, situations
from gateway.shield.spec import Floats, ShieldSpec
from gateway.shield.verdicts import Judgement, Verdict

_NEIGHBOURS_PER_FEATURE = 3
_ALL_PRODUCTS_UP_TO = 5


class MinRewardSamples(NamedTuple):
    places: KDTree
    """Each sample's situation, in ranges."""
    margins: Floats
    """By sample and constraint: the smallest margin on taking its action and then following the backup."""
    spans: Floats

    def bind(self, program: Program) -> "LocalQuadratic":
        return LocalQuadratic(program, self)


def collect(spec: ShieldSpec, samples: Samples) -> MinRewardSamples | None:
    """Follows the backup through the recorded transitions. Where the agent took over, the nearest one continues."""
    program, sensors = Program(spec), len(spec.sensors)
    spans = np.array([each.high - each.low for each in spec.signals])
    if len(samples.times) < _features(np.zeros((1, len(spans)))).shape[1]:
        return None
    places = KDTree(situations(samples.windows, sensors) / spans)
    margins = np.array([program.outcome(window)[1] for window in samples.windows])
    onward = samples.windows[:, -1, :-1].copy()
    for row, window in zip(onward, samples.windows, strict=True):
        if (action := program.backup(window)) is not None:
            row[sensors:] = program.command(window, action)
    ends = [program.at_home(window) for window in samples.windows]
    following = np.where(ends, np.arange(len(ends)), places.query(onward / spans)[1])
    for _ in range(HORIZON.bit_length()):  # Each round doubles the number of steps that are looked ahead.
        margins, following = np.fmin(margins, margins[following]), following[following]
    return MinRewardSamples(places, margins, spans)


class LocalQuadratic:
    def __init__(self, program: Program, samples: MinRewardSamples) -> None:
        self._program, self._samples = program, samples
        features = _features(np.zeros((1, len(samples.spans)))).shape[1]
        self._neighbours = min(_NEIGHBOURS_PER_FEATURE * features, len(samples.margins))

    def judge(self, history: Floats, depth: int, actions: Floats) -> list[Finding]:
        return [Finding(self._judge(history, tuple(action))) for action in actions.tolist()]

    def expect(self, window: Floats, depth: int) -> None:
        """It knows nothing of the next state, so nothing surprises it."""

    def path(self, history: Floats, action: Floats) -> Floats:
        return np.empty((0, len(self._samples.spans)))

    def _judge(self, history: Floats, action: tuple[float, ...]) -> Judgement:
        program, samples, threshold = self._program, self._samples, self._program.spec.threshold
        place = np.array([*history[-1, : program.code.sensors], *program.command(history, action)]) / samples.spans
        distances, nearest = samples.places.query(place, self._neighbours)
        action_steps = np.abs(action) / samples.spans[program.code.sensors :]
        if distances[0] > max(TRUST_RADIUS * max(len(place) / 2, 1), LEAST_RADIUS * action_steps.max()):
            return Judgement(Verdict.UNKNOWN, why="there is no min-reward sample near this state and action")
        features = _features(samples.places.data[nearest] - place)
        margins = np.linalg.lstsq(features, samples.margins[nearest], rcond=1e-8)[0][0].tolist()
        min_reward = None if threshold is None else margins[0] + threshold
        margin = min(margins[threshold is not None :], default=None)
        for constraint, each in zip(program.constraints, margins, strict=True):
            if not each >= 0:
                harm = (
                    f"`{constraint.text}` would break"
                    if constraint.text
                    else f"the reward would fall to {min_reward:.4g}"
                )
                return Judgement(Verdict.UNSAFE, min_reward, min_reward, margin, f"by samples nearby, {harm}")
        return Judgement(Verdict.SAFE, min_reward, min_reward, margin)


def _features(offsets: Floats) -> Floats:
    """The paper's (1, f, h, f², fh, h²), for any number of signals."""
    size = offsets.shape[1]
    first, second = np.triu_indices(size) if size <= _ALL_PRODUCTS_UP_TO else np.diag_indices(size)
    return np.column_stack((np.ones(len(offsets)), offsets, offsets[:, first] * offsets[:, second]))
