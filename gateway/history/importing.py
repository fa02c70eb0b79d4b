"""Adds a historian's exports to the journal, each moment of the plant's life at most once."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gateway.errors import UserError
from gateway.history.offline import event_by_user, printable, sole_writer
from gateway.journal import Event, ImportedRecord, Kind, Reader, Record, Writer
from gateway.journal.meaning import plant_of, scoring
from gateway.journal.transitions import Span, transitions
from gateway.plantfile import PlantFile, data_conflict
from plant_adapters.historian import History, HistoryError, Options, Tag, read_history
from plant_adapters.historian.request import Flags, Floats

BLOCK = 1000
"""Transitions in one record."""
LOOK_BACK = 1000
"""Records that are read at a time, on the way back from the end of the journal."""


class Imported(NamedTuple):
    transitions: int
    fatal: int
    left_out: list[str]
    conflict: str | None
    """Why the plant file of the journal's last run would not use them."""


def import_history(
    plant: PlantFile,
    paths: Sequence[Path],
    data: Path,
    options: Options,
    *,
    period: float | None = None,
    replace_excluded: bool = False,
) -> Imported:
    """Adds all of it or nothing. `period` is for a plant in lockstep, which has none of its own."""
    period = _period(plant, period)
    try:
        history = read_history(paths, _tags(plant), period, options)
    except HistoryError as error:
        raise UserError(str(error)) from error
    _round_setpoints(plant, history.values)
    with sole_writer(data) as writer:
        with Reader(data) as reader:
            _refuse_while_set_aside(reader)
            start = reader.last_start()
            known = history.joined & _covered(reader, plant, history.times[:-1], period, replace_excluded)
        history.left_out.add("transition at a time that the journal holds already", int(known.sum()))
        edges = np.flatnonzero(np.diff(history.joined & ~known, prepend=False, append=False)).reshape(-1, 2)
        count, fatal = int(np.diff(edges).sum()), 0
        if count:
            event = event_by_user(
                Kind.IMPORT,
                plant_file=plant.text,
                files=[printable(path.name) for path in paths],
                transitions=count,
                spans=history.times[edges].tolist(),
                left_out=dict(history.left_out.counts),
            )
            fatal = _write(writer, event, _blocks(plant, history, period, edges.tolist()))
    conflict = data_conflict(plant, plant_of(start.plant_file)) if start else None
    return Imported(count, fatal, history.left_out.lines(), conflict)


def _period(plant: PlantFile, given: float | None) -> float:
    own = plant.plant.seconds
    if own and given not in (None, own):
        raise UserError(f"The plant file's period is {own:g} s, and history at another would teach the wrong dynamics.")
    if not (period := own or given):
        raise UserError("The plant file is in lockstep. Give --period: the seconds of history that make one step.")
    return period


def _tags(plant: PlantFile) -> list[Tag]:
    tags = [
        Tag(name, signal.historian_tag, name in plant.actuators, signal.valid or (-math.inf, math.inf))
        for name, signal in plant.signals.items()
    ]
    return [*tags, Tag("reward")] if plant.safety.reward_node else tags


def _refuse_while_set_aside(reader: Reader) -> None:
    """The shield's last word on it is in the latest outcome that it learned from, however far back that lies."""
    settled = max((position for position, _ in reader.events(Kind.ACCEPT, Kind.DISCARD, Kind.IMPORT)), default=0)
    waiting = False
    for upto in range(reader.head.position, settled, -LOOK_BACK):
        steps = transitions(reader, max(upto - LOOK_BACK, settled), upto)
        if learned := [(each.learnable, each.outcome) for each in steps if each.outcome and each.outcome.learnable]:
            waiting = learned[-1][0] and learned[-1][1].set_aside > 0
            break
    if waiting:
        raise UserError(
            "Data is set aside after a surprise, and the import would share its fate. "
            "Accept or discard it first, with `gateway surprise`."
        )


def _covered(reader: Reader, plant: PlantFile, times: Floats, period: float, replace_excluded: bool) -> Flags:
    """Which transitions, by their start, lie in an earlier import or in a run of the gateway."""
    middles = times + period / 2
    covered = np.zeros(len(times), bool)
    for position, event in reader.events(Kind.IMPORT):
        spans = np.ravel(event.details["spans"])
        near = slice(*np.searchsorted(middles, (spans[0], spans[-1]), side="right"))
        if len(middles[near]) and not data_conflict(plant_of(event.details["plant_file"]), plant):
            inside = np.searchsorted(spans, middles[near]) % 2 == 1
            for _, exclusion in reader.events(Kind.EXCLUDE, after=position) if replace_excluded else ():
                span = Span.of(exclusion)
                inside &= ~np.array([span.holds(time, None, period) for time in times[near].tolist()])
            covered[near] |= inside
    for start, after, upto in reader.runs() if plant.plant.seconds else ():
        last = reader.last_decision(upto)
        if last and last[0] > after and not data_conflict(plant_of(start.plant_file), plant):
            covered[middles.searchsorted(start.time) : middles.searchsorted(last[1].time + period, "right")] = True
    return covered


def _round_setpoints(plant: PlantFile, values: Floats) -> None:
    """A single-precision 0.4 is exported as 0.400000006, which a rule such as `fuel <= 0.4` would misjudge."""
    for column, actuator in enumerate(plant.actuators.values(), start=len(plant.sensors)):
        digits = 7 - math.ceil(math.log10(max(map(abs, actuator.range))))
        values[:, column] = values[:, column].round(digits)


def _blocks(plant: PlantFile, history: History, period: float, runs: list[list[int]]) -> Iterator[ImportedRecord]:
    score, size = scoring(plant), len(plant.names)
    for first, last in runs:
        for begin in range(first, last, BLOCK):
            values = history.values[begin : min(begin + BLOCK, last) + 1]
            states = values[:, :size].tolist()
            measured = values[1:, size].tolist() if plant.safety.reward_node else itertools.repeat(None)
            outcomes = list(map(score, states[1:], measured))
            rewards, fatal = [each.reward for each in outcomes], [each.fatal for each in outcomes]
            yield ImportedRecord(float(history.times[begin]), period, states, rewards, fatal, follows=begin > first)


def _write(writer: Writer, event: Event, blocks: Iterator[ImportedRecord]) -> int:
    """All in one commit. Returns how many of the transitions were fatal."""
    fatal = 0

    def records() -> Iterator[Record]:
        nonlocal fatal
        yield event
        for block in blocks:
            fatal += sum(block.fatal)
            yield block

    writer.write_all(records())
    return fatal
