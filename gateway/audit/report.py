"""One pass over the journal, and the report that it gives."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gateway.audit.conformance import Conformance
from gateway.audit.findings import Finding, Findings
from gateway.audit.hindsight import Handover, Hindsight
from gateway.audit.tally import Bucket, Tally
from gateway.errors import UserError
from gateway.journal import (
    DecisionRecord,
    Event,
    Head,
    ImportedRecord,
    Kind,
    OutcomeRecord,
    Reader,
    Record,
    StartRecord,
)
from gateway.journal.chain import Chain
from gateway.journal.meaning import outline, plant_of
from gateway.journal.transitions import Span
from gateway.plantfile import PlantFile
from gateway.shield.spec import ShieldSpec

REPORT_VERSION = 1

_NONSENSE = (TypeError, ValueError, LookupError, AttributeError, UserError)
"""What a forged record can raise, whose hash is right but whose fields hold anything."""


@dataclass
class Report:
    """Its fields are the keys of `gateway audit --json`. docs/audit.md explains them."""

    version: int
    plant: str | None
    intact: bool
    steps: int
    fatal: int
    handovers: int
    vetoes: int
    findings: list[Finding]
    finding_counts: dict[str, int]
    head: str
    heads_confirmed: list[str]
    archived_to: str | None
    span: dict[str, float | None]
    first_time: float | None
    last_time: float | None
    threshold: float | None
    imported: int
    unknown_outcomes: int
    gaps: int
    by_controller: dict[str, dict[str, float]]
    by_mode: dict[str, dict[str, float]]
    by_reason: dict[str, dict[str, float]]
    replay: dict[str, Any] | None
    bounds_checked: int
    bounds_missed: int
    closest_calls: list[dict[str, Any]]
    closest_margins: list[dict[str, Any]]
    fatal_transitions: list[dict[str, Any]]
    event_counts: dict[str, int]
    events: list[dict[str, Any]]
    trend: list[Bucket]
    handover_list: list[Handover]


def audit(
    reader: Reader,
    span: Span,
    heads: Collection[Head] = (),
    *,
    replay: bool = False,
    backup_folder: Path | None = None,
) -> Report:
    """The whole chain is verified. All else is reported for `span` only."""
    findings = Findings()
    chain = Chain(reader, partial(findings.add, "integrity"), heads)
    walk = _Walk(span, findings)
    for position, record in chain.records():
        try:
            walk.take(position, record)
        except _NONSENSE as error:
            findings.add("unreadable", f"record {position} makes no sense, so it was not checked: {error}", position)
    try:
        walk.close_step(None)
        closest_calls, closest_margins = walk.hindsight.closest_calls(), walk.hindsight.closest_margins()
    except _NONSENSE as error:
        findings.add("unreadable", f"a step makes no sense, so the closest calls are left out: {error}")
        closest_calls, closest_margins = [], []

    replayed = None
    if replay:
        from gateway.audit import replay as replaying

        try:
            result = replaying.replay(reader, span, findings, backup_folder)
            replayed = {"same": result.same, "different": result.different, "not_replayed": dict(result.not_replayed)}
        except (UserError, TypeError) as error:
            replayed = {"same": 0, "different": 0, "not_replayed": {str(error): walk.tally.steps}}

    tally, hindsight = walk.tally, walk.hindsight
    slacks = [slack for each in hindsight.handovers if (slack := each.slack) is not None]
    return Report(
        version=REPORT_VERSION,
        plant=walk.plant.name if walk.plant else None,
        intact=not findings.counts["integrity"],
        steps=tally.steps,
        fatal=findings.counts["fatal"],
        handovers=len(hindsight.handovers),
        vetoes=tally.vetoes,
        findings=sorted(findings.listed, key=lambda each: (each.rule != "integrity", each.position or 0)),
        finding_counts=dict(findings.counts),
        head=str(reader.head),
        heads_confirmed=[str(head) for head in chain.confirmed],
        archived_to=str(chain.archived) if chain.archived.position else None,
        span=span._asdict(),
        first_time=tally.first.time if tally.first else None,
        last_time=tally.last.time if tally.last else None,
        threshold=walk.threshold,
        imported=walk.imported,
        unknown_outcomes=tally.unknown_outcomes,
        gaps=tally.breaks,
        by_controller=tally.shares("controller"),
        by_mode=tally.shares("mode"),
        by_reason=tally.shares("reason"),
        replay=replayed,
        bounds_checked=len(slacks),
        bounds_missed=sum(slack < -1e-9 for slack in slacks),
        closest_calls=closest_calls,
        closest_margins=closest_margins,
        fatal_transitions=hindsight.fatal_transitions,
        event_counts=dict(tally.event_counts),
        events=tally.events,
        trend=tally.trend,
        handover_list=hindsight.handovers,
    )


class _Walk:
    def __init__(self, span: Span, findings: Findings) -> None:
        self.tally, self.hindsight = Tally(), Hindsight()
        self.plant: PlantFile | None = None
        self.threshold: float | None = None
        self.imported = 0
        self._span, self._whole, self._findings = span, span == Span(), findings
        self._rules = Conformance()
        self._spec: ShieldSpec | None = None
        self._period: float | None = None
        self._pending: DecisionRecord | None = None
        self._position = 0
        self._step: int | None = None

    def take(self, position: int, record: Record) -> None:
        skipped, self._position = position != self._position + 1, position
        if skipped and self._spec:
            self._rules.lose_track()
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

    def close_step(self, outcome: OutcomeRecord | None) -> None:
        decision, self._pending = self._pending, None
        if decision and self._spec and (outcome or decision.sent):
            self.tally.step(decision, outcome, self._period)
            self.hindsight.step(decision, outcome, self._spec)

    def _start(self, start: StartRecord) -> None:
        self.close_step(None)
        self._spec = None
        self.plant, self._spec = plant_of(start.plant_file), outline(start.plant_file)
        self._period = self.plant.plant.seconds
        self._rules.start(self._spec)
        if self._span.until is None or start.time <= self._span.until:
            self.threshold = self._spec.threshold
        if self._span.holds(start.time, self._step or 0):
            self.tally.event(Event(start.time, "start", {"software": start.software, "backup": start.backup_hash[:12]}))

    def _decision(self, position: int, decision: DecisionRecord) -> None:
        if self._pending:
            self.close_step(None)
        if self._spec is None:
            raise ValueError("no start with a readable plant file comes before it")
        self._step = decision.step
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
            self.close_step(outcome)

    def _event(self, position: int, event: Event) -> None:
        self._rules.event(event)
        if event.kind == Kind.WITHDRAWN and self._pending and self._pending.step == event.details.get("step"):
            self._pending = None
        elif event.kind == Kind.GAP and event.details.get("lost") and self._spec:
            self._rules.lose_track()
        elif event.kind == Kind.IMPORT and self.plant is None:
            self.plant = plant_of(event.details["plant_file"])
        if self._span.holds(event.time, self._step or 0):
            self.tally.event(event)
            if event.kind == Kind.FATAL:
                self._findings.add("fatal", f"a fatal reading: {event.details.get('why')}", position, self._step)

    def _import(self, block: ImportedRecord) -> None:
        times = (block.time + index * block.period for index in range(len(block.fatal)))
        self.imported += len(block.fatal) if self._whole else sum(map(self._span.holds, times))
