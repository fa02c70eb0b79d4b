"""A small register machine, so that compiled roll-outs can run any plant's expressions and Python functions."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.shield.compiled import inlined, kernel
from gateway.shield.language.interpreter import call_python
from gateway.shield.spec import Floats

Ints = NDArray[np.int64]


class Op(IntEnum):
    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    LT = 4
    LE = 5
    EQ = 6
    SELECT = 7
    MIN = 8
    MAX = 9
    ABS = 10
    POW = 11
    MOD = 12
    SQRT = 13
    EXP = 14
    LOG = 15
    PAST = 16
    PYTHON = 17


MARGINS, HOME, BACKUP = range(3)
"""The routines of a program."""


class Code(NamedTuple):
    """A path is an array of rows, oldest first. A row holds the sensors, the setpoints, and a measured reward."""

    instructions: Ints
    """Operation, result register and three operands."""
    routines: Ints
    """Where each routine starts, and where the last one ends."""
    registers: Floats
    """The first ones hold the row that a routine is looking at."""
    margins: Ints
    """The register of each constraint's margin. The threshold's comes first."""
    reward: int
    home: int
    choice: int
    """The register of the backup's action index, which is negative where it gives changes."""
    changes: Ints
    actions: Floats
    actuators: Floats
    """Low, high, largest step, and one over the precision of a setpoint."""
    sensors: int
    absolute: bool
    python: int
    """The `id` of the function that runs the program's Python callables. 0 if it has none."""
    failures: int
    """The `id` of the list for what they raise."""


@inlined
def run(code: Code, routine: int, path: Floats, row: int) -> None:
    """Run a routine on a row. NaN spreads through comparisons too, so that it can never pass for true or false."""
    r, instructions = code.registers, code.instructions
    for column in range(path.shape[1]):
        r[column] = path[row, column]
    for i in range(code.routines[routine], code.routines[routine + 1]):
        op, first, second = instructions[i, 0], instructions[i, 2], instructions[i, 3]
        if op == Op.PYTHON:
            r[instructions[i, 1]] = math.nan  # which stands if the function raises
            call_python(code.python, first, code.failures)
            continue
        if op == Op.PAST:
            r[instructions[i, 1]] = path[row - first, second]
            continue
        a, b = r[np.uint64(first)], r[np.uint64(second)]
        if op == Op.ADD:
            x = a + b
        elif op == Op.SUB:
            x = a - b
        elif op == Op.MUL:
            x = a * b
        elif op == Op.DIV:
            x = a / b
        elif op == Op.SELECT:
            x = a if a != a else b if a else r[instructions[i, 4]]
        elif a != a or b != b:
            x = math.nan
        elif op == Op.LT:
            x = 1.0 if a < b else 0.0
        elif op == Op.LE:
            x = 1.0 if a <= b else 0.0
        elif op == Op.EQ:
            x = 1.0 if a == b else 0.0
        elif op == Op.MIN:
            x = a if a < b else b
        elif op == Op.MAX:
            x = a if a > b else b
        elif op == Op.ABS:
            x = abs(a)
        elif op == Op.POW:
            x = a**b
        elif op == Op.MOD:
            x = a - b * np.floor(a / b)
        elif op == Op.SQRT:
            x = math.sqrt(a)
        elif op == Op.EXP:
            x = math.exp(a)
        else:
            x = math.log(a)
        r[np.uint64(instructions[i, 1])] = x


@inlined
def moved(code: Code, actuator: int, setpoint: float, change: float) -> float:
    """The setpoint that a change leads to. NaN stays NaN."""
    low, high, step = code.actuators[actuator, 0], code.actuators[actuator, 1], code.actuators[actuator, 2]
    if code.absolute:
        value = change
    else:
        change = -step if change < -step else step if change > step else change
        # Rounded, so that 0.35 + 0.05 is the 0.4 that an expression compares with.
        value = np.rint((setpoint + change) * code.actuators[actuator, 3]) / code.actuators[actuator, 3]
    return low if value < low else high if value > high else value


@inlined
def backup_change(code: Code, actuator: int) -> float:
    """After the BACKUP routine has run."""
    choice = code.registers[code.choice]
    if choice != choice:
        return math.nan
    return float(code.actions[int(choice), actuator] if choice >= 0 else code.registers[code.changes[actuator]])


@kernel
def evaluate(code: Code, path: Floats, routine: int) -> None:
    run(code, routine, path, len(path) - 1)


@kernel
def setpoint_after(code: Code, actuator: int, setpoint: float, change: float) -> float:
    return moved(code, actuator, setpoint, change)
