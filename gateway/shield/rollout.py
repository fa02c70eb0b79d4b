"""Rolls an action, then the backup, through the learned plant until it is back in known_safe.

The best estimate is one path through the means. The bound comes from particles: for each learned quantity, a path
that is pushed up, and one that is pushed down, by its noise and by the model's ignorance. The backup steers each.
"""

import math
from typing import NamedTuple

import numpy as np

from gateway.shield.compiled import inlined, kernel
from gateway.shield.constants import (
    CREDIBLE_ERROR,
    HISTORY,
    HOMEWARD_SLACK,
    HORIZON,
    IGNORANCE_SIGMAS,
    NOISE_SIGMAS,
    OUTWARD_SLACK,
)
from gateway.shield.dynamics import COLUMN, Dynamics, predict
from gateway.shield.machine import BACKUP, HOME, MARGINS, Code, backup_change, moved, run
from gateway.shield.spec import Floats
from gateway.shield.trust import beyond, landmark_near

CLEAR, HARM, DOUBTFUL_HARM, STRAYED, NEVER_HOME, THIN, LOST, UNDEFINED = range(8)
"""How a roll-out ends. THIN: the best estimate clears and the bound does not. LOST: a particle never gets home."""

ENDING, WHEN, CONSTRAINT, STEPS, ESTIMATE, BOUND, MARGIN, LOWEST, ON_DATA, ROW = range(10)
"""The fields of a report. WHEN, CONSTRAINT, LOWEST and the row from ROW on describe the deciding moment."""

NOW = HISTORY - 1
"""The present state's row in a path."""

_AFTERMATH = 50
"""Steps for which a harm is followed, to see how bad it gets."""
_ABSURD = 10.0
"""Trust radii beyond the data, where a roll-out is no longer worth following."""
_CLEARLY = 0.8
"""A margin is tight where it is less than this share of what it is at home."""
_SETTLING = 4
"""Steps after the widest excursion, and for which a particle must not have drawn away, before it may be cut short."""


class Workspace(NamedTuple):
    path: Floats
    particle: Floats
    margins: Floats
    """By step and constraint, along the best estimate."""
    gaps: Floats
    """How far one quantity's particles fall below those margins."""
    squares: Floats
    """The sum of the squared gaps over all quantities, whose errors are taken to be independent."""
    tallies: Floats
    """By constraint: a particle's widest gap, and the lowest bound."""
    apart: Floats
    """By step: a particle's greatest distance so far from the best estimate."""
    outside: Floats
    """By step: how far the best estimate is beyond the data."""
    scratch: Floats

    @classmethod
    def make(cls, width: int, constraints: int) -> "Workspace":
        path, particle = np.zeros((2, HISTORY + HORIZON, width))
        margins, gaps, squares = np.zeros((3, HORIZON + 1, constraints))
        tallies, (apart, outside) = np.zeros((2, constraints)), np.zeros((2, HORIZON + 1))
        return cls(path, particle, margins, gaps, squares, tallies, apart, outside, np.zeros(256 + 2 * width))


@inlined
def _advance(
    code: Code,
    model: Dynamics,
    work: Workspace,
    path: Floats,
    step: int,
    action: Floats,
    held: int,
    pushed: int,
    sign: float,
) -> float:
    """Fill in a step's row and run its margins. Output `pushed` goes `sign`'s way; -2 returns all ignorance instead."""
    row, steered = NOW + step, step > 1 + held
    if steered and not model.controller:
        run(code, BACKUP, path, row - 1)
    for actuator in range(len(action)):
        column = code.sensors + actuator
        if step == 1 or (steered and not model.controller):
            change = action[actuator] if step == 1 else backup_change(code, actuator)
            path[row, column] = moved(code, actuator, path[row - 1, column], change)
        else:
            path[row, column] = path[row - 1, column]

    ignorance = 0.0
    for output in range(0 if steered else model.controller, len(model.outputs)):
        column = model.outputs[output, COLUMN]
        value, noise, reach, error = predict(model, output, path, row, work.scratch, output == pushed or pushed == -2)
        ignorance += error / model.spans[column]
        if output < model.controller:  # It is not assumed to act more boldly than it has been seen to.
            before = path[row - 1, column]
            value = min(max(value, before + model.moves[output, 0]), before + model.moves[output, 1])
        if output == pushed:
            # Noise adds in quadrature to the lead that the particle already has: exact for one linear state,
            # whether it is stable or runs away. No single shock exceeds the noise's reach.
            lead = max(sign * (value - work.path[row, column]), 0.0)
            shock = min(math.sqrt(lead**2 + (max(NOISE_SIGMAS, reach) * noise) ** 2) - lead, reach * noise)
            # The last two are errors of position. As jumps, a model with a memory would take them for a speed.
            offset = sign * model.frailties[output] * work.outside[step]
            offset += sign * model.berth * model.spans[column] if step == 1 else 0.0
            for earlier in range(row - model.depth + 1, row):
                path[earlier, column] += offset if output >= model.controller else 0.0
            value += sign * (shock + min(IGNORANCE_SIGMAS * error, model.leaps[output])) + offset
        if output < model.controller:
            value = min(max(value, code.actuators[output, 0]), code.actuators[output, 1])
        path[row, column] = value
    run(code, MARGINS, path, row)
    return ignorance


@inlined
def _at_home(code: Code, path: Floats, step: int) -> bool:
    run(code, HOME, path, NOW + step)
    return bool(abs(code.registers[code.home]) > 0)


@inlined
def _distance(model: Dynamics, one: Floats, row: int, other: Floats, other_row: int, columns: int) -> float:
    total = 0.0
    for column in range(columns):
        total += ((one[row, column] - other[other_row, column]) * model.ground.scales[column]) ** 2
    return total


@inlined
def _note(report: Floats, ending: int, step: int, constraint: int, margin: float, path: Floats) -> None:
    report[ENDING], report[WHEN], report[CONSTRAINT], report[LOWEST] = ending, step, constraint, margin
    for column in range(path.shape[1]):
        report[ROW + column] = path[NOW + step, column]


@inlined
def _estimate(code: Code, model: Dynamics, work: Workspace, action: Floats, held: int, report: Floats) -> None:
    """The best estimate. If it meets harm it is rolled again, to see whether the model knows enough to say so."""
    path = work.path
    for pushed in (-1, -2):
        visits = hint = strayed = harmed = step = 0
        ignorance = 0.0
        report[ENDING], report[ESTIMATE] = NEVER_HOME, math.inf
        while step < HORIZON and report[ENDING] != CLEAR:
            step += 1
            unknown = _advance(code, model, work, path, step, action, held, pushed, 0.0)
            outside = work.outside[step] = beyond(model.ground, path, NOW + step, code.sensors, work.scratch)
            if outside > _ABSURD and (harmed or strayed):
                break
            report[STEPS] = step
            if not harmed:
                ignorance += IGNORANCE_SIGMAS * unknown
            if not harmed and not strayed:
                hint = landmark_near(model.ground, work.scratch, False, HOMEWARD_SLACK, hint)
                if hint < 0:
                    strayed = step
                    _note(report, STRAYED, step, 0, 0.0, path)
            worsening = False
            for constraint in range(len(code.margins)):
                margin = work.margins[step, constraint] = code.registers[code.margins[constraint]]
                if margin != margin:
                    if not harmed and not strayed:
                        _note(report, UNDEFINED, step, constraint, 0.0, path)
                    return
                if margin < 0 and (not harmed or (constraint == report[CONSTRAINT] and margin < report[LOWEST])):
                    harmed, worsening = harmed or step, True
                    _note(report, HARM if ignorance < CREDIBLE_ERROR else DOUBTFUL_HARM, step, constraint, margin, path)
            report[ESTIMATE] = min(report[ESTIMATE], work.margins[step, 0])
            if harmed:
                if pushed == -1 or not worsening or step > harmed + _AFTERMATH:
                    break
            elif strayed and step > strayed + _AFTERMATH:
                break
            elif step > held and _at_home(code, path, step):
                visits += 1
                if visits >= model.depth:  # With dead time, what is still in the pipe must come out first.
                    if strayed:
                        break
                    report[ENDING] = CLEAR
        if not harmed:
            return


@inlined
def _crest(code: Code, model: Dynamics, work: Workspace, steps: int) -> int:
    """The step after which the sensors are on their way home, and no margin gets tighter than it is there."""
    crest, furthest = 1, 0.0
    for step in range(1, steps + 1):
        excursion = _distance(model, work.path, NOW + step, work.path, NOW + steps, code.sensors)
        if excursion > furthest:
            crest, furthest = step, excursion
    for constraint in range(len(code.margins)):
        tightest = _CLEARLY * work.margins[steps, constraint]
        for step in range(1, steps):
            if work.margins[step, constraint] < tightest:
                crest, tightest = max(crest, step), work.margins[step, constraint]
    return crest


@inlined
def _first_stray(code: Code, model: Dynamics, work: Workspace, held: int, steps: int) -> int:
    """The first of these steps that is not within the trust radius, or 0."""
    hint = 0
    for step in range(1, steps + 1):
        beyond(model.ground, work.path, NOW + step, code.sensors, work.scratch)
        slack = 1.0 if step == 1 else OUTWARD_SLACK
        hint = landmark_near(model.ground, work.scratch, step > 1 + held, slack, hint)
        if hint < 0 or work.outside[step] > slack:
            return step
    return 0


@inlined
def _may_cut_short(work: Workspace, step: int, steps: int, quantities: int) -> bool:
    """The particle has stopped drawing away, and its gap could go on growing until home without coming to matter."""
    if work.apart[step] > 1.2 * work.apart[step - _SETTLING]:
        return False
    for constraint in range(work.margins.shape[1]):
        growth = work.tallies[0, constraint] / step
        for later in range(step + 1, steps + 1):
            if not 2 * math.sqrt(quantities) * growth * later < work.margins[later, constraint]:
                return False
    return True


@inlined
def _follow_particle(
    code: Code,
    model: Dynamics,
    work: Workspace,
    action: Floats,
    held: int,
    pushed: int,
    sign: float,
    peak: int,
    report: Floats,
) -> bool:
    """Record a particle's gaps. Pushing ends when the best estimate is home; the particle must then get there too."""
    steps, particle = int(report[STEPS]), work.particle
    for row in range(HISTORY):
        for column in range(particle.shape[1]):
            particle[row, column] = work.path[row, column]
    for constraint in range(len(code.margins)):
        work.tallies[0, constraint] = 0.0
    for step in range(1, HORIZON + 1):
        _advance(code, model, work, particle, step, action, held, pushed if step <= steps else -1, sign)
        beside = min(step, steps)
        for constraint in range(len(code.margins)):
            margin = code.registers[code.margins[constraint]]
            if not margin >= 0:
                _note(report, THIN if margin < 0 else LOST, step, constraint, margin, particle)
                work.tallies[1, constraint] = margin
                return False
            gap = work.margins[beside, constraint] - margin
            if gap > work.gaps[beside, constraint]:
                work.gaps[beside, constraint] = gap
            work.tallies[0, constraint] = max(work.tallies[0, constraint], gap)
        if step >= steps:
            if _at_home(code, particle, step):
                return True
            continue
        work.apart[step] = max(
            work.apart[step - 1],
            _distance(model, particle, NOW + step, work.path, NOW + step, len(model.ground.scales)),
        )
        if step >= peak + _SETTLING and step % 2 and _may_cut_short(work, step, steps, len(model.outputs)):
            for later in range(step + 1, steps + 1):
                for constraint in range(len(code.margins)):
                    work.gaps[later, constraint] = max(work.gaps[later, constraint], work.tallies[0, constraint])
            return True
    report[ENDING] = LOST
    return False


@inlined
def _bound(code: Code, model: Dynamics, work: Workspace, action: Floats, held: int, peak: int, report: Floats) -> None:
    steps, constraints = int(report[STEPS]), len(code.margins)
    for step in range(1, steps + 1):
        for constraint in range(constraints):
            work.squares[step, constraint] = work.gaps[step, constraint] = 0.0

    for particle in range(2 * len(model.outputs)):
        output, upwards = particle >> 1, particle & 1
        is_reward = model.outputs[output, COLUMN] == len(model.spans) - 1
        if not (is_reward and upwards) and not _follow_particle(
            code, model, work, action, held, output, 2.0 * upwards - 1, peak, report
        ):
            return
        for step in range(1, (steps + 1) * upwards):
            for constraint in range(constraints):
                work.squares[step, constraint] += work.gaps[step, constraint] ** 2
                work.gaps[step, constraint] = 0.0

    for constraint in range(constraints):
        for step in range(1, steps + 1):
            bound = work.margins[step, constraint] - math.sqrt(work.squares[step, constraint])
            if not bound >= work.tallies[1, constraint]:
                work.tallies[1, constraint] = bound
                if not bound >= 0:
                    _note(report, THIN, step, constraint, bound, work.path)


@kernel
def judge(
    code: Code,
    model: Dynamics,
    work: Workspace,
    history: Floats,
    actions: Floats,
    held: int,
    guards_reward: bool,
    reports: Floats,
) -> None:
    """Write a report on each action. Margins in it are relative to their thresholds."""
    for row in range(HISTORY):
        for column in range(history.shape[1]):
            work.path[row, column] = history[len(history) - HISTORY + row, column]
    for index in range(len(actions)):
        report = reports[index]
        for constraint in range(len(code.margins)):
            work.tallies[1, constraint] = math.inf
        _estimate(code, model, work, actions[index], held, report)
        ending, steps = report[ENDING], int(report[STEPS])
        if ending <= HARM:
            crest = int(report[WHEN]) if ending == HARM else _crest(code, model, work, steps)
            stray = _first_stray(code, model, work, held, min(max(crest, held + 1), steps))
            report[ON_DATA] = not stray
            if ending == CLEAR and stray:
                _note(report, STRAYED, stray, 0, 0.0, work.path)
            elif ending == CLEAR:
                furthest = 0.0
                for step in range(1, steps + 1):
                    if step <= max(crest, held + 1) + 1:
                        furthest = max(furthest, work.outside[step])
                    work.outside[step] = min(work.outside[step], furthest)
                _bound(code, model, work, actions[index], held, max(crest, held + model.depth), report)
        report[BOUND], report[MARGIN] = work.tallies[1, 0], math.inf
        for constraint in range(int(guards_reward), len(code.margins)):
            report[MARGIN] = min(report[MARGIN], work.tallies[1, constraint])


@kernel
def expect(model: Dynamics, window: Floats, sensors: int, scratch: Floats, expected: Floats) -> bool:
    """Write the mean and the bound of each column of a window's last row. False if the step was far from the data."""
    row = len(window) - 1
    outside = beyond(model.ground, window, row, sensors, scratch)
    trusted = outside <= 1 and landmark_near(model.ground, scratch, False, 1.0, 0) >= 0
    for output in range(model.controller, len(model.outputs)):
        column = model.outputs[output, COLUMN]
        mean, noise, reach, error = predict(model, output, window, row, scratch, True)
        expected[0, column] = mean
        expected[1, column] = reach * noise + IGNORANCE_SIGMAS * error + model.frailties[output] * outside
    return trusted
