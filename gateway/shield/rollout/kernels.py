"""The compiled entry points."""

import math

from gateway.shield.compiled import kernel, long_kernel
from gateway.shield.constants import HISTORY, IGNORANCE_SIGMAS, NEGLIGIBLE
from gateway.shield.language.interpreter import give_gil, take_gil
from gateway.shield.language.machine import Code, Ints
from gateway.shield.learning.dynamics import COLUMN, Dynamics
from gateway.shield.rollout.estimate import estimate, find_crest, first_stray
from gateway.shield.rollout.particles import bound
from gateway.shield.rollout.prediction import beyond, landmark_near, predict, situate
from gateway.shield.rollout.report import BOUND, CLEAR, ENDING, HARM, MARGIN, ON_DATA, STEPS, STRAYED, WHEN, note
from gateway.shield.rollout.stepping import Workspace
from gateway.shield.spec import Floats


@long_kernel
def judge(
    code: Code,
    model: Dynamics,
    work: Workspace,
    history: Floats,
    actions: Floats,
    reports: Floats,
    guards_reward: bool,
    count: int,
    held: int,
) -> None:
    """Write a report on each of the first `count` actions. Margins in it are relative to their thresholds."""
    for row in range(HISTORY):
        for column in range(history.shape[1]):
            work.path[row, column] = history[len(history) - HISTORY + row, column]
    gil = take_gil() if code.python else 0  # Nothing may return or raise until it is given back.
    for index in range(count):
        report = reports[index]
        for field in range(len(report)):
            report[field] = 0.0
        for constraint in range(len(code.margins)):
            work.lowest[constraint] = math.inf
        estimate(code, model, work, actions[index], held, report)
        ending, steps = report[ENDING], int(report[STEPS])
        if ending in (CLEAR, HARM):
            crest = int(report[WHEN]) if ending == HARM else find_crest(code, model, work, steps)
            stray = first_stray(code, model, work, held, min(max(crest, held + 1), steps))
            report[ON_DATA] = not stray
            if ending == CLEAR and stray:
                note(report, STRAYED, stray, 0, 0.0, work.path)
            elif ending == CLEAR:
                # On the way home the model is doubted no more than on the way out, or nothing would ever be tried.
                furthest = 0.0
                for step in range(1, steps + 1):
                    if step <= max(crest, held + 1) + 1:
                        furthest = max(furthest, work.outside[step])
                    work.outside[step] = min(work.outside[step], furthest)
                bound(code, model, work, actions[index], held, max(crest, held + model.depth), report)
        report[BOUND], report[MARGIN] = work.lowest[0], math.inf
        for constraint in range(int(guards_reward), len(code.margins)):
            report[MARGIN] = min(report[MARGIN], work.lowest[constraint])
    if code.python:
        give_gil(gil)


@kernel
def expect(model: Dynamics, window: Floats, sensors: int, scratch: Floats, nearby: Ints, expected: Floats) -> bool:
    """Write the mean and the bound of each column of a window's last row. False if the step was far from the data."""
    row = len(window) - 1
    situate(model.ground, window, row, sensors, scratch)
    outside = beyond(model.ground, scratch)
    trusted = outside <= 1 and landmark_near(model.ground, scratch, False, 1.0, nearby[0]) >= 0
    for output in range(model.controller, len(model.outputs)):
        column = model.outputs[output, COLUMN]
        mean, noise, reach, error = predict(model, output, window, row, scratch, True)
        expected[0, column] = mean
        expected[1, column] = reach * noise + IGNORANCE_SIGMAS * error + model.extrapolations[output] * outside
        expected[1, column] += NEGLIGIBLE * model.spans[column]
    return trusted
