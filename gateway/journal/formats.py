"""Writes an export's rows as CSV, JSON Lines or Parquet, in flat memory."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import BinaryIO, NamedTuple

import orjson

Label = str | dict[str, float] | None
"""An action's name, or each actuator's change."""

_ROW_GROUP = 10_000
_JSON_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z


class Row(NamedTuple):
    step: int | None
    time: datetime
    state: Sequence[float | None]
    proposed: Label
    executed: Label
    controller: str
    reason: str
    reward: float | None
    fatal: bool | None
    next_state: Sequence[float | None]


def _columns(names: list[str]) -> list[str]:
    return ["step", "time", *names, *Row._fields[3:-1], *(f"next_{name}" for name in names)]


def _text(label: Label) -> str | None:
    return orjson.dumps(label).decode() if isinstance(label, dict) else label


def _write_jsonl(file: BinaryIO, names: list[str], rows: Iterator[Row]) -> None:
    columns = _columns(names)
    for row in rows:
        cells = (row.step, row.time, *row.state, *row[3:-1], *row.next_state)
        file.write(orjson.dumps(dict(zip(columns, cells, strict=True)), option=_JSON_LINE))


def _write_csv(file: BinaryIO, names: list[str], rows: Iterator[Row]) -> None:
    file.write(_quoted(*_columns(names)) + b"\n")
    for step, time, state, proposed, executed, controller, reason, reward, fatal, next_state in rows:
        cells = (
            b"" if step is None else b"%d" % step,
            time.isoformat(timespec="microseconds").replace("+00:00", "Z").encode(),
            _numbers(state),
            _quoted(_text(proposed), _text(executed), _inert(controller), _inert(reason)),
            _numbers([reward]),
            _quoted(fatal),
            _numbers(next_state),
        )
        file.write(b",".join(cells) + b"\n")


def _numbers(values: Sequence[float | None]) -> bytes:
    """The csv module takes several times as long over a number, and numbers need no quotes."""
    return orjson.dumps(values)[1:-1].replace(b"null", b"")


@lru_cache(maxsize=1024)
def _quoted(*cells: object) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow((*cells, None))  # An empty cell by itself would be quoted.
    return line.getvalue().removesuffix(",\r\n").encode()


def _inert(word: str) -> str:
    """Actions are names or JSON, but other words come from the journal unchecked: no spreadsheet may run them."""
    return word if word[:1].isalpha() else "'" + word


def _write_parquet(file: BinaryIO, names: list[str], rows: Iterator[Row]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    signals = [pa.float64()] * len(names)
    types = [pa.int64(), pa.timestamp("us", "UTC"), *signals, *[pa.string()] * 4, pa.float64(), pa.bool_(), *signals]
    schema = pa.schema(zip(_columns(names), types, strict=True))
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(itertools.islice(rows, _ROW_GROUP)):
            steps, times, states, proposed, executed, *plain, next_states = zip(*group, strict=True)
            actions = (list(map(_text, each)) for each in (proposed, executed))
            columns = steps, times, *zip(*states, strict=True), *actions, *plain, *zip(*next_states, strict=True)
            writer.write_table(pa.table(list(columns), schema=schema))


WRITERS = {".csv": _write_csv, ".jsonl": _write_jsonl, ".parquet": _write_parquet}
