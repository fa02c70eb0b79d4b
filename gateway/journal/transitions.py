"""Pairs decisions with outcomes, and says which of the transitions may be learned from."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from gateway.journal.reader import Reader
from gateway.journal.records import DecisionRecord, Event, ImportedRecord, Kind, OutcomeRecord, StartRecord


class Transition(NamedTuple):
    """A step or an imported transition. `next_state`, `reward` and `fatal` are None where the outcome is unknown."""

    plant_file: str
    """The text of the plant file that gives its numbers their meaning."""
    time: float
    duration: float
    state: Sequence[float]
    next_state: Sequence[float] | None
    reward: float | None
    fatal: bool | None
    learnable: bool
    """Both ends were read well, one step apart, and no operator has excluded it."""
    follows: bool
    """It starts where the previous learnable transition ended."""
    decision: DecisionRecord | None = None
    """None if imported."""
    outcome: OutcomeRecord | None = None

    @property
    def step(self) -> int | None:
        return self.decision.step if self.decision else None


class Span(NamedTuple):
    """A stretch of times, of step numbers, or of both. Ends are included, and None leaves an end open."""

    since: float | None = None
    until: float | None = None
    first_step: int | None = None
    last_step: int | None = None

    @classmethod
    def of(cls, exclusion: Event) -> "Span":
        return cls(*map(exclusion.details.get, cls._fields))

    def holds(self, time: float, step: int | None = None, duration: float = 0.0, steps: int = 0) -> bool:
        """Whether anything lies inside, from there on for `duration` and `steps`. Imported rows have no `step`."""
        return (
            (self.since is None or time + duration >= self.since)
            and (self.until is None or time <= self.until)
            and (self.first_step is None or (step is not None and step + steps >= self.first_step))
            and (self.last_step is None or (step is not None and step <= self.last_step))
        )


def transitions(reader: Reader, after: int = 0, upto: int | None = None) -> Iterator[Transition]:
    """All steps and imported transitions that end past position `after`, in order, in flat memory."""
    return (each for each in timeline(reader, after, upto) if isinstance(each, Transition))


def timeline(reader: Reader, after: int = 0, upto: int | None = None) -> Iterator[Transition | Event]:
    """The same with the events between them. An event that came during a step comes before that step."""
    # To know whether the first step follows, the walk begins at the decision before it, and keeps that to itself.
    begin = after
    for _ in range(2):
        if earlier := reader.last_decision(upto=begin):
            begin = earlier[0] - 1
    return (each for position, each in _Walk(reader, begin, upto) if position > after)


class _Exclusions:
    """Looks up the few that bear on the stretch ahead, so that a step costs the same however many there are."""

    STEPS_AHEAD, SECONDS_AHEAD = 1000, 3600.0

    def __init__(self, events: list[tuple[int, Event]]) -> None:
        self._all = [(position, Span.of(event)) for position, event in events]
        self._near: list[tuple[int, Span]] = []
        self._since = self._until = 0.0
        self._steps: Container[int | None] = ()

    def hold(self, position: int, time: float, step: int | None, duration: float) -> bool:
        """An exclusion bears only on the records before it."""
        if not self._all:
            return False
        if not (self._since <= time and time + duration <= self._until and step in self._steps):
            ahead = duration + self.SECONDS_AHEAD
            self._since, self._until = time, time + ahead
            self._steps = (None,) if step is None else range(step, step + self.STEPS_AHEAD)
            self._near = [each for each in self._all if each[1].holds(time, step, ahead, self.STEPS_AHEAD)]
        return any(position < made and span.holds(time, step, duration) for made, span in self._near)


class _Walk:
    def __init__(self, reader: Reader, after: int, upto: int | None) -> None:
        self._records = reader.records(after, upto)
        start, imported = reader.last_start(upto=after), reader.last_event(Kind.IMPORT, upto=after)
        self._live_file = start.plant_file if start else ""
        self._import_file = imported.details["plant_file"] if imported else ""
        self._exclusions = _Exclusions(reader.events(Kind.EXCLUDE, upto=upto))
        self._unbroken = False

    def __iter__(self) -> Iterator[tuple[int, Transition | Event]]:
        pending: DecisionRecord | None = None
        decided = 0
        for position, record in self._records:
            if isinstance(record, OutcomeRecord):
                if pending and pending.step == record.step:
                    yield position, self._step(position, pending, record)
                    pending = None
            elif isinstance(record, Event):
                if record.kind == Kind.IMPORT:
                    self._import_file = record.details["plant_file"]
                elif record.kind == Kind.WITHDRAWN and pending and pending.step == record.details.get("step"):
                    pending = None
                elif record.kind == Kind.GAP and record.details.get("lost"):
                    self._unbroken = False
                yield position, record
            else:
                if pending:
                    yield decided, self._unfinished(pending)
                pending, decided = (record if isinstance(record, DecisionRecord) else None), position
                if isinstance(record, StartRecord):
                    self._live_file, self._unbroken = record.plant_file, False
                elif isinstance(record, ImportedRecord):
                    yield from ((position, each) for each in self._imported(position, record))
        if pending:
            yield decided, self._unfinished(pending)

    def _unfinished(self, decision: DecisionRecord) -> Transition:
        self._unbroken = False
        return Transition(self._live_file, decision.time, 0.0, decision.state, None, None, None, False, False, decision)

    def _step(self, position: int, decision: DecisionRecord, outcome: OutcomeRecord) -> Transition:
        time = decision.time
        duration = outcome.time - time if outcome.time > time else 0.0
        learnable = outcome.learnable and not self._exclusions.hold(position, time, decision.step, duration)
        follows, self._unbroken = learnable and decision.follows and self._unbroken, learnable
        return Transition(
            self._live_file,
            time,
            duration,
            decision.state,
            outcome.next_state,
            outcome.reward,
            outcome.fatal,
            learnable,
            follows,
            decision,
            outcome,
        )

    def _imported(self, position: int, record: ImportedRecord) -> Iterator[Transition]:
        self._unbroken &= record.follows
        states, period = record.states, record.period
        for index, (reached, reward, fatal) in enumerate(zip(states[1:], record.rewards, record.fatal, strict=True)):
            time = record.time + index * period
            learnable = not self._exclusions.hold(position, time, None, period)
            follows, self._unbroken = learnable and self._unbroken, learnable
            yield Transition(self._import_file, time, period, states[index], reached, reward, fatal, learnable, follows)
