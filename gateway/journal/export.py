"""The journal's transitions as a table: CSV, JSON Lines or Parquet."""

import csv
import io
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from gateway.errors import UserError
from gateway.journal.meaning import action_between, action_label, outline, plant_files
from gateway.journal.output import whole_file
from gateway.journal.reader import Reader
from gateway.journal.records import StoredAction
from gateway.journal.transitions import transitions

Row = dict[str, Any]
_TEXT = ("proposed", "executed", "controller", "reason")
_ROW_GROUP = 20_000


def export(reader: Reader, out: Path) -> int:
    """Returns the number of rows."""
    write = {".csv": _csv, ".jsonl": _jsonl, ".parquet": _parquet}.get(out.suffix.lower())
    if write is None:
        raise UserError(f"Cannot tell the format of {out}. End its name in .csv, .jsonl or .parquet.")
    names = list(dict.fromkeys(name for text in plant_files(reader)[::-1] for name in outline(text).names))
    columns = ["step", "time", *names, *_TEXT, "reward", "fatal", *(f"next_{name}" for name in names)]
    count = itertools.count()
    with whole_file(out, reader.path) as file:
        write(file, columns, (row for row, _ in zip(_rows(reader, columns), count, strict=False)))
    return next(count)


def _rows(reader: Reader, columns: list[str]) -> Iterator[Row]:
    blank: Row = dict.fromkeys(columns)
    text = None
    for each in transitions(reader):
        decision = each.decision
        if decision and not decision.sent and each.next_state is None:
            continue
        if each.plant_file is not text:
            text = each.plant_file
            spec = outline(text)
            names, next_names = spec.names, [f"next_{name}" for name in spec.names]
        row = blank.copy()
        row.update(zip(names, each.state, strict=True))
        executed: StoredAction | None = decision.executed if decision and decision.controller != "plant" else None
        if each.next_state is not None:
            row.update(zip(next_names, each.next_state, strict=True))
            if executed is None:
                executed = action_between(spec, each.state, each.next_state)
        row["time"] = datetime.fromtimestamp(each.time, UTC)
        row["executed"], row["reward"], row["fatal"] = action_label(spec, executed), each.reward, each.fatal
        if decision:
            row["step"], row["proposed"] = decision.step, action_label(spec, decision.proposal)
        row["controller"], row["reason"] = (decision.controller, decision.reason) if decision else ("plant", "imported")
        yield row


def _jsonl(file: BinaryIO, _: list[str], rows: Iterator[Row]) -> None:
    file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z) for row in rows)


def _flat(row: Row) -> Row:
    for column in ("proposed", "executed"):
        if isinstance(row[column], dict):
            row[column] = orjson.dumps(row[column]).decode()
    return row


def _csv(file: BinaryIO, columns: list[str], rows: Iterator[Row]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    for row in map(_flat, rows):
        row["time"] = row["time"].isoformat(timespec="microseconds").replace("+00:00", "Z")
        # Actions are names or JSON, but these two come from the journal unchecked: no spreadsheet may run them.
        for column in ("controller", "reason"):
            if not row[column][:1].isalpha():
                row[column] = "'" + row[column]
        writer.writerow(row.values())
    text.detach()


def _parquet(file: BinaryIO, columns: list[str], rows: Iterator[Row]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {"step": pa.int64(), "time": pa.timestamp("us", "UTC"), "fatal": pa.bool_()}
    types |= dict.fromkeys(_TEXT, pa.string())
    schema = pa.schema([(column, types.get(column, pa.float64())) for column in columns])
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(map(_flat, itertools.islice(rows, _ROW_GROUP))):
            writer.write_table(pa.Table.from_pylist(group, schema))
