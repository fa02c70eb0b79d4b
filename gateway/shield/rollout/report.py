"""What a roll-out found, as a row of numbers that compiled code can write."""

from gateway.shield.compiled import inlined
from gateway.shield.constants import HISTORY
from gateway.shield.spec import Floats

CLEAR, HARM, DOUBTFUL_HARM, STRAYED, NEVER_HOME, THIN, ADRIFT, LOST, UNDEFINED = range(9)
"""How a roll-out ends. DOUBTFUL_HARM: the model knows too little to be sure of it. STRAYED: it left the data.
THIN: the best estimate clears and the bound does not. ADRIFT: a particle ran away and broke no limit.
LOST, UNDEFINED: a particle's margin, or the estimate's, is NaN.
"""

ENDING, WHEN, CONSTRAINT, STEPS, ESTIMATE, BOUND, MARGIN, LOWEST, ON_DATA, ROW = range(10)
"""The fields of a report. WHEN, CONSTRAINT, LOWEST and the row from ROW on describe the deciding moment."""

NOW = HISTORY - 1
"""The present state's row in a path."""


@inlined
def note(report: Floats, ending: int, step: int, constraint: int, margin: float, path: Floats) -> None:
    report[ENDING], report[WHEN], report[CONSTRAINT], report[LOWEST] = ending, step, constraint, margin
    for column in range(path.shape[1]):
        report[ROW + column] = path[NOW + step, column]
