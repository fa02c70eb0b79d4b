"""What an estimator of the safety function must offer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gateway.shield.language.program import Program
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Judgement


class Finding(NamedTuple):
    judgement: Judgement
    on_data: bool = False
    """It rests on nearby data. If so, an unsafe verdict counts even inside known_safe."""


class Expectation(NamedTuple):
    """By column of a row, and NaN for columns that are not predicted."""

    means: Sequence[float]
    bounds: Sequence[float]
    spans: Sequence[float]
    trusted: bool
    """The step was near the data."""


class Estimator(Protocol):
    """A fitted safety function, bound to one thread's Program. `history` ends with the present state."""

    def judge(self, history: Floats, depth: int, actions: Floats) -> list[Finding]: ...

    def expect(self, window: Floats, depth: int) -> Expectation | None:
        """What the last row should have been. None where the estimator cannot say."""

    def path(self, history: Floats, action: Floats) -> Floats:
        """The states that the action, then the backup, would lead through, as far as the estimator can say."""


class Fitted(Protocol):
    """Immutable, so threads may share it."""

    def bind(self, program: Program) -> Estimator: ...
