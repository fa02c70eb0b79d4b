"""The report's plots, as images that go inside the page."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from gateway.audit.handovers import ROUNDING, Measure
from gateway.audit.report import Report
from gateway.shield.spec import Floats

_GREY, _LIGHT, _ALARM = "#4a5560", "#aab3bb", "#b3261e"


def trend(report: Report) -> str | None:
    if not report.trend:
        return None
    buckets = [*report.trend, report.trend[-1]]
    steps = [each.first_step for each in report.trend] + [buckets[-1].first_step + buckets[-1].steps]
    values = np.array([(each.lowest, each.highest, each.margin) for each in buckets], float).T
    lowest, highest, margin = np.where(np.isfinite(values), values, np.nan)
    has_reward, has_margin = not np.isnan(lowest).all(), not np.isnan(margin).all()
    heights = [2.6] * has_reward + [2.0] * has_margin + [1.1]
    figure = Figure(figsize=(9, sum(heights) + 0.4), layout="constrained")
    *panels, share = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights).flat
    if has_reward:
        _rewards(panels[0], report, steps, lowest, highest)
    if has_margin:
        panels[-1].step(steps, margin, where="post", color=_GREY, linewidth=1)
        panels[-1].axhline(0, color=_ALARM, linestyle="--", linewidth=1)
        panels[-1].set_ylabel("Least margin to a limit")
    share.fill_between(steps, [each.by_agent / each.steps for each in buckets], step="post", color=_GREY, linewidth=0)
    share.set(ylabel="Agent drove", xlabel="Step", ylim=(0, 1), xlim=(steps[0], max(steps[-1], steps[0] + 1)))
    share.yaxis.set_major_formatter(PercentFormatter(1))
    share.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _embedded(figure)


def _rewards(axes: Axes, report: Report, steps: list[int], lowest: Floats, highest: Floats) -> None:
    axes.fill_between(steps, lowest, highest, step="post", color=_LIGHT, linewidth=0, label="range")
    axes.step(steps, lowest, where="post", color=_GREY, linewidth=1, label="lowest")
    if report.threshold is not None:
        axes.axhline(report.threshold, color=_ALARM, linestyle="--", linewidth=1, label="fatal below this")
    if fatal := [(each["step"], each["reward"]) for each in report.fatal_transitions if each["reward"] is not None]:
        axes.plot(*zip(*fatal, strict=True), "x", color=_ALARM, markeredgewidth=2, label="fatal transition")
    axes.set_ylabel("Reward")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)


def promises(report: Report, measure: Measure) -> str | None:
    if not (tightest := report.tightest_handovers[measure]):
        return None
    pairs = np.array(list({pair for each in (*report.handover_list, *tightest) if (pair := each.promise(measure))}))
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    missed = pairs[:, 1] < pairs[:, 0] - ROUNDING
    axes.plot(*pairs[~missed].T, ".", color=_GREY, alpha=0.5, label="as good as promised, or better")
    if missed.any():
        axes.plot(*pairs[missed].T, "x", color=_ALARM, label="worse than promised")
    ends = pairs[:, 0].min(), pairs[:, 0].max()
    axes.plot(ends, ends, color=_LIGHT, linewidth=1, zorder=0)
    axes.set(xlabel=f"Promised: a bound on the lowest {measure}", ylabel=f"Lowest {measure} that followed")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
