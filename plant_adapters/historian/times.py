"""Turns a column of time stamps into Unix seconds."""

import datetime
import re
import zoneinfo
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from plant_adapters.historian.numbers import by_distinct, floats, where
from plant_adapters.historian.request import Floats, HistoryError, Options

DAY = 86_400
_CHUNK = 200_000
_EPOCH = datetime.date(1970, 1, 1)
_SPREADSHEET_EPOCH = (datetime.date(1899, 12, 30) - _EPOCH).days
_PLAUSIBLE = (10 * 365 * DAY, 130 * 365 * DAY)  # about 1980 to 2100: a bare number outside is no time

_STAMP = (
    r"(?i)^(?:[a-z]{3,9},? )??"  # a weekday
    r"(?P<date>\d{8}|\d{1,4}[-/. ]+(?:\d{1,2}|[a-z]{3,9})[-/., ]+\d{1,4}|[a-z]{3,9}[-. ]+\d{1,2}[-, ]+\d{2,4})"
    r"(?:[T_,\s\x{a0}]+(?P<hour>\d{1,2})[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"[\s\x{a0}\x{202f}]*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<zone>(?:z|utc|gmt)?(?:(?P<zone_hours>[-+]\d\d?):?(?P<zone_minutes>\d\d)?)?))?$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def parse_times(cells: pa.Array, options: Options, quote: Callable[[int], str]) -> Floats:
    """NaN for what is no time, and for a local time that a change of the clocks skips or repeats."""
    parts = [_split(cells[start : start + _CHUNK]) for start in range(0, len(cells), _CHUNK)]
    dates = pc.dictionary_encode(pa.concat_arrays([part[0] for part in parts]))
    clock, offset = (np.concatenate([part[index] for part in parts]) for index in (1, 2))
    which = dates.indices.to_numpy()
    days = _days(dates.dictionary.to_pylist(), options, lambda date: quote(int((which == date).argmax())))
    local: Floats = days[which] * DAY + clock
    if np.isnan(local).all():
        number = floats(pc.replace_substring(cells, ",", "."))
        if not np.isnan(unix := _unix(number)).all():
            return unix
        local = _plausible(np.round((np.clip(number, 0, 1e6) + _SPREADSHEET_EPOCH) * DAY, 3))
    return np.where(np.isnan(offset), _from_zone(local, options.timezone), local - offset)


def _split(cells: pa.Array) -> tuple[pa.Array, Floats, Floats]:
    """The date as text, the seconds since midnight, and the zone's offset in seconds or NaN."""
    found = pc.extract_regex(pc.replace_substring_regex(cells, r"^(20\d{6})(\d{6})$", r"\1T\2"), _STAMP)
    text = dict(zip(found.type.names, (part.fill_null("") for part in found.flatten()), strict=True))
    hour, minute, second, zone_hours, zone_minutes = (
        np.nan_to_num(by_distinct(floats, text[name]))
        for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    fraction = floats(pc.binary_join_element_wise("0.", text["fraction"], ""))
    twelve = where(text["half"], ".")
    sound = (hour <= np.where(twelve, 12, 23)) & (minute < 60) & (second < 60) & (np.abs(zone_hours) <= 14)
    hour = np.where(twelve, hour % 12 + 12 * where(text["half"], "[pP]"), hour)
    clock = np.where(sound, hour * 3600 + minute * 60 + second + fraction, np.nan)
    offset = np.copysign(np.abs(zone_hours) * 3600 + zone_minutes * 60, zone_hours)
    return text["date"], clock, np.where(where(text["zone"], "."), offset, np.nan)


def _days(dates: list[str], options: Options, quote: Callable[[int], str]) -> Floats:
    if options.dates:
        return np.array([_day(date, options.dates) for date in dates])
    day_first, month_first = (np.array([_day(date, order) for date in dates]) for order in ("dmy", "mdy"))
    dotted = np.array(["." in date for date in dates])  # nobody puts the month first in 03.04.2026
    only_day_first = ~np.isnan(day_first) & (np.isnan(month_first) | (dotted & (day_first != month_first)))
    only_month_first = ~np.isnan(month_first) & np.isnan(day_first)
    doubtful = np.abs(day_first - month_first) > 0
    advice = "Give --dates dmy or --dates mdy."
    if only_day_first.any() and only_month_first.any():
        one, other = quote(int(only_day_first.argmax())), quote(int(only_month_first.argmax()))
        raise HistoryError(f"The day comes first at {one}, but the month at {other}. {advice}")
    if doubtful.any() and not (only_day_first.any() or only_month_first.any()):
        example = quote(int(doubtful.argmax()))
        raise HistoryError(f"The dates are ambiguous: day first or month first? See {example}. {advice}")
    return month_first if only_month_first.any() else day_first


def _day(date: str, order: str) -> float:
    """Days since 1970, or NaN. `order` counts only where the text leaves it open."""
    parts = [date[:4], date[4:6], date[6:]] if date.isdigit() else re.findall(r"\w+", date.lower())
    if len(parts) != 3:
        return np.nan
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif parts[0].isalpha():
        order = "mdy"
    elif parts[1].isalpha() and order == "mdy":
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        # As in POSIX, 69 is 1969 and 68 is 2068.
        full_year = int(year) if len(year) != 2 else 1969 + (int(year) - 69) % 100
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        days = (datetime.date(full_year, number, int(day)) - _EPOCH).days
    except ValueError:
        return np.nan
    return days if 1970 <= full_year < 2200 else np.nan


def _unix(number: Floats) -> Floats:
    """Seconds, milliseconds, microseconds or nanoseconds: the plausible ranges do not overlap."""
    seconds: Floats = np.fmax.reduce([_plausible(number / 1000**power) for power in range(4)])
    return seconds


def _plausible(seconds: Floats) -> Floats:
    return np.where((seconds >= _PLAUSIBLE[0]) & (seconds <= _PLAUSIBLE[1]), seconds, np.nan)


def _from_zone(local: Floats, timezone: str) -> Floats:
    if timezone == "UTC":
        return local
    try:
        zone = zoneinfo.ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise HistoryError(f"Unknown --timezone {timezone!r}. Give a name such as Europe/Berlin.") from None
    whole = np.floor(np.nan_to_num(local))
    placed = pd.DatetimeIndex(whole.astype("datetime64[s]")).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    utc = placed.tz_convert(None).to_numpy().astype("datetime64[s]").astype(np.int64)
    return np.where(placed.isna(), np.nan, utc + (local - whole))
