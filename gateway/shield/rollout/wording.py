"""Puts a roll-out's report into words."""

from gateway.shield.constants import HORIZON
from gateway.shield.language.program import Program
from gateway.shield.rollout.report import (
    ADRIFT,
    CONSTRAINT,
    ENDING,
    HARM,
    LOST,
    LOWEST,
    NEVER_HOME,
    ROW,
    STRAYED,
    UNDEFINED,
    WHEN,
)


def why_not_safe(program: Program, report: list[float]) -> str:
    spec, ending = program.spec, report[ENDING]
    if ending == NEVER_HOME:
        return f"the backup would not bring the plant back to known_safe within {HORIZON} steps"
    if ending == ADRIFT:
        return "within the noise and the model's error, the plant might run away from all that is known"
    if ending == LOST:
        return "within the model's error, the plant might get to where a limit or the reward cannot be computed"
    step, row = int(report[WHEN]), report[ROW:]
    soon = f"in {step} step{'s' * (step > 1)}"
    if ending == STRAYED:
        place = ", ".join([f"{name} {value:.4g}" for name, value in zip(spec.names, row, strict=False)])
        return f"{soon} the plant would be where too little is known ({place})"
    constraint = program.constraints[int(report[CONSTRAINT])]
    limit, place = constraint.text, constraint.describe(row)
    if ending == UNDEFINED:
        return f"{soon} {f'`{limit}`' if limit else 'the reward'} could not be computed ({place})"
    would = "would" if ending == HARM else "might"
    if limit is None and spec.threshold is not None:
        reward = report[LOWEST] + spec.threshold
        harm = f"the reward {would} fall to {reward:.4g} {soon}, below the threshold {spec.threshold:g} ({place})"
    else:
        harm = f"`{limit}` {would} break {soon} ({place})"
    return harm if ending == HARM else f"within the noise and the model's error, {harm}"
