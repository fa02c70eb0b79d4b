"""The journal's transitions as arrays, for learners."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.errors import UserError
from gateway.journal.meaning import action_between, outline, plant_files, plant_of, reordering, scoring
from gateway.journal.reader import Reader
from gateway.journal.records import Kind
from gateway.journal.transitions import Transition, timeline
from gateway.plantfile import PlantFile
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Surprise, Verdict

Flags = NDArray[np.bool_]

_SCORING = ("reward", "threshold", "limits")
_VERDICT_CODES = {verdict.value: code for code, verdict in enumerate(Verdict)}


class Table(NamedTuple):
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
    verdicts: NDArray[np.int8]
    """Of each action in the row's state, as indices of `list(Verdict)`. -1 where the state was not judged, or only
    with other actions or limits. No columns where actions are continuous."""


def read_experience(reader: Reader, plant: PlantFile | None = None) -> Table:
    """All that may be learned from, in the terms of `plant`, which by default is the journal's latest plant file.

    Left out are unknown outcomes, excluded spans, readings of a frozen sensor, data that is set aside or discarded,
    data from before the plant was found to have changed, and data that meant something else under an old plant file.
    """
    if plant is None:
        if not (texts := plant_files(reader)):
            raise UserError(f"The journal {reader.path} is empty. Run the gateway, or import history.")
        plant = plant_of(texts[-1])
    rows, terms = _Rows(), _Terms(plant, plant.text)
    for each in timeline(reader):
        if isinstance(each, Transition):
            if each.plant_file != terms.text:
                terms = _Terms(plant, each.plant_file)
            rows.add(each, terms)
        elif each.kind in (Kind.ACCEPT, Kind.DISCARD):
            rows.settle(accepted=each.kind == Kind.ACCEPT)
    rows.settle(accepted=False)
    return rows.arrays(plant)


class _Terms:
    """Puts what was journaled under the plant file `text` in the terms of `plant`."""

    def __init__(self, plant: PlantFile, text: str) -> None:
        old = plant_of(text)
        self.text, self._spec = text, outline(plant.text)
        self.reorder = reordering(old, plant)
        self._same_actions = list((old.actions or {}).values()) == list((plant.actions or {}).values())
        same_scoring = all(getattr(old.safety, key) == getattr(plant.safety, key) for key in _SCORING)
        self._same_verdicts = bool(plant.actions) and self._same_actions and same_scoring
        self._unjudged = [-1] * len(plant.actions or ())
        self._rescore = scoring(plant) if self.reorder and not same_scoring else None

    def action(self, each: Transition, state: Sequence[float], next_state: Sequence[float]) -> int:
        decision, outcome = each.decision, each.outcome
        action = decision.executed if decision and outcome and self._same_actions and not outcome.problem else None
        if not isinstance(action, int) and self._spec.actions:
            action = action_between(self._spec, state, next_state)
        return action if isinstance(action, int) else -1

    def score(self, each: Transition, next_state: Sequence[float]) -> tuple[float | None, bool | None]:
        """The reward, and whether the transition was fatal."""
        return self._rescore(next_state, each.reward)[:2] if self._rescore else (each.reward, each.fatal)

    def verdicts(self, each: Transition) -> list[int]:
        if self._same_verdicts and each.decision and each.decision.verdicts:
            return [_VERDICT_CODES[judgement[0]] for judgement in each.decision.verdicts]
        return self._unjudged


class _Rows:
    """The rows so far, packed, of which the latest may await an operator's word."""

    def __init__(self) -> None:
        self._count = 0
        self._states, self._next_states, self._rewards = array("d"), array("d"), array("d")
        self._actions, self._flags, self._verdicts = array("q"), array("b"), array("b")
        self._unbroken = False
        self._fed = array("q")
        """For each of the transitions that the shield was fed, the row that it has or would have had."""
        self._set_aside: int | None = None
        """The first row that awaits an operator."""

    def add(self, each: Transition, terms: _Terms) -> None:
        outcome, decision = each.outcome, each.decision
        if outcome and outcome.learnable:
            self._fed.append(self._count)
            if outcome.set_aside and self._set_aside is None:
                self._set_aside = self._fed[-min(outcome.set_aside, len(self._fed))]
            if outcome.relearning:  # The journal does not say how many steps back the change began.
                self._set_aside = self._count
                self.settle(accepted=True)
        frozen = outcome is not None and outcome.surprise == Surprise.FROZEN
        if not each.learnable or frozen or each.next_state is None or terms.reorder is None:
            self._unbroken = False
            return
        state, next_state = terms.reorder(each.state), terms.reorder(each.next_state)
        reward, fatal = terms.score(each, next_state)
        by_agent = decision is not None and decision.controller == "agent"
        self._states.fromlist(list(state))
        self._next_states.fromlist(list(next_state))
        self._rewards.append(math.nan if reward is None else reward)
        self._actions.append(terms.action(each, state, next_state))
        self._flags.fromlist([bool(fatal), each.follows and self._unbroken, by_agent])
        self._verdicts.fromlist(terms.verdicts(each))
        self._count, self._unbroken = self._count + 1, True

    def settle(self, *, accepted: bool) -> None:
        """Keeps only what was set aside, or only the rest."""
        if (first := self._set_aside) is None:
            return
        for column in (self._states, self._next_states, self._rewards, self._actions, self._flags, self._verdicts):
            cut = first * len(column) // max(self._count, 1)
            del column[slice(cut) if accepted else slice(cut, None)]
        self._count = len(self._rewards)
        self._set_aside, self._unbroken = None, self._unbroken and accepted
        del self._fed[:]

    def arrays(self, plant: PlantFile) -> Table:
        fatal, follows, by_agent = np.asarray(self._flags).reshape(-1, 3).T.astype(bool, order="C")
        follows[:1] = False
        return Table(
            plant,
            states=np.asarray(self._states).reshape(-1, len(plant.names)),
            actions=np.asarray(self._actions),
            rewards=np.asarray(self._rewards),
            next_states=np.asarray(self._next_states).reshape(-1, len(plant.names)),
            fatal=fatal,
            follows=follows,
            by_agent=by_agent,
            verdicts=np.asarray(self._verdicts).reshape(self._count, len(plant.actions or ())),
        )
