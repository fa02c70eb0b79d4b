"""Steps of the plant, as the explorer and the learners take them: from a gateway's replies, or from its journal."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gateway.agents.problem import Problem
from gateway.agents.running import state_of
from gateway.client import Reply
from gateway.journal import DecisionRecord, Reader, StartRecord
from gateway.journal.experience import Experience, read_experience
from gateway.journal.meaning import action_between, plant_of
from gateway.plantfile import PlantFile
from gateway.shield.spec import Action

JUDGED_RECORDS = 400_000
"""Verdicts are read from this many of the latest records. Older ones came from a shield that knew less."""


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


def read_steps(data: Path) -> tuple[PlantFile, Iterator[Step]]:
    """The latest plant file, and all that may be learned from in its terms, with each state's latest verdicts."""
    with Reader(data) as reader:
        experience = read_experience(reader)
        return experience.plant, _steps(experience, _verdicts(reader, experience.plant))


def _steps(experience: Experience, verdicts: dict[tuple[float, ...], Sequence[str]]) -> Iterator[Step]:
    e = experience
    for start in range(0, len(e.states), 10_000):
        columns = (e.states, e.actions, e.by_agent, e.rewards, e.fatal, e.next_states)
        for state, *rest in zip(*(column[start : start + 10_000].tolist() for column in columns), strict=True):
            yield Step(state, verdicts.get(tuple(state), ()), *rest)


def _verdicts(reader: Reader, plant: PlantFile) -> dict[tuple[float, ...], Sequence[str]]:
    def judges_alike(start: StartRecord | None) -> bool:
        if start is None:
            return False
        old = plant_of(start.plant_file)
        limits = [(each.safety.reward, each.safety.threshold, each.safety.limits) for each in (old, plant)]
        actions = [list((each.changes or {}).items()) for each in (old, plant)]
        return old.names == plant.names and actions[0] == actions[1] and limits[0] == limits[1]

    after = max(reader.head.position - JUDGED_RECORDS, 0)
    usable = judges_alike(reader.last_start(upto=after))
    verdicts: dict[tuple[float, ...], Sequence[str]] = {}
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for _, record in reader.records(after):
        if isinstance(record, StartRecord):
            usable = judges_alike(record)
        elif usable and isinstance(record, DecisionRecord) and record.verdicts:
            words = tuple(judgement[0] for judgement in record.verdicts)
            verdicts[tuple(record.state)] = shared.setdefault(words, words)
    return verdicts
