"""The lower bound: paths that are pushed off the best estimate by noise and by ignorance."""

import math

from gateway.shield.compiled import inlined
from gateway.shield.constants import (
    BLOWN_UP,
    DRAWING_AWAY,
    FURTHER,
    GAP_ALLOWANCE,
    HISTORY,
    HORIZON,
    SETTLED,
    SETTLING,
)
from gateway.shield.language.machine import Code
from gateway.shield.learning.dynamics import COLUMN, Dynamics
from gateway.shield.rollout.report import ADRIFT, LOST, NOW, STEPS, THIN, note
from gateway.shield.rollout.stepping import NOBODY, Workspace, advance, at_home, distance
from gateway.shield.spec import Floats


@inlined
def _may_cut_short(work: Workspace, step: int, steps: int, quantities: int) -> bool:
    """The particle has stopped drawing away, and its gap could go on growing until home without coming to matter."""
    if work.apart[step] > DRAWING_AWAY * work.apart[step - SETTLING]:
        return False
    for constraint in range(work.margins.shape[1]):
        growth = work.widest[constraint] / step
        for later in range(step + 1, steps + 1):
            if not GAP_ALLOWANCE * math.sqrt(quantities) * growth * later < work.margins[later, constraint]:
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
    """Record a particle's gaps. Pushing ends when the best estimate is home; it must then get there, or settle."""
    steps, particle = int(report[STEPS]), work.particle
    for row in range(HISTORY):
        for column in range(particle.shape[1]):
            particle[row, column] = work.path[row, column]
    for constraint in range(len(code.margins)):
        work.widest[constraint] = 0.0
    furthest, since = 0.0, steps
    for step in range(1, HORIZON + 1):
        advance(code, model, work, particle, step, action, held, pushed if step <= steps else NOBODY, sign)
        beside = min(step, steps)
        for constraint in range(len(code.margins)):
            margin = code.registers[code.margins[constraint]]
            if not margin >= 0:
                note(report, THIN if margin < 0 else LOST, step, constraint, margin, particle)
                work.lowest[constraint] = margin
                return False
            gap = work.margins[beside, constraint] - margin
            if gap > work.gaps[beside, constraint]:
                work.gaps[beside, constraint] = gap
            work.widest[constraint] = max(work.widest[constraint], gap)
        away = distance(model, particle, NOW + step, work.path, NOW + beside, len(model.ground.scales))
        if not away < BLOWN_UP**2:
            note(report, ADRIFT, step, 0, 0.0, particle)
            return False
        if step >= steps:
            if at_home(code, particle, step):
                return True
            # Where the data never show a signal off its course, the model knows of no pull back to it either.
            if away > FURTHER * furthest:
                furthest, since = away, step
            elif step > since + max(steps, SETTLED):
                return True
            continue
        work.apart[step] = max(work.apart[step - 1], away)
        if step >= peak + SETTLING and step % 2 and _may_cut_short(work, step, steps, len(model.outputs)):
            for later in range(step + 1, steps + 1):
                for constraint in range(len(code.margins)):
                    work.gaps[later, constraint] = max(work.gaps[later, constraint], work.widest[constraint])
            return True
    return True


@inlined
def bound(code: Code, model: Dynamics, work: Workspace, action: Floats, held: int, peak: int, report: Floats) -> None:
    """Take the particles' gaps off the best estimate's margins. No particle is cut short before step `peak`."""
    steps, constraints = int(report[STEPS]), len(code.margins)
    for step in range(1, steps + 1):
        for constraint in range(constraints):
            work.squares[step, constraint] = work.gaps[step, constraint] = 0.0

    for particle in range(2 * len(model.outputs)):
        output, upwards = particle // 2, particle % 2
        sign = 1.0 if upwards else -1.0
        harmless = upwards and model.outputs[output, COLUMN] == len(model.spans) - 1  # a higher reward
        if not harmless and not _follow_particle(code, model, work, action, held, output, sign, peak, report):
            return
        if upwards:  # Both of this quantity's particles are in.
            for step in range(1, steps + 1):
                for constraint in range(constraints):
                    work.squares[step, constraint] += work.gaps[step, constraint] ** 2
                    work.gaps[step, constraint] = 0.0

    for constraint in range(constraints):
        for step in range(1, steps + 1):
            lowest = work.margins[step, constraint] - math.sqrt(work.squares[step, constraint])
            if not lowest >= work.lowest[constraint]:
                work.lowest[constraint] = lowest
                if not lowest >= 0:
                    note(report, THIN, step, constraint, lowest, work.path)
