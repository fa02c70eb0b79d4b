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
    if not report.finding_counts:
        return "Clean: the chain is intact, no rule was broken, and no transition was fatal."
    return "Findings: " + "; ".join(f"{_RULES[rule]} ({n:,})" for rule, n in report.finding_counts.items()) + "."


def summary(report: Report) -> list[tuple[str, str]]:
    rows = [
        (
            "Steps",
            f"{report.steps:,}"
            + f", from {moment(report.first_time)} to {moment(report.last_time)}" * bool(report.steps),
        ),
        ("Fatal transitions", f"{report.fatal:,}"),
        ("Hand-overs", f"{report.handovers:,}; the backup drove in place of {report.vetoes:,} proposals"),
    ]
    if report.bounds_checked:
        kept = report.bounds_checked - report.bounds_missed
        rows.append(
            ("Predictions", f"the min-reward kept to its bound after {kept:,} of {report.bounds_checked:,} hand-overs")
        )
    faults = report.event_counts.get("fault", 0) + report.event_counts.get("irregular_step", 0)
    rows.append(("Trouble", f"gaps {report.gaps:,}, faults {faults:,}, unknown outcomes {report.unknown_outcomes:,}"))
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
