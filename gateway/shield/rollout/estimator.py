"""The default safety function: min-rewards from roll-outs through a learned plant."""

import copy
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from gateway.shield.compiled import prepared
from gateway.shield.constants import HISTORY
from gateway.shield.estimator import Expectation, Finding
from gateway.shield.language.program import Program
from gateway.shield.learning.dynamics import Dynamics, blank_dynamics
from gateway.shield.rollout import kernels
from gateway.shield.rollout.report import BOUND, CLEAR, ENDING, ESTIMATE, HARM, MARGIN, NOW, ON_DATA, ROW, STEPS, THIN
from gateway.shield.rollout.stepping import Workspace
from gateway.shield.rollout.wording import why_not_safe
from gateway.shield.safety_function import probes
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Judgement, Verdict

_SEVERITY = {Verdict.SAFE: 0, Verdict.UNKNOWN: 1, Verdict.UNSAFE: 2}


class FittedDynamics(NamedTuple):
    dynamics: Dynamics

    def bind(self, program: Program) -> "RolloutEstimator":
        return RolloutEstimator(program, self.dynamics)


def warm_up(program: Program) -> None:
    """Compile or load the kernels now, and not in the middle of a step."""
    RolloutEstimator(program, blank_dynamics())


class RolloutEstimator:
    def __init__(self, program: Program, dynamics: Dynamics) -> None:
        spec = program.spec
        self._program, self._dynamics, self._threshold = program, dynamics, spec.threshold
        self._spans = dynamics.spans.tolist()
        code, width, most = program.code, len(spec.signals) + 1, len(probes(spec))
        self._work = work = Workspace.make(width, len(program.constraints))
        self._window, self._expected = np.zeros((HISTORY + 1, width)), np.full((2, width), nan)
        self._actions, self._reports = np.zeros((most, len(spec.actuators))), np.zeros((most, ROW + width))
        guards_reward = spec.threshold is not None
        self._judge = prepared(
            kernels.judge, code, dynamics, work, self._window, self._actions, self._reports, guards_reward
        )
        self._expect = prepared(
            kernels.expect, dynamics, self._window, code.sensors, work.scratch, work.nearby, self._expected
        )

    def __deepcopy__(self, memo: dict[int, object]) -> "RolloutEstimator":
        return RolloutEstimator(copy.deepcopy(self._program, memo), self._dynamics)  # Its kernels must run the copy.

    def judge(self, history: Floats, depth: int, actions: Floats) -> list[Finding]:
        if depth < self._dynamics.depth:
            why = f"the plant's last {self._dynamics.depth} steps matter, and only {depth} have been seen"
            return [Finding(Judgement(Verdict.UNKNOWN, why=why))] * len(actions)
        findings = [self._finding(report) for report in self._roll(history, actions, 0)]
        if held := self._program.spec.held_steps:
            # The backup may move at once or only after the watchdog's delay, and either can be the worse.
            stalled = [self._finding(report) for report in self._roll(history, actions, held)]
            findings = [max(pair, key=_gravity) for pair in zip(findings, stalled, strict=True)]
        if (failure := self._program.take_failure()) is not None:
            return [Finding(Judgement(Verdict.UNKNOWN, why=f"a Python function raised {failure!r}"))] * len(actions)
        return findings

    def expect(self, window: Floats, depth: int) -> Expectation | None:
        if depth < self._dynamics.depth:
            return None
        self._window[...] = window
        trusted = self._expect()
        means, bounds = self._expected.tolist()
        return Expectation(means, bounds, self._spans, trusted)

    def path(self, history: Floats, action: Floats) -> Floats:
        steps = int(self._roll(history, action[None], self._program.spec.held_steps)[0][STEPS])
        self._program.take_failure()
        return self._work.path[NOW + 1 : NOW + 1 + steps, :-1].copy()

    def _roll(self, history: Floats, actions: Floats, held: int) -> list[list[float]]:
        count = len(actions)
        self._window[...], self._actions[:count] = history, actions
        self._judge(count, held)
        reports: list[list[float]] = self._reports[:count].tolist()
        return reports

    def _finding(self, report: list[float]) -> Finding:
        ending, threshold = report[ENDING], self._threshold
        estimate = bound = None
        if threshold is not None and ending in (CLEAR, HARM, THIN):
            estimate = report[ESTIMATE] + threshold if isfinite(report[ESTIMATE]) else None
            bound = report[BOUND] + threshold if isfinite(report[BOUND]) else None
        margin = report[MARGIN] if isfinite(report[MARGIN]) else None
        if ending == CLEAR:
            return Finding(Judgement(Verdict.SAFE, estimate, bound, margin))
        verdict = Verdict.UNSAFE if ending == HARM else Verdict.UNKNOWN
        why = why_not_safe(self._program, report)
        return Finding(Judgement(verdict, estimate, bound, margin, why), on_data=report[ON_DATA] > 0)


def _gravity(finding: Finding) -> tuple[int, bool, float]:
    """Sorts the worse of two findings last."""
    judgement, on_data = finding
    lowest = next((x for x in (judgement.bound, judgement.min_reward, judgement.margin) if x is not None), 0.0)
    return _SEVERITY[judgement.verdict], judgement.verdict is Verdict.UNSAFE and on_data, -lowest
