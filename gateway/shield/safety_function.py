"""Judges the actions of a state: the estimator's findings, and the owner's word inside known_safe."""

import math
from collections.abc import Sequence

import numpy as np

from gateway.shield.constants import HISTORY, WILDEST
from gateway.shield.estimator import Finding, Fitted
from gateway.shield.language.program import Program
from gateway.shield.spec import Action, Floats, ShieldSpec
from gateway.shield.verdicts import BackupFailed, Judgement, Verdict


def probes(spec: ShieldSpec) -> dict[str, Action]:
    """The actions that tell whether a state is critical."""
    if spec.actions is not None:
        return {name: index for index, name in enumerate(spec.actions)}
    rest = [(each.low + each.high) / 2 if spec.absolute_actions else 0.0 for each in spec.actuators]
    found: dict[str, Action] = {"keep": tuple(rest)}
    for i, each in enumerate(spec.actuators):
        extremes = (each.high, each.low) if spec.absolute_actions else (each.max_step, -each.max_step)
        for sign, value in zip("+-", extremes, strict=True):
            found[each.name + sign] = (*rest[:i], value, *rest[i + 1 :])
    return found


def at_rest(state: Sequence[float] | Floats) -> Floats:
    """The history of a plant that has been in one state all along."""
    history = np.full((HISTORY + 1, len(state) + 1), math.nan)
    history[:, :-1] = state
    return history


class SafetyFunction:
    def __init__(self, program: Program, fitted: Fitted | None) -> None:
        self._program = program
        self.estimator = fitted.bind(program) if fitted else None

    def judge(self, history: Floats, depth: int, actions: Floats) -> tuple[Judgement, ...]:
        findings = (
            self.estimator.judge(history, depth, actions)
            if self.estimator
            else [self._no_model(history)] * len(actions)
        )
        if all(each.judgement.verdict is Verdict.SAFE for each in findings) or not self._program.at_home(history):
            return tuple([each.judgement for each in findings])
        try:
            self._program.backup(history)
        except BackupFailed:  # The owner's word assumes a backup that works.
            return tuple([each.judgement for each in findings])
        return tuple([_vouched(each) for each in findings])

    def _no_model(self, history: Floats) -> Finding:
        why = "too little has been learned yet to leave known_safe"
        for each, value in zip(self._program.spec.signals, history[-1].tolist(), strict=False):
            if abs(value - (each.low + each.high) / 2) > WILDEST * (each.high - each.low):
                why = f"nothing is learned while {each.name} is {value:.4g}, far outside its range"
        return Finding(Judgement(Verdict.UNKNOWN, why=why))


def _vouched(finding: Finding) -> Judgement:
    """Inside known_safe an action is safe unless the data speak against it."""
    judgement = finding.judgement
    if judgement.verdict is Verdict.SAFE or (judgement.verdict is Verdict.UNSAFE and finding.on_data):
        return judgement
    return Judgement(Verdict.SAFE)
