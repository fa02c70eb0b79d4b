"""Level-based exploration (Hans et al., 3.3): try all that is safe at one level before going on to the next."""

import random
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gateway.agents.exploration.atlas import Atlas, Move
from gateway.agents.exploration.planners import Planner
from gateway.agents.problem import Problem
from gateway.agents.rules import rules_of
from gateway.agents.steps import UNJUDGED, Step, Steps
from gateway.shield.spec import Floats
from gateway.shield.verdicts import Verdict

COARSEST, FINEST = 25, 400
"""Cells: in all the sensors' space at first, and along each sensor's range in the end."""
PATIENCE = 60
"""Steps, beyond twice the planned number, after which a target is put off as too hard to hit."""
SETTLING = 3
"""Steps of the backup over known ground after which it will not open a way to a target."""
PLAN_LIFE = 8
"""Steps for which a plan is followed before it is made afresh."""
QUIET = 600
"""Steps for which refused actions are asked for again. The shield may need more data, or only its next refit."""
STROLL = 10
"""Random permitted steps before each such round, which give the shield data that it does not have yet."""
MEMORY = 150_000
"""Steps from which the map is drawn again, at a finer stage or after a stop."""


class Place(NamedTuple):
    stage: int
    level: int
    observed: int


def resolutions(problem: Problem) -> list[Floats]:
    """Cell widths from coarse to fine, with four times the cells at each stage.

    Fine cells alone would spend tens of thousands of steps on the first few levels.
    """
    sensors = len(problem.sensors)
    stages, cells = [], max(COARSEST ** (1 / max(sensors, 1)), 2)
    while True:
        actuators = np.maximum(problem.notches, problem.span[sensors:] / max(cells, COARSEST))
        stages.append(np.concatenate([problem.span[:sensors] / cells, actuators]))
        if cells >= FINEST:
            return stages
        cells = min(cells * 4 ** (1 / max(sensors, 1)), FINEST)


@dataclass
class _Search:
    """The way to the next target."""

    steps: int = 0
    patience: float = PATIENCE
    plan: Floats = field(default_factory=lambda: np.zeros(0))
    plan_age: int = 0
    targets: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, dtype=bool))


class Explorer:
    """Call `propose` and `observe` in turn. To go on from earlier work, `resume` first."""

    def __init__(self, problem: Problem, planner: Planner, stages: Iterable[Floats], seed: int = 0) -> None:
        self.problem = problem
        self._planner, self._rules = planner, rules_of(problem.spec)
        self._stages = list(stages)
        self._rng = random.Random(seed)
        self._moves: deque[Move] = deque(maxlen=MEMORY)
        self._observed = self._on_known_ground = self._stroll = self.level = 0
        self._search = _Search()
        self.stage, self.stages = 0, len(self._stages)
        self._begin_stage()

    @property
    def place(self) -> Place:
        return Place(self.stage, self.level, self._observed)

    def standing(self) -> str:
        return (
            f"stage {self.stage + 1} of {self.stages}, level {self.level}, "
            f"{self.atlas.explored:,} actions tried in {len(self.atlas):,} cells"
        )

    def resume(self, steps: Steps, place: Place | None = None) -> None:
        """The journal's steps give the map. `place` saves going through the finished stages and levels again.

        It is not used if the steps have become fewer, since then the plant has changed or data was withdrawn.
        """
        judged = np.flatnonzero((steps.verdicts[:, 0] != UNJUDGED) & (steps.executed >= 0))[-MEMORY:]
        if place and min(place.observed, MEMORY) <= len(judged) and place.stage < self.stages:
            self.stage = place.stage
            self._begin_stage()
            self.level = place.level
        for step in steps.take(judged).one_by_one():
            self.observe(step)
        self._on_known_ground = 0

    def propose(self, state: Sequence[float], verdicts: Sequence[str]) -> int | None:
        """The next action, or None once no safe action is left to try in any cell that can be reached."""
        backup = self._rules.backup(state)
        permitted = self._permitted(verdicts, backup)
        if not any(permitted) and self._search.steps <= self._search.patience:
            self._search.steps += 1
            return 0  # any proposal hands this step to the backup
        if self.atlas.cell(state) in self.atlas.doubted:
            self._search = _Search()
        while True:
            cell = self.atlas.visit(state, permitted)
            if self.atlas.level(cell) <= self.level and (actions := self.atlas.explorable(cell)):
                self._search = _Search()
                return self._rng.choice(actions)
            if self._stroll:
                self._stroll -= 1
                return self._rng.choice([action for action, may in enumerate(permitted) if may] or [0])
            if self._search.steps <= self._search.patience:
                if (action := self._towards_target(cell, permitted)) is not None:
                    return action
                if self._on_known_ground < SETTLING:
                    return self._retreat(state, permitted) if backup is None else backup
            self._search = _Search()
            if not self._widen(cell):
                return None

    def observe(self, step: Step) -> None:
        if step.executed < 0:
            return
        self._observed += 1
        backup = self._rules.backup(step.state) if step.by_agent else step.executed
        permitted = self._permitted(step.verdicts, backup)
        move = Move(step.state, permitted, step.executed, step.executed == backup, step.next_state)
        if self.stage + 1 < self.stages:
            self._moves.append(move)
        self._on_known_ground = 0 if self.atlas.record(move) else self._on_known_ground + 1

    def _permitted(self, verdicts: Sequence[str], backup: int | None) -> list[bool]:
        """The backup's own action is executed whatever its verdict, by the agent or else by the backup."""
        overruled = self.problem.on_critical and Verdict.UNSAFE in verdicts
        return [
            action == backup or (verdict == Verdict.SAFE and not overruled) for action, verdict in enumerate(verdicts)
        ]

    def _towards_target(self, cell: int, permitted: Sequence[bool]) -> int | None:
        search = self._search
        search.steps += 1
        search.plan_age += 1

        def planned() -> Floats:
            return np.where(permitted, search.plan[cell] if cell < len(search.plan) else np.inf, np.inf)

        if search.plan_age > PLAN_LIFE or np.isinf(planned().min()) or search.targets[cell]:
            search.targets, search.plan_age = self.atlas.open_levels() <= self.level, 0
            hopeful = search.targets.any() and self.atlas.has_exit(cell)
            search.plan = self._planner(self.atlas, search.targets) if hopeful else np.zeros(0)
        steps = planned()
        if np.isinf(steps.min()):
            return None
        if search.patience == PATIENCE:
            search.patience += search.steps + 2 * steps.min()
        return int(steps.argmin())

    def _retreat(self, state: Sequence[float], permitted: Sequence[bool]) -> int:
        """With a backup that it cannot imitate, the explorer steers the setpoints to where they first were."""
        first = len(self.problem.sensors)
        away = (state[first:] + self.problem.changes - self.atlas.origin[first:]) / self.problem.span[first:]
        return int(np.where(permitted, np.abs(away).sum(axis=1), np.inf).argmin())

    def _widen(self, cell: int) -> bool:
        """Go on to the next level; after the last, to the actions that were refused; after those, to finer cells."""
        levels = self.atlas.open_levels()
        higher = (levels > self.level) & np.isfinite(levels)
        if higher.any():
            # Where the backup has settled, no new way will open, so levels that are out of reach are passed over.
            in_reach = self.atlas.reachable(cell) if self._on_known_ground >= SETTLING else higher
            lowest = levels[in_reach].min(initial=levels[higher].max())
            self.level = int(max(lowest, levels[higher].min()))
        elif self._on_known_ground < QUIET and self.atlas.doubt_vetoes():
            self._stroll = STROLL
        elif self.stage + 1 < self.stages:
            self.stage += 1
            self._begin_stage()
        else:
            return False
        return True

    def _begin_stage(self) -> None:
        self.atlas = Atlas(self.problem.low, self._stages[self.stage], len(self.problem.actions))
        for move in self._moves:
            self.atlas.record(move)
        self.level = self._on_known_ground = 0
        self._search = _Search()
