"""The report as a short text."""

from collections.abc import Iterator

from gateway.audit import wording
from gateway.audit.report import Report

_SHOWN = 10


def render(report: Report) -> str:
    # A note in the journal must not be able to move the cursor, or to forge a line of this report.
    return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    yield f"Audit of {report.plant or 'a journal with no plant'}"
    yield wording.headline(report)
    for finding in report.findings[:_SHOWN]:
        place = f"step {finding.step} (record {finding.position}): " if finding.step is not None else ""
        yield f"  {place}{finding.message}"
    if (more := sum(report.finding_counts.values()) - _SHOWN) > 0:
        yield f"  and {more:,} more: see --json or --html"
    yield ""
    yield from (f"{label:<19}{text}" for label, text in wording.summary(report))
    if report.events:
        yield ""
        yield "Latest events"
        for event in report.events[-_SHOWN:]:
            who = f" by {event['who']}" if event.get("who") else ""
            yield f"  {wording.moment(event['time'])}  {event['kind']}{who}  {wording.details(event)[:200]}".rstrip()
