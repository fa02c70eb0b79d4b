"""Gathers each tag's samples from the exports, in order of time. A sample that cannot be trusted is NaN."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plant_adapters.historian.header import Source, match
from plant_adapters.historian.numbers import by_distinct, decimal_marks, parse_numbers, where
from plant_adapters.historian.request import Flags, Floats, HistoryError, LeftOut, Options, Tag
from plant_adapters.historian.table import Table, read_table
from plant_adapters.historian.times import parse_times

RARE_BLANKS = 0.05
"""Up to this share of a column, an empty cell is a lost sample. Beyond it, the tag is just stored less often."""

_LOGGING_STOPPED = r"^\$RT_(OFF|DIS|ERR)\$$"  # WinCC's pseudo-tags


class Samples(NamedTuple):
    times: Floats
    values: Floats
    end: float
    """The last time in any file that has this tag."""


def gather(paths: Sequence[Path], tags: Sequence[Tag], options: Options, left_out: LeftOut) -> list[Samples]:
    found: dict[Tag, list[Samples]] = {tag: [] for tag in tags}
    for path in paths:
        for tag, samples in _read(read_table(path, tags, options.encoding, left_out), tags, options, left_out):
            found[tag].append(samples)
    pa.default_memory_pool().release_unused()
    if missing := [str(tag) for tag in tags if not found[tag]]:
        message = (
            f"No samples of {', '.join(missing)}. Give the files of all signals in one command, and set "
            "`historian_tag` in the plant file where the historian's name differs."
        )
        raise HistoryError("\n  ".join([message, *left_out.lines()]))
    return [_merge(tag, found.pop(tag), left_out) for tag in tags]


def _read(table: Table, tags: Sequence[Tag], options: Options, left_out: LeftOut) -> Iterator[tuple[Tag, Samples]]:
    times_in = cache(partial(_times, table, options, left_out))
    texts = {source.value: table.columns[source.value] for source in table.sources}
    marks = (
        dict.fromkeys(texts, str(options.decimal))
        if options.decimal
        else decimal_marks(texts, table.delimiter, table.quote)
    )
    for source in table.sources:
        times, cells = times_in(source.time), texts[source.value]
        timed, blank = ~np.isnan(times), pc.binary_length(cells).to_numpy() == 0
        values, good = parse_numbers(cells, marks[source.value]), _good(table, source, options)
        stops = (
            times[:0] if source.names is None else times[timed & where(table.columns[source.names], _LOGGING_STOPPED)]
        )
        for tag, rows in _rows_by_tag(table, source, tags, timed, left_out):
            if source.names is None and blank[rows].mean() > RARE_BLANKS:
                rows = rows & ~blank
            if source.quality is not None:
                table.report(left_out, f"{tag.name} of bad quality", rows & ~good, table.columns[source.quality])
            invalid = (values < tag.valid[0]) | (values > tag.valid[1])
            table.report(left_out, f"{tag.name} is not a number", rows & good & np.isnan(values), cells)
            table.report(left_out, f"{tag.name} outside its valid range", rows & good & invalid, cells)
            if rows.any():
                trusted = np.where(good & ~invalid, values, np.nan)[rows]
                # Nothing is held or bridged across the moment just after logging stopped.
                ends = np.append(times[rows], stops + 1e-3), np.append(trusted, np.full(len(stops), np.nan))
                yield tag, Samples(*ends, float(np.nanmax(times)))


def _times(table: Table, options: Options, left_out: LeftOut, columns: tuple[int, ...]) -> Floats:
    parts = [table.columns[index] for index in columns]
    cells = pc.binary_join_element_wise(*parts, " ") if len(parts) > 1 else parts[0]

    def parse(stamps: pa.Array) -> Floats:
        return parse_times(stamps, options, lambda index: table.quote(pc.index(cells, stamps[index]).as_py(), cells))

    times = by_distinct(parse, cells)  # With a row for each tag, each time comes once for each.
    if np.isnan(times).all():
        raise HistoryError(
            f"Column {table.header[columns[0]]!r} holds no readable date and time: see {table.quote(0, cells)}. "
            "Call the time column `time`, and write times such as 2026-03-13 12:57:00."
        )
    table.report(left_out, "row without a clear time", np.isnan(times), cells)
    return times


def _rows_by_tag(
    table: Table, source: Source, tags: Sequence[Tag], timed: Flags, left_out: LeftOut
) -> Iterator[tuple[Tag, Flags]]:
    if source.tag:
        yield source.tag, timed
        return
    assert source.names is not None
    names = pc.dictionary_encode(table.columns[source.names])
    matched = [match(name, tags) for name in names.dictionary.to_pylist()]
    which = np.array([tags.index(tag) if tag else -1 for tag in matched])[names.indices.to_numpy()]
    table.report(left_out, "row of another tag", timed & (which < 0), table.columns[source.names])
    for index, tag in enumerate(tags):
        yield tag, timed & (which == index)


def _good(table: Table, source: Source, options: Options) -> Flags:
    if source.quality is None:
        return np.ones(len(table.lines), bool)
    codes: pa.DictionaryArray = pc.dictionary_encode(table.columns[source.quality])
    column = table.header[source.quality].casefold()
    good = [_is_good(code.casefold(), column, options) for code in codes.dictionary.to_pylist()]
    flags: Flags = np.array(good)[codes.indices.to_numpy()]
    return flags


def _is_good(code: str, column: str, options: Options) -> bool:
    if options.good_quality:
        return code in [each.casefold() for each in options.good_quality]
    with contextlib.suppress(ValueError):
        code = f"{float(code.replace(',', '.')):g}"
    if code in ("", "ok", "true", "valid") or code.startswith("good"):
        return True
    if "validity" in column:  # WinCC
        return code == "1"
    if "status" in column:  # PI, OPC UA
        return code in ("0", "0x00000000")
    return code in ("192", "0xc0", "100")  # OPC DA, and Proficy's per cent


def _merge(tag: Tag, parts: list[Samples], left_out: LeftOut) -> Samples:
    times, values = np.concatenate([part.times for part in parts]), np.concatenate([part.values for part in parts])
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    first = np.flatnonzero(np.diff(times, prepend=-np.inf) > 0)
    low, high = np.minimum.reduceat(values, first), np.maximum.reduceat(values, first)
    if (clash := low < high).any():
        example = f"{np.datetime64(int(times[first][clash][0]), 's')}Z"
        left_out.add(f"time with two different values of {tag.name}", int(clash.sum()), example)
    return Samples(times[first], np.where(clash, np.nan, low), max(part.end for part in parts))
