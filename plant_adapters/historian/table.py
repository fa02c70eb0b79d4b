"""Reads the columns that are wanted of an export, as text."""

import csv
import io
import itertools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import webencodings  # type: ignore[import-untyped, unused-ignore]

from plant_adapters.historian.header import Source, find_header
from plant_adapters.historian.request import Flags, HistoryError, LeftOut, Tag

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20
MAX_TITLE_LINES = 200
_CHUNK_CELLS = 50_000


@dataclass
class Table:
    name: str
    delimiter: str
    header: list[str]
    sources: list[Source]
    columns: dict[int, pa.Array]
    lines: Sequence[int]

    def report(self, left_out: LeftOut, reason: str, rows: Flags, cells: pa.Array) -> None:
        if rows.any():
            left_out.add(reason, int(rows.sum()), self.quote(int(rows.argmax()), cells))

    def quote(self, row: int, cells: pa.Array) -> str:
        return f"{self.name} line {self.lines[row]}, {cells[row].as_py()[:60]!r}"


def read_table(path: Path, tags: Sequence[Tag], encoding: str, left_out: LeftOut) -> Table:
    if path.stat().st_size > MAX_BYTES:
        raise HistoryError(f"{path} is larger than {MAX_BYTES >> 30} GB. Export shorter spans.")
    with path.open("rb") as file:
        lines = _lines(path, file, encoding)
        top = list(itertools.islice(lines, MAX_TITLE_LINES))
        skip, delimiter, header, sources = find_header(path, top, tags)
        wanted = {index for each in sources for index in (*each.time, each.value, each.quality, each.names)}
        pieces: dict[int, list[pa.Array]] = {index: [] for index in wanted if index is not None}
        numbers, width = array("q"), len(header)
        for rows, cells in _chunks(path, itertools.chain(top[skip:], lines), skip, delimiter, width, left_out):
            numbers.extend(rows)
            for index, piece in pieces.items():
                piece.append(pc.utf8_trim_whitespace(pa.array(cells[index::width], pa.string())))
    if not numbers:
        raise HistoryError("\n  ".join([f"{path} has a header, but no rows that fit it.", *left_out.lines()]))
    columns = {index: pa.concat_arrays(pieces.pop(index)) for index in list(pieces)}
    return Table(path.name, delimiter, header, sources, columns, numbers)


def _lines(path: Path, file: BinaryIO, encoding: str) -> Iterator[str]:
    try:
        texts, _ = webencodings.iter_decode(iter(lambda: file.read(MAX_LINE), b""), encoding, errors="replace")
    except LookupError:
        raise HistoryError(f"Unknown --encoding {encoding!r}. Try utf-8, windows-1252 or utf-16.") from None
    rest = ""
    for text in texts:
        *whole, rest = io.StringIO(rest + text, newline="").readlines() or [""]
        if len(rest) > MAX_LINE:
            raise HistoryError(f"{path} has a line of over {MAX_LINE:,} characters. Is it a CSV file?")
        yield from whole
    yield rest


def _chunks(
    path: Path, lines: Iterator[str], skip: int, delimiter: str, width: int, left_out: LeftOut
) -> Iterator[tuple[list[int], list[str]]]:
    """Some rows' line numbers, and their cells in one list."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skip
    numbers: list[int] = []
    cells: list[str] = []
    try:
        for row in reader:
            number = skip + reader.line_num
            if len(row) > width and any(row[width:]):
                left_out.add("row with more cells than the header", 1, f"{path.name} line {number}")
            elif any(row):
                numbers.append(number)
                cells += row if len(row) == width else (row + [""] * width)[:width]
                if len(cells) >= _CHUNK_CELLS:
                    yield numbers, cells
                    numbers, cells = [], []
    except csv.Error as error:
        raise HistoryError(f"{path} line {number + 1} is not valid CSV: {error}. Is a quote out of place?") from None
    yield numbers, cells
