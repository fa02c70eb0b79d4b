"""Finds the header among an export's first lines, and what each column is for."""

import csv
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from plant_adapters.historian.request import HistoryError, Tag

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


class Header(NamedTuple):
    skip: int
    """The number of lines before the first row."""
    delimiter: str
    cells: list[str]
    sources: list[Source]


def match(text: str, tags: Sequence[Tag]) -> Tag | None:
    """The tag of this name or alias, whatever the case. A server's prefix (`\\\\PI\\tag`) may go before it."""
    text = text.strip().casefold()
    for spelling in (text, text.rpartition("\\")[2]):
        for tag in tags:
            if spelling in (tag.name.casefold(), (tag.alias or tag.name).strip().casefold()):
                return tag
    return None


def find_header(path: Path, top: list[str], tags: Sequence[Tag]) -> Header:
    """Of the lines that could be one, the first that names a time and the most signals."""
    found = []
    for number, line in enumerate(top):
        for delimiter in ",;\t|":
            cells = _cells(line, delimiter)
            if len(cells) < 2:
                continue
            if not any(_STAMP.search(cell) and not match(cell, tags) for cell in cells):
                sources = _long(cells, tags, [path.stem, *top[:number]]) or _wide(cells, tags)
                named_time = any(_role(cell, _TIME) for cell in cells)
                found.append(((named_time, len(sources)), Header(number + 1, delimiter, cells, sources)))
            elif number == 0 and len(cells) == 3 and match(cells[0], tags):
                unwritten = Header(0, delimiter, ["tag", "time", "value"], [Source(None, (1,), 2, None, 0)])
                found.append(((False, 0), unwritten))
    if not (found := [each for each in found if each[1].sources]):
        wanted = ", ".join(map(str, tags))
        first = next((line.strip()[:100] for line in top if line.strip()), None)
        if first is None:
            raise HistoryError(f"{path} is empty.")
        raise HistoryError(
            f"{path} has no header that names a signal, nor one with tag, time and value columns. It begins {first!r}. "
            f"The signals are {wanted}. Set `historian_tag` in the plant file where the historian's name differs. "
            "Save a workbook as CSV, and give --encoding for text that is not UTF-8."
        )
    best = max(found, key=lambda each: each[0])[1]
    for one, other in itertools.combinations(best.sources, 2):
        if one.tag and one.tag == other.tag:
            names = f"{best.cells[one.value]!r} and {best.cells[other.value]!r}"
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
