"""The audit's one pass over the journal, which hands each record to the checks and the counts."""

from collections.abc import Iterable

from gateway.audit.close_calls import CloseCalls
from gateway.audit.conformance import Conformance
from gateway.audit.findings import Findings
from gateway.audit.handovers import Handovers
from gateway.audit.tally import Tally
from gateway.errors import UserError
from gateway.journal import DecisionRecord, Event, ImportedRecord, Kind, OutcomeRecord, Record, StartRecord
from gateway.journal.meaning import outline, plant_of
from gateway.journal.transitions import Span
from gateway.plantfile import PlantFile
from gateway.shield.spec import ShieldSpec

NONSENSE = (TypeError, ValueError, LookupError, AttributeError, UserError)
"""What a forged record can raise, whose hash is right but whose fields hold anything."""


class Walk:
    def __init__(self, span: Span, findings: Findings) -> None:
        self.tally, self.handovers, self.close_calls = Tally(), Handovers(), CloseCalls()
        self.plant: PlantFile | None = None
        self.threshold: float | None = None
        self.imported = 0
        self.first: DecisionRecord | None = None
        self.last: DecisionRecord | None = None
        """The journal's first and last steps, whatever the span."""
        self._span, self._whole, self._findings = span, span == Span(), findings
        self._rules = Conformance()
        self._spec: ShieldSpec | None = None
        self._period: float | None = None
        self._pending: DecisionRecord | None = None

    def take(self, records: Iterable[tuple[int, Record]]) -> None:
        expected = 1
        for position, record in records:
            if position != expected and self._spec:
                self._rules.lose_track()
            expected = position + 1
            try:
                if isinstance(record, DecisionRecord):
                    self._decision(position, record)
                elif isinstance(record, OutcomeRecord):
                    self._outcome(position, record)
                elif isinstance(record, Event):
                    self._event(position, record)
                elif isinstance(record, StartRecord):
                    self._start(record)
                else:
                    self._import(record)
            except NONSENSE as error:
                message = f"record {position} makes no sense, so it was not checked: {error}"
                self._findings.add("unreadable", message, position)

    def finish(self) -> None:
        self._close_step(None)
        self.handovers.close()

    def _close_step(self, outcome: OutcomeRecord | None) -> None:
        decision, self._pending = self._pending, None
        if decision and self._spec and (outcome or decision.sent):
            self.tally.step(decision, outcome, self._period)
            self.handovers.step(decision, outcome)
            self.close_calls.step(decision, outcome, self._spec)

    def _start(self, start: StartRecord) -> None:
        self._close_step(None)
        self._spec = None
        self.plant, self._spec = plant_of(start.plant_file), outline(start.plant_file)
        self._period = self.plant.plant.seconds
        self._rules.start(self._spec)
        if self._span.until is None or start.time <= self._span.until:
            self.threshold = self._spec.threshold
        if self._holds(start.time):
            self.tally.event(Event(start.time, "start", {"software": start.software, "backup": start.backup_hash[:12]}))

    def _decision(self, position: int, decision: DecisionRecord) -> None:
        if self._pending:
            self._close_step(None)
        if self._spec is None:
            raise ValueError("no start with a readable plant file comes before it")
        self.first, self.last = self.first or decision, decision
        inside = self._whole or self._span.holds(decision.time, decision.step)
        for rule, message in self._rules.decision(decision):
            if inside:
                self._findings.add(rule, message, position, decision.step)
        if inside:
            self._pending = decision

    def _outcome(self, position: int, outcome: OutcomeRecord) -> None:
        if self._spec is None:
            return
        breach = self._rules.outcome(outcome)
        paired = self._pending is not None and self._pending.step == outcome.step
        if breach and (paired or self._span.holds(outcome.time, outcome.step)):
            self._findings.add(*breach, position, outcome.step)
        if paired:
            self._close_step(outcome)

    def _event(self, position: int, event: Event) -> None:
        self._rules.event(event)
        if event.kind == Kind.WITHDRAWN and self._pending and self._pending.step == event.details.get("step"):
            self._pending = None
        elif event.kind == Kind.GAP and event.details.get("lost") and self._spec:
            self._rules.lose_track()
        elif event.kind == Kind.IMPORT and self.plant is None:
            self.plant = plant_of(event.details["plant_file"])
        if self._holds(event.time):
            self.tally.event(event)
            if event.kind == Kind.FATAL:
                step = self.last.step if self.last else None
                self._findings.add("fatal", f"a fatal reading: {event.details.get('why')}", position, step)

    def _holds(self, time: float) -> bool:
        """An event goes with the step before it."""
        return self._span.holds(time, self.last.step if self.last else 0)

    def _import(self, block: ImportedRecord) -> None:
        times = (block.time + index * block.period for index in range(len(block.fatal)))
        self.imported += len(block.fatal) if self._whole else sum(map(self._span.holds, times))
