"""The best estimate: one path through the means, and how far it keeps to the data."""

import math

from gateway.shield.compiled import inlined
from gateway.shield.constants import (
    ABSURD,
    AFTERMATH,
    CREDIBLE_ERROR,
    HOMEWARD_SLACK,
    HORIZON,
    IGNORANCE_SIGMAS,
    OUTWARD_SLACK,
    TIGHT,
)
from gateway.shield.language.machine import Code
from gateway.shield.learning.dynamics import Dynamics
from gateway.shield.rollout.prediction import beyond, landmark_near, situate
from gateway.shield.rollout.report import (
    CLEAR,
    CONSTRAINT,
    DOUBTFUL_HARM,
    ENDING,
    ESTIMATE,
    HARM,
    LOWEST,
    NEVER_HOME,
    NOW,
    STEPS,
    STRAYED,
    UNDEFINED,
    note,
)
from gateway.shield.rollout.stepping import EVERYBODY, NOBODY, Workspace, advance, at_home, distance
from gateway.shield.spec import Floats


@inlined
def estimate(code: Code, model: Dynamics, work: Workspace, action: Floats, held: int, report: Floats) -> None:
    """The best estimate. If it meets harm it is rolled again, to see whether the model knows enough to say so."""
    path = work.path
    for pushed in (NOBODY, EVERYBODY):
        visits = strayed = harmed = step = 0
        ignorance, hint = 0.0, work.nearby[0]
        report[ENDING], report[ESTIMATE] = NEVER_HOME, math.inf
        while step < HORIZON and report[ENDING] != CLEAR:
            step += 1
            unknown = advance(code, model, work, path, step, action, held, pushed, 0.0)
            situate(model.ground, path, NOW + step, code.sensors, work.scratch)
            outside = work.outside[step] = beyond(model.ground, work.scratch)
            if outside > ABSURD and (harmed or strayed):
                break
            report[STEPS] = step
            if not harmed:
                ignorance += IGNORANCE_SIGMAS * unknown
            if not harmed and not strayed:
                hint = landmark_near(model.ground, work.scratch, False, HOMEWARD_SLACK, hint)
                if hint < 0:
                    strayed = step
                    note(report, STRAYED, step, 0, 0.0, path)
            worsening = False
            for constraint in range(len(code.margins)):
                margin = work.margins[step, constraint] = code.registers[code.margins[constraint]]
                if margin != margin:
                    if not harmed and not strayed:
                        note(report, UNDEFINED, step, constraint, 0.0, path)
                    return
                if margin < 0 and (not harmed or (constraint == report[CONSTRAINT] and margin < report[LOWEST])):
                    harmed, worsening = harmed or step, True
                    note(report, HARM if ignorance < CREDIBLE_ERROR else DOUBTFUL_HARM, step, constraint, margin, path)
            report[ESTIMATE] = min(report[ESTIMATE], work.margins[step, 0])
            if harmed:
                if pushed == NOBODY or not worsening or step > harmed + AFTERMATH:
                    break
            elif strayed and step > strayed + AFTERMATH:
                break
            elif pushed == NOBODY and step > held and at_home(code, path, step):  # The second roll ends in harm.
                visits += 1
                if visits >= model.depth:  # With dead time, what is still in the pipe must come out first.
                    if strayed:
                        break
                    report[ENDING] = CLEAR
        if not harmed:
            return


@inlined
def find_crest(code: Code, model: Dynamics, work: Workspace, steps: int) -> int:
    """The step after which the sensors are on their way home, and no margin gets tighter than it is there."""
    crest, furthest = 1, 0.0
    for step in range(1, steps + 1):
        excursion = distance(model, work.path, NOW + step, work.path, NOW + steps, code.sensors)
        if excursion > furthest:
            crest, furthest = step, excursion
    for constraint in range(len(code.margins)):
        tightest = TIGHT * work.margins[steps, constraint]
        for step in range(1, steps):
            if work.margins[step, constraint] < tightest:
                crest, tightest = max(crest, step), work.margins[step, constraint]
    return crest


@inlined
def first_stray(code: Code, model: Dynamics, work: Workspace, held: int, steps: int) -> int:
    """The first of these steps that is not within the trust radius, or 0."""
    hint = work.nearby[0]
    for step in range(1, steps + 1):
        situate(model.ground, work.path, NOW + step, code.sensors, work.scratch)
        slack = 1.0 if step == 1 else OUTWARD_SLACK
        hint = landmark_near(model.ground, work.scratch, step > 1 + held, slack, hint)
        if hint < 0 or work.outside[step] > slack:
            return step
        if step == 1:
            work.nearby[0] = hint
    return 0
