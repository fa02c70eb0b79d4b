"""Times a restart on a long journal, from the start of the process to its first step, after a stop and after kill -9.

python -m benchmarks.restart [--steps N]

The journal is one recorded run, written over and over with new step numbers. It takes about 0.6 GB for each million
steps, in the temporary folder. The kill comes just before a snapshot is due, which is the worst moment.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np

from benchmarks.recording import record
from benchmarks.service_probe import peak_megabytes
from benchmarks.step import plant_and_file, timed_steps
from gateway.agents.running import simple_proposer
from gateway.cli import launch
from gateway.client import Client
from gateway.journal import DecisionRecord, OutcomeRecord, Reader, Writer
from gateway.service.judging import snapshots
from simulator.burnsim import BurnSim

RUN = 20_000
SECONDS, MEGABYTES = 5.0, 500


def build(data, plant_file, steps):
    proposals = np.random.default_rng(0).choice(3, min(RUN, steps), p=(0.15, 0.15, 0.7)).tolist()
    record(data, plant_file, BurnSim(), proposals)
    with Reader(data) as reader:
        run = [each for _, each in reader.records() if isinstance(each, DecisionRecord | OutcomeRecord)]
    with Writer(data) as writer:
        for first in range(RUN, steps, RUN):
            again = itertools.islice(run, 2 * (steps - first))
            writer.write_all(each._replace(time=each.time + first, step=each.step + first) for each in again)


def start(label, path, data, *, then_steps=0):
    """Whether it met the targets. With `then_steps` the gateway takes that many, and is killed."""
    began = time.monotonic()
    with launch.gateway(path, data, "--mode=active") as process, Client.from_data(data) as client:
        reply = client.step(client.active_state()["step"], "keep")
        seconds, peak = time.monotonic() - began, peak_megabytes(process.pid)
        print(f"{label:<28}{seconds:>7.1f} s{peak:>6.0f} MB, at step {reply['step']:,}", flush=True)
        if then_steps:
            timed_steps(client.step, reply["step"], simple_proposer("reckless", client.spec(), 0), then_steps)
            process.kill()
    return seconds <= SECONDS and peak <= MEGABYTES


@click.command(help=__doc__)
@click.option("--steps", default=10_000_000, show_default=True, type=click.IntRange(100))
def main(steps):
    with tempfile.TemporaryDirectory() as folder, plant_and_file(Path(folder), "plant") as (_, path):
        data, began = Path(folder, "data"), time.monotonic()
        build(data, path.read_text(), steps)
        size = sum(each.stat().st_size for each in data.iterdir()) / 1e9
        print(f"wrote {steps:,} steps, {size:.2f} GB, in {time.monotonic() - began:.0f} s", flush=True)
        launch.START_SECONDS += steps / 10_000
        start("with no snapshot (no target)", path, data)
        met = start("after a clean stop", path, data, then_steps=snapshots.INTERVAL // 2 - 100)
        met &= start("after kill -9", path, data)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
