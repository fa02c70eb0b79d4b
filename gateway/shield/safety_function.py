"""Judges the actions of a state: the estimator's findings, and the owner's word inside known_safe."""

from gateway.shield.constants import WILDEST
from gateway.shield.estimator import Finding, Fitted
from gateway.shield.language.program import Program
from gateway.shield.spec import Action, Floats, ShieldSpec
from gateway.shield.verdicts import Assessment, BackupFailed, Judgement, Verdict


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


class SafetyFunction:
    def __init__(self, program: Program, fitted: Fitted | None) -> None:
        self._program = program
        self.estimator = fitted.bind(program) if fitted else None

    def assess(self, history: Floats, depth: int, actions: Floats) -> Assessment:
        if self.estimator:
            findings = self.estimator.judge(history, depth, actions)
        else:
            findings = [Finding(self._no_model(history))] * len(actions)
        assessment = Assessment(tuple([judgement for judgement, _ in findings]))
        if assessment.all_safe or not self._is_vouched_for(history):
            return assessment
        return Assessment(tuple([_vouched(*each) for each in findings]))

    def _is_vouched_for(self, history: Floats) -> bool:
        """The owner's word holds inside known_safe, and assumes a backup that works."""
        if not self._program.at_home(history):
            return False
        try:
            self._program.backup(history)
        except BackupFailed:
            return False
        return True

    def _no_model(self, history: Floats) -> Judgement:
        why = "too little has been learned yet to leave known_safe"
        for each, value in zip(self._program.spec.signals, history[-1].tolist(), strict=False):
            if abs(value - (each.low + each.high) / 2) > WILDEST * (each.high - each.low):
                why = f"nothing is learned while {each.name} is {value:.4g}, far outside its range"
        return Judgement(Verdict.UNKNOWN, why=why)


def _vouched(judgement: Judgement, on_data: bool) -> Judgement:
    """Inside known_safe an action is safe unless the data speak against it."""
    if judgement.verdict is Verdict.SAFE or (judgement.verdict is Verdict.UNSAFE and on_data):
        return judgement
    return Judgement(Verdict.SAFE)
