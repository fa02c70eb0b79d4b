"""A frozen copy of the experience, and the model that is a pure function of it."""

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
        samples, known.news = known.memory.samples(), 0
        return cls(spec, samples, known.time, known.refit_interval, known.clearance, version, known.era)

    def fit(self) -> Model:
        """Touches nothing that a shield uses, so it may run on any thread."""
        if self.spec.estimator == "local-quadratic":
            from gateway.shield.local_quadratic import collect  # It alone needs SciPy, which is slow to load.

            return Model(collect(self.spec, self.evidence().samples), self.version, self.era)
        return self.model(fit_dynamics(self.evidence()))

    def model(self, dynamics: Dynamics | None) -> Model:
        """From what `fit_dynamics` made of the `evidence`, here or in another process."""
        return Model(FittedDynamics(dynamics) if dynamics else None, self.version, self.era)

    def evidence(self) -> Evidence:
        spec = self.spec
        lows, highs = np.array([(each.low, each.high) for each in spec.signals], float).T
        return Evidence(
            Samples.stack(self.samples, len(spec.signals) + 1),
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
