"""The journal's transitions as a table, a row for each."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from gateway.errors import UserError
from gateway.journal.formats import WRITERS, Row
from gateway.journal.meaning import action_between, action_label, outline, plant_files
from gateway.journal.output import whole_file
from gateway.journal.reader import Reader
from gateway.journal.transitions import Transition, transitions


def export(reader: Reader, out: Path) -> int:
    """Returns the number of rows."""
    if (write := WRITERS.get(out.suffix.lower())) is None:
        raise UserError(f"Cannot tell the format of {out}. End its name in .csv, .jsonl or .parquet.")
    names = list(dict.fromkeys(name for text in plant_files(reader)[::-1] for name in outline(text).names))
    count = itertools.count()
    with whole_file(out, reader.path) as file:
        write(file, names, (row for row, _ in zip(_rows(reader, names), count, strict=False)))
    return next(count)


def _rows(reader: Reader, names: list[str]) -> Iterator[Row]:
    unknown = [None] * len(names)
    for text, run in itertools.groupby(filter(_happened, transitions(reader)), lambda each: each.plant_file):
        spec = outline(text)
        placed = _placing(spec.names, names)
        for each in run:
            decision, reached = each.decision, each.next_state
            executed = decision.executed if decision and decision.controller != "plant" else None
            if executed is None and reached is not None:
                executed = action_between(spec, each.state, reached)
            yield Row(
                decision.step if decision else None,
                datetime.fromtimestamp(each.time, UTC),
                placed(each.state),
                action_label(spec, decision.proposal) if decision else None,
                action_label(spec, executed),
                decision.controller if decision else "plant",
                decision.reason if decision else "imported",
                each.reward,
                each.fatal,
                unknown if reached is None else placed(reached),
            )


def _happened(each: Transition) -> bool:
    """Nothing is known of a step that sent no command and has no outcome."""
    return each.decision is None or each.decision.sent or each.next_state is not None


def _placing(own: Sequence[str], names: list[str]) -> Callable[[Sequence[float]], Sequence[float | None]]:
    """Puts a state in the table's columns, which are those of all the journal's plant files."""
    if list(own) == names:
        return lambda state: state
    places = [own.index(name) if name in own else None for name in names]
    return lambda state: [None if place is None else state[place] for place in places]
