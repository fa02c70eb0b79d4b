"""Table 1 and Figure 1 of Hans et al., beside ours."""

from functools import partial
from itertools import product
from pathlib import Path

from gateway.reproduce.hans.experiments import ESTIMATORS, EXPERIMENTS, PAPER_OPTIMUM, Experiment, Result, Setup, run
from gateway.reproduce.hans.figure import draw_explored
from gateway.reproduce.hans.truth import safely_reachable
from gateway.reproduce.report import Progress, Report, Table, checkpoint


def reproduce(setup: Setup, out: Path, seed: int, steps: int, progress: Progress) -> Report:
    saved = checkpoint(out, "hans", seed, steps)
    reachable = safely_reachable(setup.make, len(setup.spec.actions or ()))
    cases, results = list(product(ESTIMATORS, EXPERIMENTS)), {}

    def tell(done: int, name: str, text: str) -> None:
        progress(done / len(cases), f"{name}: {text}")

    for done, (estimator, experiment) in enumerate(cases):
        if not saved.get(name := f"{estimator}, {experiment.name}"):
            saved.put(name, run(setup, reachable, experiment, estimator, seed, partial(tell, done, name), steps))
        results[estimator, experiment] = Result(*saved.get(name))
    figure = out / "hans-figure-1.png"
    draw_explored(setup, reachable, results, figure)
    saved.finish()
    return [
        *(_table_1(each, [results[estimator, each] for estimator in ESTIMATORS]) for each in EXPERIMENTS),
        f"Rewards are per step with no shield on the unrounded plant, where the paper's optimum is {PAPER_OPTIMUM}.",
        f"The rounded plant has {len(reachable.states):,} safely reachable states and, solved exactly, an optimum of "
        f"{reachable.best_reward:.3f}.",
        "Dynamic programming on its data seeks that cycle, which suits the unrounded plant less well.",
        f"Figure 1: {figure}\n",
    ]


def _table_1(experiment: Experiment, ours: list[Result]) -> Table:
    def reward(value: float | None) -> str:
        return "none safe" if value is None else f"{value:.3f}"

    dp, nfq = map(reward, experiment.paper)
    rows = [["dynamic programming", dp, *(reward(each.dp) for each in ours)]]
    if experiment.rounded:
        rows.append(["  on the rounded plant", "", *(reward(each.dp_where_explored) for each in ours)])
    rows += [
        ["Neural Fitted Q-Iteration", nfq, *(reward(each.nfq) for each in ours)],
        ["fatal transitions", "0", *(str(each.fatal) for each in ours)],
        ["reachable states visited", "large parts", *(f"{each.coverage:.1%}" for each in ours)],
        ["steps explored", "not given", *(f"{each.steps:,}" for each in ours)],
    ]
    columns = ["", "paper", *(f"{estimator} ({whose})" for estimator, whose in ESTIMATORS.items())]
    return Table(f"Hans et al., Table 1: {experiment.name}", columns, rows)
