"""Decides which transitions are learned: a broken sensor must not become the truth.

It sees no model, only how each outcome was rated, so the journal alone rebuilds it.
"""

from collections import deque

import numpy as np

from gateway.shield.constants import (
    ACQUITTAL,
    CLEARANCE_PER_MISS,
    FROZEN_STEPS,
    LEAST_CLEARANCE,
    LONGEST_DOUBT,
    MATURITY,
    MEMORY,
    MISS_MEMORY,
    MOST_MISSES,
    NOVICE_CLEARANCE,
    REFIT_INTERVAL,
    STRIKES,
)
from gateway.shield.learning.history import History
from gateway.shield.learning.memory import Arrays, Memory, Sample, Samples
from gateway.shield.spec import Floats, PlantBackup, ShieldSpec, State
from gateway.shield.verdicts import Surprise

_COUNTERS = ("time", "learned", "tried", "strikes", "quiet", "frozen", "lasting")
_MISSES = (Surprise.MISSED, Surprise.CONTRADICTED)
_DOUBTS = (Surprise.CONTRADICTED, Surprise.FROZEN)


class Experience:
    def __init__(self, spec: ShieldSpec) -> None:
        self._spec = spec
        self._learns_backup = isinstance(spec.backup, PlantBackup)
        self.history = History(spec)
        self._memory = Memory(spec)
        self._undigested: tuple[Sample, float | None] | None = None
        """The latest sample that was learned, and the extra news that it is if it missed its prediction."""
        self.doubted: deque[Sample] = deque(maxlen=MEMORY)
        """The transitions since a contradiction that has not been settled."""
        self._misses: deque[int] = deque(maxlen=MOST_MISSES)
        self.era = 0
        """Rises each time that knowledge is dropped, which makes every model so far void."""
        self.news = 0.0
        """How much has been learned since this was last zeroed, in ordinary transitions."""
        self.time = self.learned = self.tried = 0
        """Transitions: all, those that went into the memory, and those of them that were first-hand."""
        self.strikes = self.quiet = self.lasting = 0
        """Of the present doubt: its misses, the steps within bounds since the last one, and 1 once it is lasting."""
        self.frozen = 0
        """Steps running for which a sensor has kept its value when it should have moved."""

    @property
    def memory(self) -> Memory:
        self.digest()
        return self._memory

    def digest(self) -> None:
        """Put the latest transition into the memory, and count it as news. Whoever uses the memory has this done."""
        if self._undigested:
            (sample, extra), self._undigested = self._undigested, None
            new_ground = self._memory.add(sample)
            self.news += 1 + (2 * new_ground if extra is None else extra)

    @property
    def refit_interval(self) -> float:
        """Short while little is known, when each transition matters and a fit is cheap."""
        return min(max((self.tried or self.learned) / 8, 1), REFIT_INTERVAL)

    @property
    def clearance(self) -> float:
        """The extra push at the first step, in ranges. It is larger while data are few, and after recent misses."""
        recent = sum(self.time - time < min(max(self.learned / 2, MATURITY), MISS_MEMORY) for time in self._misses)
        novice = NOVICE_CLEARANCE * MATURITY / max(self.tried or self.learned, MATURITY)
        return LEAST_CLEARANCE + CLEARANCE_PER_MISS * recent + novice

    @property
    def stuck(self) -> bool:
        return self.frozen >= FROZEN_STEPS

    @property
    def set_aside(self) -> int:
        return len(self.doubted) if self.lasting else 0

    def add(self, window: Floats, by_plant: bool, surprise: Surprise, relearn: bool | None = None) -> bool:
        """Returns whether, with this transition, all earlier knowledge was dropped."""
        memory = self.memory
        self.time += 1
        sample = Sample(window, self.time, self.history.depth, by_plant)
        missed = surprise in _MISSES
        if missed and not self.lasting:
            self._misses.append(self.time)
        self.frozen = self.frozen + 1 if surprise == Surprise.FROZEN else 0
        if self.doubted and not self.strikes and not self.frozen:
            self._release()  # A sensor only paused.
        if self.stuck:
            if not self.lasting:
                self.discard()
            self.history.start(window[-1, :-1])
            return False
        if self.doubted or surprise in _DOUBTS:
            self._doubt(sample, surprise, self._spec.on_surprise == "relearn" if relearn is None else relearn)
        else:
            self._learn(sample, missed)
        self.history.advance(window)
        return self._memory is not memory

    def recall(
        self,
        state: State,
        next_state: State,
        reward: float | None,
        follows: bool,
        by_plant: bool,
        surprise: Surprise | None,
        relearn: bool | None,
    ) -> None:
        """Add a past transition.

        `follows`: it starts where the one before ended. `relearn`: `on_surprise` was "relearn" at the time, which need
        not be so today. None is as the spec says. An imported transition has no `surprise`. It was never predicted, so
        it neither settles a doubt that is open nor shares its fate.
        """
        if not follows or not self.history.depth:
            self.history.start(state)
        window = self.history.window(next_state, reward)
        if surprise is not None:
            self.add(window, by_plant, surprise, relearn)
        else:
            self.time += 1
            self._learn(Sample(window, self.time, self.history.depth, by_plant), missed=False)
            self.history.advance(window)
        self.digest()

    def accept(self) -> None:
        """The plant has changed: keep only what was seen since."""
        self.digest()
        self._memory = Memory(self._spec)
        self.era += 1
        self.learned = self.tried = 0
        self._release()

    def discard(self) -> None:
        self.doubted.clear()
        self.strikes = self.quiet = self.lasting = 0

    def snapshot(self) -> Arrays:
        doubted = Samples.stack(list(self.doubted), len(self._spec.signals) + 1)
        return {
            **self.memory.snapshot(),
            **{f"doubted_{name}": array for name, array in doubted._asdict().items()},
            "misses": np.array(self._misses, np.int64),
            "counters": np.array([getattr(self, name) for name in _COUNTERS]),
            "history": self.history.rows,
            "history_depth": np.array(self.history.depth),
        }

    def restore(self, arrays: Arrays) -> None:
        self.memory.restore(arrays)
        self.doubted = deque(Samples(*(arrays[f"doubted_{name}"] for name in Samples._fields)).unstack(), MEMORY)
        self._misses = deque(arrays["misses"].tolist(), MOST_MISSES)
        for name, value in zip(_COUNTERS, arrays["counters"].tolist(), strict=True):
            setattr(self, name, value)
        self.history.rows, self.history.depth = np.array(arrays["history"], float), int(arrays["history_depth"])
        self.era += 1
        self.news = REFIT_INTERVAL

    def _doubt(self, sample: Sample, surprise: Surprise, relearn: bool) -> None:
        self.doubted.append(sample)
        if self.lasting:
            return
        if surprise == Surprise.NONE:
            self.quiet += 1
        elif surprise in _MISSES:
            self.quiet = 0
            self.strikes += 1
        if self.quiet >= ACQUITTAL:
            self._release()
        elif not self.frozen and (self.strikes >= STRIKES or len(self.doubted) >= LONGEST_DOUBT):
            if relearn:
                self.accept()
            else:
                self.lasting = 1

    def _release(self) -> None:
        for sample in self.doubted:
            self._learn(sample, missed=True)
        self.discard()

    def _learn(self, sample: Sample, missed: bool) -> None:
        self.digest()
        self.learned += 1
        if not sample.by_plant or self._learns_backup:
            self.tried += 1
            # Controls that answer a disturbance which is not measured can make an action seem to do the opposite of
            # what it does. So what was imported or observed stands only until the gateway's own steps deny it.
            if missed and not self._learns_backup and self.memory.forget_the_plants_own():
                self.era += 1
                self.learned, self.news = self.tried, REFIT_INTERVAL
        self._undigested = sample, self.refit_interval / 2 if missed else None
