"""Times a restart on a long journal, from the start of the process to its first step, after a stop and after kill -9.

python -m benchmarks.restart [--steps N]

The journal is one recorded run, written over and over with new step numbers. It takes about 0.6 GB for each million
steps, in the temporary folder. The kill comes just before a snapshot is due, which is the worst moment.
"""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from benchmarks.recording import prolong, record
from benchmarks.service_probe import peak_megabytes
from benchmarks.step import plant_and_file, timed_steps
from gateway.agents.running import simple_proposer
from gateway.cli import launch
from gateway.client import Client
from gateway.service.judging import snapshots
from simulator.burnsim import BurnSim

RUN = 20_000
STEPS = 10_000_000


class Start(NamedTuple):
    seconds: float
    megabytes: float


def build(data, plant_file, steps):
    proposals = np.random.default_rng(0).choice(3, min(RUN, steps), p=(0.15, 0.15, 0.7)).tolist()
    record(data, plant_file, BurnSim(), proposals)
    prolong(data, steps)


def start(path, data, *, then_steps=0):
    """With `then_steps` the gateway takes that many, and is killed."""
    began = time.monotonic()
    with launch.gateway(path, data, "--mode=active") as process, Client.from_data(data) as client:
        reply = client.step(client.active_state()["step"], "keep")
        found = Start(time.monotonic() - began, peak_megabytes(process.pid))
        if then_steps:
            timed_steps(client.step, reply["step"], simple_proposer("reckless", client.spec(), 0), then_steps)
            process.kill()
    return found


def restarts(steps=STEPS):
    with tempfile.TemporaryDirectory() as folder, plant_and_file(Path(folder), "plant") as (_, path):
        data = Path(folder, "data")
        build(data, path.read_text(), steps)
        launch.START_SECONDS += steps / 10_000
        return {
            "with no snapshot": start(path, data),
            "after a clean stop": start(path, data, then_steps=snapshots.INTERVAL // 2 - 100),
            "after kill -9": start(path, data),
        }


@click.command(help=__doc__)
@click.option("--steps", default=STEPS, show_default=True, type=click.IntRange(100))
def main(steps):
    for label, (seconds, peak) in restarts(steps).items():
        print(f"{label:<20}{seconds:>7.1f} s{peak:>6.0f} MB")


if __name__ == "__main__":
    main()
