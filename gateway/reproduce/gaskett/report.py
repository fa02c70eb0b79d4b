"""Gaskett's Table 1 and figures, beside ours."""

from pathlib import Path

from gateway.reproduce.gaskett.claims import table_1
from gateway.reproduce.gaskett.cliff import Cliff, Randomness, solve, walk
from gateway.reproduce.gaskett.experiments import EXPERIMENTS, LEARNERS, Results, run_all
from gateway.reproduce.gaskett.figures import draw_curves, draw_policies
from gateway.reproduce.report import Progress, Report, Table, checkpoint

EXACT_BETAS = (0, 0.1, 0.2, 0.5)


def reproduce(out: Path, seed: int, runs: int, attempts: int, progress: Progress) -> Report:
    saved, done = checkpoint(out, "gaskett", seed, runs, attempts), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(done / (runs * len(EXPERIMENTS)), f"{done:,} runs on the cliff")

    results = run_all(runs, attempts, seed, saved, advance)
    policies, curves = out / "gaskett-figures-1-7.png", out / "gaskett-figures-8-9.png"
    draw_policies(results, policies)
    draw_curves(results, curves)
    saved.finish()
    return [
        *(_claims(results, kind, runs, attempts) for kind in Randomness),
        _rewards(results, attempts),
        _exact_paths(),
        f"Figures: {policies}, {curves}",
        "docs/papers.md explains each difference from the paper.",
    ]


def _claims(results: Results, kind: Randomness, runs: int, attempts: int) -> Table:
    claims = [claim for claim in table_1(results) if claim.randomness is kind]
    return Table(
        f"Gaskett, Table 1: random {kind.name.lower()}, {runs:,} runs of {2 * attempts:,} attempts",
        ["learner", "paper", "ours", "agrees"],
        [[claim.learner, claim.paper, claim.ours, "yes" if claim.holds else "NO"] for claim in claims],
    )


def _rewards(results: Results, attempts: int) -> Table:
    rows = [
        [f"random {kind.name.lower()}", *(f"{results[kind, name].late_reward:.1f}" for name in LEARNERS)]
        for kind in Randomness
    ]
    return Table(f"Total reward of an attempt, over the last fifth of the first {attempts:,}", ["", *LEARNERS], rows)


def _exact_paths() -> Table:
    rows = []
    for cliff in Cliff(), Cliff(rows=4):
        walks = [walk(cliff, solve(cliff, beta)) for beta in EXACT_BETAS]
        rows.append([f"{cliff.rows} x {cliff.columns}", *("jumps" if w.jumps else str(w.clearance) for w in walks)])
    columns = ["grid", *(f"β = {beta}" for beta in EXACT_BETAS)]
    return Table("Rows from the cliff, solved exactly (the runs use 6 x 12)", columns, rows)
