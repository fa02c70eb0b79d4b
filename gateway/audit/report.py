"""Audits a journal, and gives the report."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gateway.audit.findings import Finding, Findings
from gateway.audit.handovers import Handover, Measure
from gateway.audit.tally import Bucket
from gateway.audit.walk import NONSENSE, Walk
from gateway.errors import UserError
from gateway.journal import Head, Reader
from gateway.journal.chain import Chain
from gateway.journal.transitions import Span

REPORT_VERSION = 1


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
    journal_times: tuple[float, float] | None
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
    closest_limits: list[dict[str, Any]]
    closest_margins: list[dict[str, Any]]
    fatal_transitions: list[dict[str, Any]]
    event_counts: dict[str, int]
    events: list[dict[str, Any]]
    trend: list[Bucket]
    handover_list: list[Handover]
    tightest_handovers: dict[Measure, list[Handover]]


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
    walk = Walk(span, findings)
    walk.take(chain.records())
    tally, handovers, calls = walk.tally, walk.handovers, walk.close_calls
    try:
        walk.finish()
        rewards, margins, predicted = (
            calls.rewards.closest(),
            calls.margins.closest(),
            calls.predicted_margins.closest(),
        )
    except NONSENSE as error:
        findings.add("unreadable", f"a step makes no sense, so the closest calls are left out: {error}")
        rewards, margins, predicted = [], [], []
    replayed = _replay(reader, span, findings, backup_folder, tally.steps) if replay else None
    return Report(
        version=REPORT_VERSION,
        plant=walk.plant.name if walk.plant else None,
        intact=not findings.counts["integrity"],
        steps=tally.steps,
        fatal=findings.counts["fatal"],
        handovers=handovers.count,
        vetoes=tally.vetoes,
        findings=sorted(findings.listed, key=lambda each: (each.rule != "integrity", each.position or 0)),
        finding_counts=dict(findings.counts),
        head=str(reader.head),
        heads_confirmed=[str(head) for head in chain.confirmed],
        archived_to=str(chain.archived) if chain.archived.position else None,
        span=span._asdict(),
        first_time=tally.first.time if tally.first else None,
        last_time=tally.last.time if tally.last else None,
        journal_times=(walk.first.time, walk.last.time) if walk.first and walk.last else None,
        threshold=walk.threshold,
        imported=walk.imported,
        unknown_outcomes=tally.unknown_outcomes,
        gaps=tally.gaps,
        by_controller=tally.shares("controller"),
        by_mode=tally.shares("mode"),
        by_reason=tally.shares("reason"),
        replay=replayed,
        bounds_checked=handovers.checked,
        bounds_missed=handovers.missed,
        closest_calls=rewards,
        closest_limits=margins,
        closest_margins=predicted,
        fatal_transitions=calls.fatal_transitions,
        event_counts=dict(tally.event_counts),
        events=tally.events,
        trend=tally.trend,
        handover_list=list(handovers.latest),
        tightest_handovers=handovers.tightest(),
    )


def _replay(reader: Reader, span: Span, findings: Findings, backup_folder: Path | None, steps: int) -> dict[str, Any]:
    from gateway.audit.replay import replay  # It loads the compiled shield, which takes a second.

    try:
        result = replay(reader, span, findings, backup_folder)
    except (UserError, TypeError) as error:
        return {"same": 0, "different": 0, "not_replayed": {str(error): steps}}
    return {"same": result.same, "different": result.different, "not_replayed": dict(result.not_replayed)}
