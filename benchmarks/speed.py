"""Every speed target, with what was measured and whether it holds. Exits 1 if one does not.

python -m benchmarks.speed [PART]...

All parts take about 25 minutes, and need a machine that is otherwise idle, Chromium, and 7 GB in the temporary folder.
"""

import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import judging, restart, startup, step, ticks
from benchmarks.trial import print_table


class Row(NamedTuple):
    what: str
    target: str
    measured: str
    holds: bool


def peer(peer_env):
    ours, theirs, agreement = judging.beside_the_peer(judging.peer_python(peer_env))
    found = f"{theirs / ours:.1f}x: {ours * 1e6:.1f} µs against {theirs * 1e6:.1f} µs, agreeing on {agreement:.1%}"
    yield Row("Judging one BurnSim action", "2x as fast as the peer", found, theirs >= 2 * ours)


def steps():
    medians = {way: statistics.median(times) * 1e6 for way, times in step.step_times().items()}
    for way, target in (("WebSocket", 1.5), ("HTTP", 1.75)):
        ratio = medians[way] / medians["floor"]
        found = f"{ratio:.2f}x: {medians[way]:,.0f} µs against {medians['floor']:,.0f} µs"
        yield Row(f"A whole step over {way}", f"{target}x the floor", found, ratio <= target)


def refits():
    share, count, fits = step.while_refitting()
    found = f"{share:.2%} of {count:,}, during {fits:,} fits"
    yield Row("Proposal to command, while refitting", "99% within 1 ms", found, share >= 0.99)


def period():
    late, count, fatal = ticks.late_ticks()
    found = f"{late / count:.3%}: {late} of {count:,}"
    yield Row("A 10 ms period for 10 minutes", "Under 0.1% of ticks late", found, late < count / 1000 and not fatal)


def wrapper():
    rates = {agent: judging.wrapper_rate(agent) for agent in ("reckless", "random")}
    found = ", ".join(f"{rate:,.0f} with a {agent} agent" for agent, rate in rates.items())
    yield Row("`ShieldWrapper` on BurnSim", "3,000 steps a second", found, min(rates.values()) >= 3000)


def large():
    median, p99, fit = judging.large_plant()
    found = f"Median {median * 1e3:.1f} ms, p99 {p99 * 1e3:.1f} ms. A fit takes {fit:.2f} s"
    yield Row("All verdicts on a large plant", "20 ms", found, p99 < 0.02)


def restarts():
    found = restart.restarts()
    seconds, peak = found.pop("with no snapshot")
    for label, each in found.items():
        holds = each.seconds <= 5 and each.megabytes < 500
        yield Row(f"Restart {label}", "5 s, 500 MB", f"{each.seconds:.1f} s, {each.megabytes:.0f} MB", holds)
    yield Row("Start with no snapshot", "None", f"{seconds:.0f} s, {peak:.0f} MB", True)


def commands():
    found = startup.start_up_seconds()
    what, figures = ", ".join(f"`{name}`" for name in found), ", ".join(f"{each:.2f} s" for each in found.values())
    yield Row(what, "0.3 s", figures, max(found.values()) < 0.3)


PARTS = {each.__name__: each for each in (peer, steps, refits, period, wrapper, large, restarts, commands)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--peer-env", default=".venv-peer", type=Path, help="Made, and filled from PyPI, if need be.")
def main(parts, peer_env):
    missed = []

    def rows():
        for name in parts or PARTS:
            for row in peer(peer_env) if name == "peer" else PARTS[name]():
                missed.extend([] if row.holds else [row.what])
                yield *row[:3], "yes" if row.holds else "NO"

    print_table(["what", "target", "measured", "holds"], rows())
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
