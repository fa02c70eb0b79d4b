"""One imagined step of the plant and the backup."""

import math
from typing import NamedTuple

import numpy as np

from gateway.shield.compiled import inlined
from gateway.shield.constants import HISTORY, HORIZON, IGNORANCE_SIGMAS, NOISE_SIGMAS
from gateway.shield.language.machine import BACKUP, HOME, MARGINS, Code, Ints, backup_change, moved, run
from gateway.shield.learning.dynamics import COLUMN, JUMPY, Dynamics
from gateway.shield.rollout.prediction import predict
from gateway.shield.rollout.report import NOW
from gateway.shield.spec import Floats

NOBODY, EVERYBODY = -1, -2
"""In place of the output that is pushed. With EVERYBODY none is, and the step returns the ignorance of all."""


class Workspace(NamedTuple):
    path: Floats
    particle: Floats
    margins: Floats
    """By step and constraint, along the best estimate."""
    gaps: Floats
    """How far one quantity's particles fall below those margins."""
    squares: Floats
    """The sum of the squared gaps over all quantities, whose errors are taken to be independent."""
    widest: Floats
    """By constraint: the present particle's widest gap."""
    lowest: Floats
    """By constraint: the lowest bound."""
    apart: Floats
    """By step: a particle's greatest distance so far from the best estimate."""
    outside: Floats
    """By step: how far the best estimate is beyond the data."""
    scratch: Floats
    nearby: Ints
    """The landmark that was last found near an action's own step. Searches start there, which only saves time."""

    @classmethod
    def make(cls, width: int, constraints: int) -> "Workspace":
        path, particle = np.zeros((2, HISTORY + HORIZON, width))
        margins, gaps, squares = np.zeros((3, HORIZON + 1, constraints))
        (widest, lowest), (apart, outside) = np.zeros((2, constraints)), np.zeros((2, HORIZON + 1))
        scratch, nearby = np.zeros(256 + 2 * width), np.zeros(1, np.int64)
        return cls(path, particle, margins, gaps, squares, widest, lowest, apart, outside, scratch, nearby)


@inlined
def advance(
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
    """Fill in a step's row and run its margins. Output `pushed` goes `sign`'s way."""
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
        value, noise, reach, error = predict(
            model, output, path, row, work.scratch, output == pushed or pushed == EVERYBODY
        )
        ignorance += error / model.spans[column]
        if output < model.controller:  # It is not assumed to act more boldly than it has been seen to.
            before = path[row - 1, column]
            value = min(max(value, before + model.moves[output, 0]), before + model.moves[output, 1])
        if output == pushed:
            # Noise adds in quadrature to the lead that the particle already has: exact for one linear state,
            # whether it is stable or runs away. No single shock exceeds the noise's reach.
            lead = max(sign * (value - work.path[row, column]), 0.0)
            shock = min(math.sqrt(lead**2 + (max(NOISE_SIGMAS, reach) * noise) ** 2) - lead, reach * noise)
            if model.outputs[output, JUMPY]:  # Its rare jumps do not add up as noise does.
                shock = max(reach * noise - lead, 0.0)
            # These two are errors of position. A model with a memory must not take them for a speed.
            offset = sign * model.extrapolations[output] * work.outside[step]
            offset += sign * model.clearance * model.spans[column] if step == 1 else 0.0
            for earlier in range(row - model.depth + 1, row):
                path[earlier, column] += offset if output >= model.controller else 0.0
            # An action that was never tried may do anything, so the first step's ignorance is not bounded.
            doubt = min(IGNORANCE_SIGMAS * error, math.inf if step == 1 else model.leaps[output])
            value += sign * (shock + doubt) + offset
        if output < model.controller:
            value = min(max(value, code.actuators[output, 0]), code.actuators[output, 1])
        path[row, column] = value
    run(code, MARGINS, path, row)
    return ignorance


@inlined
def at_home(code: Code, path: Floats, step: int) -> bool:
    run(code, HOME, path, NOW + step)
    return bool(abs(code.registers[code.home]) > 0)


@inlined
def distance(model: Dynamics, one: Floats, row: int, other: Floats, other_row: int, columns: int) -> float:
    total = 0.0
    for column in range(columns):
        total += ((one[row, column] - other[other_row, column]) * model.ground.scales[column]) ** 2
    return total
