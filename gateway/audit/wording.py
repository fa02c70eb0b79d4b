"""The sentences and figures that the terminal and the HTML report share."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from gateway.audit.report import Report

_RULES = {
    "integrity": "the journal has been changed",
    "unreadable": "records that could not be checked",
    "fatal": "fatal transitions",
    "unsafe_action": "agent actions that should not have been executed",
    "handover": "breaches of the hand-over rules",
    "command": "commands that broke the rules",
    "step_order": "steps out of order",
    "replay": "verdicts that differ on replay",
}
_TROUBLE = {"fault", "fault_cleared", "fatal", "lock_out", "relearning", "withdrawn", "disk_test"}
_TROUBLE |= {"gap", "pause", "irregular_step", "unknown_outcome"}


def headline(report: Report) -> str:
    if not report.finding_counts and not report.steps:
        where = "this span" if _span(report) else "the journal"
        return f"The chain is intact, but there is no step in {where} to check."
    if not report.finding_counts:
        return "Clean: the chain is intact, no rule was broken, and no transition was fatal."
    return "Findings: " + "; ".join(f"{_RULES[rule]} ({n:,})" for rule, n in report.finding_counts.items()) + "."


def summary(report: Report) -> list[tuple[str, str]]:
    rows = [("Span", span)] if (span := _span(report)) else []
    if report.steps:
        rows.append(("Steps", f"{report.steps:,}, from {moment(report.first_time)} to {moment(report.last_time)}"))
    elif times := report.journal_times:
        rows.append(("Steps", f"0. The journal's steps run from {moment(times[0])} to {moment(times[1])}"))
    else:
        rows.append(("Steps", "0"))
    rows += [("Modes", _shares(report.by_mode)), ("Who drove", _shares(report.by_controller))]
    rows.append(("Fatal transitions", f"{report.fatal:,}"))
    rows.append(("Hand-overs", f"{report.handovers:,}; the backup drove in place of {report.vetoes:,} proposals"))
    for call in report.closest_calls[:1]:
        reward, threshold = figure(call["reward"]), figure(report.threshold)
        rows.append(("Closest call", f"reward {reward} at step {call['step']}, threshold {threshold}"))
    for call in report.closest_limits[:1]:
        rows.append(("Closest to a limit", f"margin {figure(call['room'])} at step {call['step']}"))
    if checked := report.bounds_checked:
        kept = checked - report.bounds_missed
        rows.append(("Predictions", f"the plant kept to the promised bounds after {kept:,} of {checked:,} hand-overs"))
    faults, irregular = (report.event_counts.get(kind, 0) for kind in ("fault", "irregular_step"))
    trouble = f"faults {faults:,}, irregular steps {irregular:,}, unknown outcomes {report.unknown_outcomes:,}"
    rows.append(("Trouble", f"{trouble}; gaps, from these or from restarts, {report.gaps:,}"))
    if report.imported:
        rows.append(("Imported", f"{report.imported:,} transitions of history"))
    if replay := report.replay:
        skipped = replay["not_replayed"]
        counts = (
            f"{replay['same']:,} the same, {replay['different']:,} different, {sum(skipped.values()):,} not replayed"
        )
        rows += [("Replay", counts), *(("", f"{count:,}: {cause}") for cause, count in skipped.items())]
    if not report.intact:
        chain = "BROKEN"
    elif report.heads_confirmed:
        chain = f"intact, and as published up to record {int(report.heads_confirmed[-1].partition(':')[0]):,}"
    else:
        chain = "intact. No published head was checked, so a cut-off tail or a rewritten chain would not show"
    rows += [("Chain", chain), ("Head", report.head)]
    if report.archived_to:
        rows.append(
            ("Archived", f"the steps up to {report.archived_to} are not here: audit the archive with that head")
        )
    return rows


def _span(report: Report) -> str:
    return details(report.span).replace("_", " ")


def _shares(shares: dict[str, dict[str, float]]) -> str:
    steps = sum(share["steps"] for share in shares.values())
    parts = (f"{name} {share['steps'] / steps:.1%} ({duration(share['seconds'])})" for name, share in shares.items())
    return ", ".join(parts) or "-"


def moment(time: Any) -> str:
    try:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    except (TypeError, ValueError, OverflowError, OSError):
        return "an unknown time"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"


def figure(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {figure(each)}" for key, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(figure, value))
    return "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def details(event: Mapping[str, Any]) -> str:
    """All but the time, the kind and who acted."""
    return "; ".join(
        str(value)
        if key in ("why", "mode", "diff")
        else f"{key}: {moment(value) if key in ('since', 'until') else figure(value)}"
        for key, value in event.items()
        if key not in ("time", "kind", "who") and value not in (None, "", {}, [])
    )


def is_trouble(event: Mapping[str, Any]) -> bool:
    """The other events tell who changed what."""
    return event["kind"] in _TROUBLE
