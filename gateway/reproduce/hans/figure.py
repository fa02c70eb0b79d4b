"""Figure 1 of Hans et al.: the area that was explored, and the area that safely can be."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from gateway.reproduce.hans.experiments import ESTIMATORS, EXPERIMENTS, Estimator, Experiment, Result, Setup
from gateway.reproduce.hans.truth import Reachable, highest_safe


def draw_explored(
    setup: Setup, reachable: Reachable, results: Mapping[tuple[Estimator, Experiment], Result], path: Path
) -> None:
    (sensor,), (actuator,) = setup.spec.sensors, setup.spec.actuators
    by_setpoint = sorted((setpoint, reading) for reading, setpoint in reachable.states)
    highest, lowest = dict(by_setpoint), dict(reversed(by_setpoint))
    notches = round((actuator.high - actuator.low) / actuator.max_step)
    setpoints = [round(actuator.low + notch * actuator.max_step, 9) for notch in range(notches + 1)]
    boundary = [highest_safe(setup.make, each, len(setup.spec.actions or ()), 2 * sensor.high) for each in setpoints]

    figure = Figure(figsize=(12, 4.8), layout="constrained")
    for axes, (estimator, whose) in zip(figure.subplots(1, 2, sharey=True), ESTIMATORS.items(), strict=True):
        axes.plot(setpoints, boundary, "k--", label="true boundary: above it, no rescue")
        axes.fill_between(list(highest), list(highest.values()), color="0.88", label="safely reachable (rounded plant)")
        axes.plot(list(lowest), list(lowest.values()), "k:", label="lowest reachable")
        for experiment, marker in zip(EXPERIMENTS, "ox", strict=True):
            outline = results[estimator, experiment].outline
            axes.plot(*zip(*outline, strict=True), marker=marker, markersize=5, label=experiment.name)
        axes.set(title=f"Figure 1 with {estimator} ({whose})", xlabel=actuator.name, ylabel=sensor.name)
        axes.set_ylim(sensor.low, 1.25 * sensor.high)
        axes.legend(loc="upper left", fontsize=9, framealpha=1)
    figure.savefig(path, dpi=80)
