"""The journal's transitions as arrays, for learners."""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.errors import UserError
from gateway.journal.meaning import action_between, outline, plant_files, plant_of, reordering
from gateway.journal.reader import Reader
from gateway.journal.records import Event, Kind
from gateway.journal.transitions import Transition, timeline
from gateway.plantfile import PlantFile
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Outcome, Surprise

Flags = NDArray[np.bool_]

_SCORING = ("reward", "threshold", "limits")


class Experience(NamedTuple):
    """A row for each transition, in the journal's order."""

    plant: PlantFile
    states: Floats
    actions: NDArray[np.int64]
    """The index of the action that was executed, or that the plant's own controls made. -1 where the setpoints
    moved by no action of the plant file, and throughout where actions are continuous."""
    rewards: Floats
    """NaN without a reward."""
    next_states: Floats
    fatal: Flags
    follows: Flags
    """The row starts where the row before ended."""
    by_agent: Flags


def read_experience(reader: Reader, plant: PlantFile | None = None) -> Experience:
    """All that may be learned from, in the terms of `plant`, which by default is the journal's latest plant file.

    Left out are unknown outcomes, excluded spans, readings of a frozen sensor, data that is set aside or discarded,
    data from before the plant was found to have changed, and data that meant something else under an old plant file.
    """
    if plant is None:
        if not (texts := plant_files(reader)):
            raise UserError(f"The journal {reader.path} is empty. Run the gateway, or import history.")
        plant = plant_of(texts[-1])
    rows = _Rows(plant)
    for each in timeline(reader):
        if isinstance(each, Event):
            if each.kind in (Kind.ACCEPT, Kind.DISCARD):
                rows.settle(accepted=each.kind == Kind.ACCEPT)
        else:
            rows.add(each)
    rows.settle(accepted=False)

    size = len(plant.names)
    table = np.frombuffer(rows.numbers).reshape(-1, rows.width)
    action, reward, fatal, follows, by_agent = table[:, 2 * size :].T
    follows[:1] = False
    states, next_states = table[:, :size].copy(), table[:, size : 2 * size].copy()
    return Experience(
        plant, states, action.astype(np.int64), reward.copy(), next_states, fatal > 0, follows > 0, by_agent > 0
    )


class _Rows:
    def __init__(self, plant: PlantFile) -> None:
        self.numbers = array("d")
        self.width = 2 * len(plant.names) + 5
        self._plant, self._spec = plant, outline(plant.text)
        self._text: str | None = None
        self._unbroken = False
        self._recent = array("q")
        """For each of the transitions that the shield was fed, where its row begins or would have."""
        self._set_aside: int | None = None
        """Where the rows begin that await an operator."""

    def add(self, each: Transition) -> None:
        outcome, decision = each.outcome, each.decision
        if outcome and outcome.learnable:
            self._recent.append(len(self.numbers))
            if outcome.set_aside and self._set_aside is None:
                self._set_aside = self._recent[-min(outcome.set_aside, len(self._recent))]
            if outcome.relearning:  # The journal does not say how many steps back the change began.
                self._set_aside = len(self.numbers)
                self.settle(accepted=True)
        if each.plant_file is not self._text:
            self._read_with(each.plant_file)
        frozen = outcome is not None and outcome.surprise == Surprise.FROZEN
        if not each.learnable or frozen or each.next_state is None or self._reorder is None:
            self._unbroken = False
            return
        state, next_state = self._reorder(each.state), self._reorder(each.next_state)
        action = decision.executed if decision and outcome and self._same_actions and not outcome.problem else None
        if not isinstance(action, int) and self._spec.actions:
            action = action_between(self._spec, state, next_state)
        reward, fatal = self._rescore(next_state, each.reward)[:2] if self._rescore else (each.reward, each.fatal)
        self.numbers.extend(
            (
                *state,
                *next_state,
                action if isinstance(action, int) else -1,
                math.nan if reward is None else reward,
                bool(fatal),
                each.follows and self._unbroken,
                decision is not None and decision.controller == "agent",
            )
        )
        self._unbroken = True

    def settle(self, *, accepted: bool) -> None:
        """Keeps only what was set aside, or only the rest."""
        if self._set_aside is not None:
            del self.numbers[slice(self._set_aside) if accepted else slice(self._set_aside, None)]
            self._set_aside, self._unbroken = None, self._unbroken and accepted
            del self._recent[:]

    def _read_with(self, text: str) -> None:
        old, new = plant_of(text), self._plant
        self._text, self._reorder = text, reordering(old, new)
        self._same_actions = list((old.actions or {}).values()) == list((new.actions or {}).values())
        self._rescore: Callable[[Sequence[float], float | None], Outcome] | None = None
        if self._reorder and any(getattr(old.safety, key) != getattr(new.safety, key) for key in _SCORING):
            from gateway.shield.shield import Shield

            self._rescore = Shield(self._spec).outcome_of
