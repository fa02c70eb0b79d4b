"""The explorer's map: states clustered into cells, each cell's level, and where each action has led."""

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from gateway.shield.spec import Floats

TRIES = 10
"""On a slow plant one step does not leave a cell. An action is repeated this often before it is taken not to."""


class Move(NamedTuple):
    """One step of the plant, as the explorer remembers it."""

    state: Sequence[float]
    permitted: Sequence[bool]
    """The actions that would have been executed, had they been proposed."""
    action: int
    as_backup: bool
    """The backup took this action, or would have."""
    next_state: Sequence[float]


class Atlas:
    def __init__(self, low: Floats, widths: Floats, actions: int) -> None:
        self.actions = actions
        self._axes = list(zip(low.tolist(), widths.tolist(), strict=True))
        self._cells: dict[tuple[int, ...], int] = {}
        self._edges: dict[tuple[int, int], int] = {}
        # By cell, by pair (cell x actions + action) and by edge. These arrays grow cheaply, and numpy copies them fast.
        self._levels = array("q")
        self._permitted, self._tries, self._latest = array("b"), array("q"), array("q")
        self._edge_pairs, self._edge_ends, self._edge_counts = array("q"), array("q"), array("q")
        self.doubted: set[int] = set()
        """Cells whose verdicts are to be asked for again."""
        self._last_level = 0
        self.origin: Sequence[float] = ()
        """The first state."""
        self.explored = 0
        """The number of pairs that need no more tries."""

    def __len__(self) -> int:
        return len(self._levels)

    def key(self, state: Sequence[float]) -> tuple[int, ...]:
        return tuple(round((value - low) / width) for value, (low, width) in zip(state, self._axes, strict=True))

    def cell(self, state: Sequence[float], level: int | None = None) -> int:
        """A state in no known cell founds one, at `level`. After a gap that is the level last seen."""
        cell = self._cells.setdefault(self.key(state), len(self))
        if cell == len(self):
            self.origin = self.origin or tuple(state)
            self._levels.append(self._last_level if level is None else level)
            self._permitted.extend([False] * self.actions)
            self._tries.extend([0] * self.actions)
            self._latest.extend([-1] * self.actions)
        self._last_level = self._levels[cell]
        return cell

    def visit(self, state: Sequence[float], permitted: Sequence[bool]) -> int:
        cell = self.cell(state)
        self._permitted[cell * self.actions : (cell + 1) * self.actions] = array("b", permitted)
        self.doubted.discard(cell)
        return cell

    def record(self, move: Move) -> bool:
        """Returns whether the move's action was still to be tried there."""
        cell = self.visit(move.state, move.permitted)
        reached = self.cell(move.next_state, self._levels[cell] + (not move.as_backup))  # Hans et al., 3.3
        pair = cell * self.actions + move.action
        if reached != cell or self._latest[pair] < 0:
            self._latest[pair] = reached
        edge = self._edges.setdefault((pair, reached), len(self._edges))
        if edge == len(self._edge_counts):
            self._edge_pairs.append(pair)
            self._edge_ends.append(reached)
            self._edge_counts.append(0)
        self._edge_counts[edge] += 1
        if self._tries[pair] == TRIES:
            return False
        settled = reached != cell or list(move.state) == list(move.next_state)
        self._tries[pair] = TRIES if settled else self._tries[pair] + 1
        self.explored += self._tries[pair] == TRIES
        return True

    def doubt_vetoes(self) -> bool:
        """The safety function has learned since. Make each cell with a refused action worth a visit.

        Returns whether there is any.
        """
        self.doubted = set(np.flatnonzero(~self.permitted().all(axis=1)).tolist())
        return bool(self.doubted)

    def level(self, cell: int) -> int:
        return self._levels[cell]

    def has_exit(self, cell: int) -> bool:
        return max(self._latest[cell * self.actions : (cell + 1) * self.actions]) >= 0

    def explorable(self, cell: int) -> list[int]:
        """The actions to try next in a cell: those that have been started on, or else all that are left."""
        first = cell * self.actions
        tries = {
            action: self._tries[first + action]
            for action in range(self.actions)
            if self._permitted[first + action] and self._tries[first + action] < TRIES
        }
        return [action for action, count in tries.items() if count == max(tries.values())]

    def open_levels(self) -> Floats:
        """Each cell's level, or infinity where there is nothing to explore."""
        is_open = np.any(self._untried() & self.permitted(), axis=1)
        is_open[list(self.doubted)] = True
        return np.where(is_open, self._levels, np.inf)

    def permitted(self) -> NDArray[np.bool_]:
        """By cell and action, as of the latest visit."""
        return np.array(self._permitted, dtype=bool).reshape(-1, self.actions)

    def latest(self) -> NDArray[np.int64]:
        """By cell and action: the cell that it last led to, or -1."""
        return np.array(self._latest).reshape(-1, self.actions)

    def edges(self) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """Pairs, the cells that they have led to, and how often."""
        return np.array(self._edge_pairs), np.array(self._edge_ends), np.array(self._edge_counts)

    def reachable(self, cell: int) -> NDArray[np.int32]:
        """The cells to which permitted actions have ever led from this one, in any number of steps."""
        pairs, ends, _ = self.edges()
        usable = self.permitted().ravel()[pairs]
        moves = coo_array((np.ones(usable.sum()), (pairs[usable] // self.actions, ends[usable])), (len(self),) * 2)
        cells: NDArray[np.int32] = breadth_first_order(moves.tocsr(), cell, return_predecessors=False)
        return cells

    def _untried(self) -> NDArray[np.bool_]:
        return np.array(self._tries).reshape(-1, self.actions) < TRIES
