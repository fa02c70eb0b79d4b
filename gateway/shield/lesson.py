"""A frozen copy of the experience, and the model that is a pure function of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gateway.shield.estimator import Fitted
from gateway.shield.learning.dynamics import Dynamics
from gateway.shield.learning.evidence import Evidence
from gateway.shield.learning.experience import Experience
from gateway.shield.learning.identification import fit_dynamics
from gateway.shield.learning.memory import Sample, Samples
from gateway.shield.rollout.estimator import FittedDynamics
from gateway.shield.spec import PlantBackup, ShieldSpec

Fit = Callable[[Evidence], Dynamics | None]


class Model(NamedTuple):
    fitted: Fitted | None
    """None while there is too little data."""
    version: int
    era: int


class Lesson(NamedTuple):
    spec: ShieldSpec
    samples: list[Sample]
    now: int
    lifetime: float
    """Steps until the next fit is due."""
    clearance: float
    version: int
    era: int

    @classmethod
    def take(cls, spec: ShieldSpec, known: Experience, version: int) -> "Lesson":
        """What is learned after this counts towards the next fit."""
        known.news = 0
        return cls(spec, known.memory.samples(), known.time, known.refit_interval, known.clearance, version, known.era)

    def fit(self, fit: Fit = fit_dynamics) -> Model:
        """Touches nothing that a shield uses, so it may run on any thread. `fit` may run its part elsewhere."""
        samples = Samples.stack(self.samples, len(self.spec.signals) + 1)
        if self.spec.estimator == "local-quadratic":
            from gateway.shield.local_quadratic import collect  # It alone needs SciPy, which is slow to load.

            return Model(collect(self.spec, samples), self.version, self.era)
        dynamics = fit(self._evidence(samples))
        return Model(FittedDynamics(dynamics) if dynamics else None, self.version, self.era)

    def _evidence(self, samples: Samples) -> Evidence:
        spec = self.spec
        lows, highs = np.array([(each.low, each.high) for each in spec.signals], float).T
        return Evidence(
            samples,
            self.now,
            self.lifetime,
            self.clearance,
            lows,
            highs,
            sensors=len(spec.sensors),
            threshold=float(spec.threshold or 0),
            learns_reward=spec.reward is None and spec.threshold is not None,
            learns_backup=isinstance(spec.backup, PlantBackup),
            absolute_actions=spec.absolute_actions,
        )
