"""Keeps a span of the journal out of learning. The records stay, and so does the fact that they were excluded."""

from pathlib import Path

from gateway.errors import UserError
from gateway.history.offline import event_by_user, printable, sole_writer
from gateway.journal import Kind, Reader
from gateway.journal.transitions import Span, transitions


def exclude(data: Path, span: Span, note: str, *, dry_run: bool = False) -> int:
    """Returns how many transitions that were learned from no longer are."""
    if span == Span():
        raise UserError("Say which span to exclude: give --since, --until, --first-step or --last-step.")
    if not note.strip():
        raise UserError("Say in --note why the span is excluded. The audit shows it.")
    Reader(data).close()
    if dry_run:
        return _count(data, span)
    with sole_writer(data) as writer:
        if not (count := _count(data, span)):
            raise UserError("Nothing that is learned from lies in that span. Times without a zone are UTC.")
        writer.write(event_by_user(Kind.EXCLUDE, **span._asdict(), note=printable(note), transitions=count))
    return count


def _count(data: Path, span: Span) -> int:
    with Reader(data) as reader:
        return sum(each.learnable and span.holds(each.time, each.step, each.duration) for each in transitions(reader))
