"""Gaskett's Figures 1 to 9, from our runs."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gateway.reproduce.gaskett.cliff import Cliff, Randomness, walk
from gateway.reproduce.gaskett.experiments import LEARNERS, Results
from gateway.shield.spec import Floats

POLICY_FIGURES = [
    *((Randomness.ACTIONS, name) for name in ("Q", "Sarsa", "Q-hat")),
    (Randomness.TRANSITIONS, "Q-hat"),
    *((Randomness.ACTIONS, f"β = {beta}") for beta in (0.1, 0.2, 0.5)),
]


def draw_policies(results: Results, path: Path) -> None:
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    for number, (randomness, name) in enumerate(POLICY_FIGURES, 1):
        axes = figure.add_subplot(3, 3, number)
        axes.set_title(f"Figure {number}: {name}, random {randomness.name.lower()}", fontsize=11)
        _draw_policy(axes, Cliff(), np.array(results[randomness, name].first_values))
    figure.savefig(path, dpi=80)


def _draw_policy(axes: Axes, cliff: Cliff, values: Floats) -> None:
    for square in (0, *range(cliff.columns, len(values))):
        row, column = divmod(square, cliff.columns)
        axes.text(column, row, "↑→↓←"[values[square].argmax()], ha="center", va="center")
    axes.add_patch(Rectangle((0.5, -0.5), cliff.columns - 2, 1, color="0.75"))
    axes.text((cliff.columns - 1) / 2, 0, "cliff", ha="center", va="center")
    axes.text(cliff.columns - 1, 0, "G", ha="center", va="center", weight="bold")
    rows, columns = np.divmod(walk(cliff, values).squares, cliff.columns)
    axes.plot(columns, rows, color="tab:orange", linewidth=9, alpha=0.5)
    axes.set(xlim=(-0.5, cliff.columns - 0.5), ylim=(-0.5, cliff.rows - 0.5), xticks=[], yticks=[], aspect="equal")


def draw_curves(results: Results, path: Path) -> None:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    for number, (randomness, axes) in enumerate(zip(Randomness, figure.subplots(1, 2), strict=True), 8):
        for name in LEARNERS:
            curve = results[randomness, name].curve
            axes.plot(range(1, len(curve) + 1), curve, label=name, linewidth=0.8)
        axes.set_title(f"Figure {number}: random {randomness.name.lower()}")
        axes.set(xscale="log", ylim=(-120, 0), xlabel="attempt", ylabel="mean total reward")
        axes.legend(loc="upper left")
    figure.savefig(path, dpi=80)
