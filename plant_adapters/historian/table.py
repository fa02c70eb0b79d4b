"""Finds the table in an export, and what its columns are for."""

import csv
import io
import itertools
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import webencodings  # type: ignore[import-untyped, unused-ignore]

from plant_adapters.historian.request import Flags, HistoryError, LeftOut, Tag

MAX_BYTES = 1 << 30
MAX_LINE = 1 << 20
MAX_TITLE_LINES = 200
_CHUNK_CELLS = 50_000

_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$")
_STAMP = re.compile(r"\d:\d\d|^\d{4}-\d\d-\d\d|^\d{5,}([.,]\d+)?$")
_TIME = re.compile(
    r"(utc|local|source|sample|event|unix)?(date|time|datetime|timestamp|timestring|epoch)(utc|local|s|ms)?"
    r"|t|ts|zeit|datum|uhrzeit|zeitstempel"
)
_TAG = re.compile(r"(tag|var|variable|point|item|signal)(name|path)?|name")
_VALUE = re.compile(r"(var|tag|real)?value|val|valuey|wert")
_QUALITY = re.compile(r"(opc|data)?quality(code)?|validity|status(code)?")


class Source(NamedTuple):
    """The columns of one tag's samples or, with `names`, of a row for each tag and time."""

    tag: Tag | None
    time: tuple[int, ...]
    """Two where the date has a column of its own."""
    value: int
    quality: int | None
    names: int | None = None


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


def match(text: str, tags: Sequence[Tag]) -> Tag | None:
    """The tag of this name or alias, whatever the case. A server's prefix (`\\\\PI\\tag`) may go before it."""
    text = text.strip().casefold()
    for spelling in (text, text.rpartition("\\")[2]):
        for tag in tags:
            if spelling in (tag.name.casefold(), (tag.alias or tag.name).strip().casefold()):
                return tag
    return None


def read_table(path: Path, tags: Sequence[Tag], encoding: str, left_out: LeftOut) -> Table:
    if path.stat().st_size > MAX_BYTES:
        raise HistoryError(f"{path} is larger than {MAX_BYTES >> 30} GB. Export shorter spans.")
    with path.open("rb") as file:
        lines = _lines(path, file, encoding)
        top = list(itertools.islice(lines, MAX_TITLE_LINES))
        skip, delimiter, header, sources = _find_header(path, top, tags)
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


def _find_header(path: Path, top: list[str], tags: Sequence[Tag]) -> tuple[int, str, list[str], list[Source]]:
    """The number of lines up to the first row, the delimiter, the header's cells, and what they hold."""
    found = []
    for number, line in enumerate(top):
        for delimiter in ",;\t|":
            cells = _cells(line, delimiter)
            if len(cells) < 2:
                continue
            if not any(_STAMP.search(cell) and not match(cell, tags) for cell in cells):
                sources = _long(cells, tags, [path.stem, *top[:number]]) or _wide(cells, tags)
                named_time = any(_role(cell, _TIME) for cell in cells)
                found.append(((named_time, len(sources)), (number + 1, delimiter, cells, sources)))
            elif number == 0 and len(cells) == 3 and match(cells[0], tags):
                found.append(((False, 0), (0, delimiter, ["tag", "time", "value"], [Source(None, (1,), 2, None, 0)])))
    if not (found := [each for each in found if each[1][3]]):
        wanted = ", ".join(tag.name + (f" (or {tag.alias})" if tag.alias else "") for tag in tags)
        first = next((line.strip()[:100] for line in top if line.strip()), None)
        if first is None:
            raise HistoryError(f"{path} is empty.")
        raise HistoryError(
            f"{path} has no header that names a signal, nor one with tag, time and value columns. It begins {first!r}. "
            f"The signals are {wanted}. Set `historian_tag` in the plant file where the historian's name differs. "
            "Save a workbook as CSV, and give --encoding for text that is not UTF-8."
        )
    best = max(found, key=lambda each: each[0])[1]
    for one, other in itertools.combinations(best[3], 2):
        if one.tag and one.tag == other.tag:
            names = f"{best[2][one.value]!r} and {best[2][other.value]!r}"
            raise HistoryError(f"{path} has two columns for {one.tag.name}: {names}. Remove or rename one.")
    return best


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error:
        return []


def _role(cell: str, pattern: re.Pattern[str]) -> bool:
    return len(cell) < 100 and pattern.fullmatch(re.sub(r"[\W_]", "", _UNIT.sub("", cell).casefold())) is not None


def _first(cells: list[str], pattern: re.Pattern[str]) -> int | None:
    return next((index for index, cell in enumerate(cells) if _role(cell, pattern)), None)


def _time_columns(cells: list[str], tags: Sequence[Tag]) -> tuple[int, ...]:
    named = [index for index, cell in enumerate(cells) if _role(cell, _TIME) and not match(cell, tags)]
    date, clock = _first(cells, re.compile("date|datum")), _first(cells, re.compile("time|zeit|uhrzeit"))
    if date in named and clock in named and date is not None and clock is not None:
        return date, clock
    return tuple(named[:1])


def _long(cells: list[str], tags: Sequence[Tag], titles: list[str]) -> list[Source]:
    time, value = _time_columns(cells, tags), _first(cells, _VALUE)
    if not time or value is None or any(match(cell, tags) for cell in cells):
        return []
    if (names := _first(cells, _TAG)) is not None:
        return [Source(None, time, value, _first(cells, _QUALITY), names)]
    # A file for one tag, which is named in a title or by the file itself.
    words = {word for title in titles for word in re.split(r'[,;\t|:="]', title)}
    named = {tag for word in words if (tag := match(word, tags))}
    return [Source(named.pop(), time, value, _first(cells, _QUALITY))] if len(named) == 1 else []


def _wide(cells: list[str], tags: Sequence[Tag]) -> list[Source]:
    def columns(tag: Tag, role: re.Pattern[str]) -> list[int]:
        """Columns such as `fuel Quality` or `GT1.FUEL.PV.Value`."""
        parts = (re.fullmatch(r"(.+?)[\s._:-]+([A-Za-z]+)", cell[:200]) for cell in cells)
        return [
            index
            for index, part in enumerate(parts)
            if part and not match(part[0], tags) and match(part[1], tags) == tag and _role(part[2], role)
        ]

    exact = [match(cell, tags) for cell in cells]
    with_unit = [match(_UNIT.sub("", cell[:200]), tags) for cell in cells]
    time = _time_columns(cells, tags) or (0,)
    quality = _first(cells, re.compile("quality|validity"))
    quality = None if quality is None or exact[quality] else quality
    return [
        Source(tag, tuple(columns(tag, _TIME)[:1]) or time, value, next(iter(columns(tag, _QUALITY)), quality))
        for tag in tags
        for value in [index for index, each in enumerate(exact) if each == tag]
        or [index for index, each in enumerate(with_unit) if each == tag]
        or columns(tag, _VALUE)
    ]
