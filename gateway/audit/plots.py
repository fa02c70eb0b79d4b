"""The report's plots, as images that go inside the page."""

import base64
import io
import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from gateway.audit.report import Report

_GREY, _LIGHT, _ALARM = "#4a5560", "#aab3bb", "#b3261e"
_MAX_POINTS = 3000


def trend(report: Report) -> str | None:
    if not report.trend:
        return None
    figure = Figure(figsize=(9, 4), layout="constrained")
    rewards, share = figure.subplots(2, sharex=True, height_ratios=(5, 2))
    buckets = [*report.trend, report.trend[-1]]
    steps = [each.first_step for each in report.trend] + [buckets[-1].first_step + buckets[-1].steps]
    lowest, highest = (
        np.array([value if math.isfinite(value) else math.nan for value in values])
        for values in ([each.lowest for each in buckets], [each.highest for each in buckets])
    )
    rewards.fill_between(steps, lowest, highest, step="post", color=_LIGHT, linewidth=0, label="range")
    rewards.step(steps, lowest, where="post", color=_GREY, linewidth=1, label="lowest")
    if report.threshold is not None:
        rewards.axhline(report.threshold, color=_ALARM, linestyle="--", linewidth=1, label="fatal below this")
    if fatal := [(each["step"], each["reward"]) for each in report.fatal_transitions if each["reward"] is not None]:
        rewards.plot(*zip(*fatal, strict=True), "x", color=_ALARM, markeredgewidth=2, label="fatal transition")
    rewards.set_ylabel("Reward")
    rewards.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False)
    rewards.set_visible(not np.isnan(lowest).all())
    share.fill_between(steps, [each.by_agent / each.steps for each in buckets], step="post", color=_GREY, linewidth=0)
    share.set(ylabel="Agent drove", xlabel="Step", ylim=(0, 1), xlim=(steps[0], max(steps[-1], steps[0] + 1)))
    share.yaxis.set_major_formatter(PercentFormatter(1))
    share.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _embedded(figure)


def promises(report: Report) -> str | None:
    pairs = np.array([(each.bound, each.followed) for each in report.handover_list if each.slack is not None], float)
    if not len(pairs):
        return None
    if len(pairs) > _MAX_POINTS:  # The worst half of the points, and an even sample of all.
        worst = np.argsort(pairs[:, 1] - pairs[:, 0])[: _MAX_POINTS // 2]
        pairs = pairs[np.union1d(worst, np.linspace(0, len(pairs) - 1, _MAX_POINTS // 2, dtype=int))]
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    missed = pairs[:, 1] < pairs[:, 0] - 1e-9
    axes.plot(*pairs[~missed].T, ".", color=_GREY, alpha=0.5, label="as good as promised, or better")
    if missed.any():
        axes.plot(*pairs[missed].T, "x", color=_ALARM, label="worse than promised")
    ends = pairs[:, 0].min(), pairs[:, 0].max()
    axes.plot(ends, ends, color=_LIGHT, linewidth=1, zorder=0)
    axes.set(xlabel="Promised: the lower bound on the min-reward", ylabel="Lowest reward that followed")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
