"""Drives one gateway for a million steps, and compares memory and step time at the end with those a tenth of the way.

python -m benchmarks.soak [--steps N]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.service_probe import megabytes
from benchmarks.step import plant_and_file, timed_steps
from gateway.agents.running import simple_proposer
from gateway.cli import launch
from gateway.client import Client

TOLERANCE = 0.1


@click.command(help=__doc__)
@click.option("--steps", default=1_000_000, show_default=True, type=click.IntRange(100))
def main(steps):
    tenth, rows = steps // 10, []
    with tempfile.TemporaryDirectory() as temporary, plant_and_file(Path(temporary), "plant") as (plant, path):
        data = Path(temporary, "data")
        with launch.gateway(path, data, "--mode=active") as process, Client.from_data(data) as client:
            agents = [simple_proposer(name, client.spec(), 0) for name in ("reckless", "random")]
            for first in range(0, 10 * tenth, tenth):
                # Both agents in each tenth, so that every tenth does the same work.
                times = timed_steps(client.step, first, agents[0], tenth // 2)
                times += timed_steps(client.step, first + tenth // 2, agents[1], tenth - tenth // 2)
                rows.append((megabytes(process.pid), statistics.median(times) * 1e6))
                print(f"step {first + tenth:>9}: {rows[-1][0]:.0f} MB, median {rows[-1][1]:.0f} µs", flush=True)
            locked_out = client.status()["locked_out"]
            process.kill()
        began = time.monotonic()
        with launch.gateway(path, data) as process, Client.from_data(data) as client:
            client.step(client.state()["step"], "keep")
            seconds = time.monotonic() - began
            print(f"after kill -9, the first step came in {seconds:.1f} s, at {megabytes(process.pid):.0f} MB")
        fatal = plant.finish()[1]
    memory, step_time = (last / first - 1 for first, last in zip(rows[0], rows[-1], strict=True))
    print(f"memory {memory:+.1%}, step time {step_time:+.1%}, {fatal} fatal, lock-out: {locked_out}")
    sys.exit(1 if fatal or locked_out or max(memory, step_time) > TOLERANCE else 0)


if __name__ == "__main__":
    main()
