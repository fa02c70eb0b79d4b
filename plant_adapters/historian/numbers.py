"""Turns columns of text into numbers, with a decimal point or a decimal comma."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plant_adapters.historian.request import Flags, Floats, HistoryError

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_SPACE = r"[ '\x{a0}\x{202f}\x{2019}]"
_MARKS = {"point": (".", ","), "comma": (",", ".")}
"""Each convention's decimal mark, and its mark between thousands."""


def where(cells: pa.Array, pattern: str) -> Flags:
    flags: Flags = pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)
    return flags


def by_distinct(parse: Callable[[pa.Array], Floats], cells: pa.Array) -> Floats:
    """Parses each text once, however often it stands in the column."""
    distinct = pc.dictionary_encode(cells)
    values: Floats = parse(distinct.dictionary)[distinct.indices.to_numpy()]
    return values


def floats(cells: pa.Array) -> Floats:
    """NaN for all but finite numbers as a program would write them."""
    try:
        numbers = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:  # Arrow casts all cells or none
        numbers = pc.cast(pc.if_else(pc.match_substring_regex(cells, _PLAIN), cells, None), pa.float64())
    values = numbers.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def parse_numbers(cells: pa.Array, decimal: str) -> Floats:
    """NaN for what is no number under that convention. True and false are 1 and 0."""
    values = floats(cells)
    again = np.isnan(values) if decimal == "point" else np.isnan(values) | where(cells, r"\.")
    cells = pc.replace_substring(cells.filter(again), "\N{MINUS SIGN}", "-")
    mark, thousands = _MARKS[decimal]
    between = f"([{thousands}]|{_SPACE})"
    sound = where(cells, rf"^[-+]?([1-9]\d{{0,2}}({between}\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?$")
    plain = pc.replace_substring(pc.replace_substring_regex(cells, between, ""), mark, ".")
    truth = np.select([where(cells, "(?i)^true$"), where(cells, "(?i)^false$")], [1.0, 0.0], np.nan)
    values[again] = np.where(sound, floats(plain), truth)
    return values


def decimal_marks(
    columns: dict[int, pa.Array], delimiter: str, quote: Callable[[int, pa.Array], str]
) -> dict[int, str]:
    """Each column's convention: the one that its own cells show or, failing that, the file's."""
    if delimiter != ";" and not any(_has(cells, ",") for cells in columns.values()):
        return dict.fromkeys(columns, "point")
    votes = {index: _votes(cells) for index, cells in columns.items()}
    in_file = {decimal for each in votes.values() for decimal in each}
    marks = {}
    for index, cells in columns.items():
        if votes[index] or len(in_file) == 1:
            marks[index] = max(votes[index], key=votes[index].__getitem__, default=next(iter(in_file)))
            continue
        # Semicolons go with decimal commas, so there 1.234 is as doubtful as 1,234 is anywhere.
        doubtful = where(cells, _either("[.,]" if delimiter == ";" or in_file else ","))
        if doubtful.any():
            raise HistoryError(
                f"The numbers are ambiguous: a decimal mark, or thousands? See {quote(int(doubtful.argmax()), cells)}. "
                "Give --decimal point or --decimal comma."
            )
        marks[index] = "point"
    return marks


def _has(cells: pa.Array, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _either(mark: str) -> str:
    return rf"^[-+\x{{2212}}]?[1-9]\d{{0,2}}{mark}\d{{3}}$"


def _votes(cells: pa.Array) -> dict[str, int]:
    """How many cells are a number under one convention only."""
    votes = {}
    for decimal, (mark, thousands) in _MARKS.items():
        if _has(cells, mark):
            shaped = where(cells, rf"^[-+\x{{2212}}]?(\d|[{thousands}]|{_SPACE})*[{mark}]\d+([eE][-+]?\d+)?$")
            if count := int((shaped & ~where(cells, _either(f"[{mark}]"))).sum()):
                votes[decimal] = count
    return votes
