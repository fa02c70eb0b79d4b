"""Steps of the plant, as the explorer and the learners take them: from a gateway's replies, or from its journal."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.agents.problem import Problem
from gateway.agents.running import state_of
from gateway.client import Reply
from gateway.journal import Reader
from gateway.journal.experience import read_experience
from gateway.journal.meaning import action_between
from gateway.plantfile import PlantFile
from gateway.shield.spec import Action, Floats
from gateway.shield.verdicts import Verdict

VERDICTS = list(Verdict)
UNJUDGED = -1
BATCH = 10_000
"""Steps that are turned into Python objects at once."""


class Step(NamedTuple):
    state: Sequence[float]
    verdicts: Sequence[str]
    """Empty where the state was not judged."""
    executed: int
    """-1 where a backup or the plant's own controls moved the setpoints as no action does."""
    by_agent: bool
    reward: float | None
    fatal: bool
    next_state: Sequence[float]


class Steps(NamedTuple):
    """The same fields as arrays, with a row for each step."""

    states: Floats
    verdicts: NDArray[np.int8]
    """By action: an index of VERDICTS, or UNJUDGED."""
    executed: NDArray[np.int64]
    by_agent: NDArray[np.bool_]
    rewards: Floats
    """NaN where there is none."""
    fatal: NDArray[np.bool_]
    next_states: Floats

    @classmethod
    def of(cls, problem: Problem, steps: Iterable[Step]) -> "Steps":
        states, verdicts, executed, by_agent, rewards, fatal, next_states = zip(*steps, strict=True)
        codes = [[VERDICTS.index(word) for word in each] or [UNJUDGED] * len(problem.actions) for each in verdicts]
        columns = states, codes, executed, by_agent, rewards, fatal, next_states
        return cls._make(map(np.array, columns, (float, np.int8, np.int64, bool, float, bool, float)))

    def take(self, rows: slice | NDArray[np.int64]) -> "Steps":
        return Steps._make(column[rows] for column in self)

    def batches(self, size: int) -> Iterator["Steps"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self.states), size))

    def one_by_one(self) -> Iterator[Step]:
        for batch in self.batches(BATCH):
            for state, codes, *rest in zip(*(column.tolist() for column in batch), strict=True):
                yield Step(state, [VERDICTS[code] for code in codes if code != UNJUDGED], *rest)


def verdicts_of(reply: Reply) -> list[str]:
    return [each["verdict"] for each in reply["verdicts"].values()]


def step_between(problem: Problem, before: Reply, reply: Reply) -> Step:
    state, next_state, named = state_of(before), state_of(reply), reply["executed"]
    move: Action | None
    if isinstance(named, str):
        move = list(problem.actions).index(named)
    else:  # a backup that does not pick from the actions may still move as one does
        move = action_between(problem.spec, state, next_state)
    executed, by_agent = move if isinstance(move, int) else -1, reply["controller"] == "agent"
    return Step(state, verdicts_of(before), executed, by_agent, reply["reward"], reply["fatal"], next_state)


def read_steps(data: Path) -> tuple[PlantFile, Steps]:
    """The journal's latest plant file, and all that may be learned from in its terms."""
    with Reader(data) as reader:
        read = read_experience(reader)
    columns = read.states, read.verdicts, read.actions, read.by_agent, read.rewards, read.fatal, read.next_states
    return read.plant, Steps(*columns)
