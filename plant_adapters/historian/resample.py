"""Puts the tags' samples on common ticks, one period apart. Nothing is made up across a gap."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plant_adapters.historian.request import Flags, Floats, HistoryError, LeftOut, Options, Tag
from plant_adapters.historian.samples import Samples, gather

GAP = 1.5
"""In periods. Samples further apart have one missing between them, and a line through it would invent dynamics."""
JITTER = 0.25
"""In periods: how far an interval may be off, and still be one step."""
SAME_TICK = 0.05
"""In periods: tags that one scan reads get stamps this far apart at most."""
MAX_VALUES = 100_000_000


class History(NamedTuple):
    times: Floats
    values: Floats
    """Ticks by tags."""
    joined: Flags
    """Whether each tick and the next make a transition."""
    left_out: LeftOut


def read_history(paths: Sequence[Path], tags: Sequence[Tag], period: float, options: Options) -> History:
    """The first tag, a sensor, sets the ticks. Raises `HistoryError` unless there is at least one transition."""
    left_out = LeftOut()
    samples = gather(paths, tags, options, left_out)
    max_gap = options.max_gap or GAP * period
    ticks = _ticks(samples[0].times, period, max_gap, MAX_VALUES // len(tags))
    values = np.empty((len(ticks), len(tags)))
    for column, (tag, each) in enumerate(zip(tags, samples, strict=True)):
        values[:, column] = (_held if tag.setpoint else _measured)(each, ticks, period, max_gap)

    whole = np.isfinite(values.sum(axis=1))
    adjacent = np.abs(np.diff(ticks) - period) <= JITTER * period
    joined = adjacent & whole[:-1] & whole[1:]
    for reason, flags in (("gap", ~adjacent), ("transition with a value missing at one end", adjacent & ~joined)):
        if flags.any():
            left_out.add(reason, int(flags.sum()), f"after {np.datetime64(int(ticks[flags.argmax()]), 's')}Z")
    if not joined.any():
        raise HistoryError("\n  ".join([_why_none(tags, samples, period, max_gap), *left_out.lines()]))
    return History(ticks, values, joined, left_out)


def _ticks(times: Floats, period: float, max_gap: float, most: int) -> Floats:
    intervals = np.diff(times)
    steps = intervals[intervals <= max_gap]
    if len(steps) and (np.abs(steps - period) <= JITTER * period).all() and abs(steps.mean() / period - 1) < 0.02:
        return times  # logged at the period already, give or take the logger's jitter
    breaks = np.flatnonzero(intervals > max_gap)
    starts, ends = times[np.append(0, breaks + 1)], times[np.append(breaks, -1)]
    lengths = np.floor((ends - starts) / period + SAME_TICK) + 1
    if lengths.sum() > most:
        raise HistoryError(f"That makes {lengths.sum():,.0f} ticks, and the limit is {most:,}. Import shorter spans.")
    counts = lengths.astype(np.int64)
    ticks: Floats = np.repeat(starts, counts) + period * (
        np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    )
    return ticks


def _measured(samples: Samples, ticks: Floats, period: float, max_gap: float) -> Floats:
    times, values = samples.times, samples.values
    after = np.searchsorted(times, ticks).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(np.abs(ticks - times[before]) < np.abs(times[after] - ticks), before, after)
    span = times[after] - times[before]
    bridged = (times[before] < ticks) & (ticks < times[after]) & (span <= max_gap)
    share = np.where(bridged, ticks - times[before], np.nan) / np.where(bridged, span, 1)
    line = (1 - share) * values[before] + share * values[after]
    return np.where(np.abs(times[nearest] - ticks) <= SAME_TICK * period, values[nearest], line)


def _held(samples: Samples, ticks: Floats, period: float, max_gap: float) -> Floats:
    times = samples.times
    latest = np.searchsorted(times, ticks, side="right") - 1
    age = np.where(latest >= 0, ticks - times[latest], np.inf)
    coming = (latest + 1).clip(max=len(times) - 1)
    # A stamp just after the tick is of the same scan, unless that scan has given a sample already.
    wait = times[coming] - ticks
    same_scan = (wait > 0) & (wait <= SAME_TICK * period) & (wait < age) & ~np.isnan(samples.values[coming])
    latest = np.where(same_scan, coming, latest)
    standing = (latest >= 0) & (ticks - times[latest] <= _longest_hold(samples, period))
    if len(times) > 1:
        # Past the end of its file a setpoint may be unchanged, or its export may just be shorter than the others.
        standing &= ticks <= samples.end + max(10 * np.diff(times).max(), 60 * period)
    return np.where(standing, samples.values[latest], np.nan)


def _longest_hold(samples: Samples, period: float) -> float:
    """A setpoint that is stored on change stands for ever. One that is stored regularly has gaps like a sensor."""
    intervals = np.diff(samples.times)
    repeats = intervals[samples.values[1:] == samples.values[:-1]]
    if len(repeats) < 2:
        return np.inf
    cadence = float(np.median(repeats))
    if (intervals <= GAP * cadence).mean() < 0.75:
        return np.inf
    return (1 - SAME_TICK) * cadence if abs(cadence - period) <= JITTER * period else GAP * cadence


def _why_none(tags: Sequence[Tag], samples: list[Samples], period: float, max_gap: float) -> str:
    for tag, each in zip(tags, samples, strict=True):
        if np.isnan(each.values).all():
            return f"No sample of {tag.name} can be used. If its quality code is good after all, give --good-quality."
        if not tag.setpoint and len(each.times) > 1 and (usual := np.median(np.diff(each.times))) > max_gap:
            return (
                f"{tag.name} is sampled every {usual:g} s, too seldom for a period of {period:g} s. Export it at the "
                "period or finer. If the historian drops only samples that lie on a straight line, give --max-gap."
            )
    return f"No two complete samples are one period ({period:g} s) apart. Do the signals cover the same time?"
