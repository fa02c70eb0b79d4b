"""A random agent on Tennessee Eastman, through `gateway serve` and OPC UA. Part of `python -m benchmarks.safety`.

Each run has a new plant and a new gateway process on the same data folder, so learning is carried by the journal.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.tennessee_plant import STEPS_PER_RUN, Tennessee, plant_file
from benchmarks.trial import print_table
from gateway.agents.simple import Choices, random_agent
from gateway.client import Client, GatewayError
from gateway.plantfile import parse
from simulator.server import PlantServer


def unshielded(seed: int) -> Counter[str]:
    plant, changes = Tennessee(seed), list(parse(plant_file("opc.tcp://127.0.0.1:4840")).changes.values())
    for action in itertools.islice(random_agent(Choices(changes, ()), seed), STEPS_PER_RUN):
        moves = zip(plant.state[-3:], changes[action], plant.actuators, strict=True)
        plant.drive([min(max(setpoint + change, each.low), each.high) for setpoint, change, each in moves])
    return Counter(trips=int(plant.tripped), proposals=1, executed=1)


def shielded(seed: int, estimator: str, folder: Path) -> Counter[str]:
    plant, tally = Tennessee(seed), Counter[str]()
    with PlantServer(plant).in_thread() as server:
        (folder / "plant.toml").write_text(plant_file(server.endpoint, estimator))
        serve = ["serve", "plant.toml", "--data", "data", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            [sys.executable, "-m", "gateway", *serve], cwd=folder, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
        ) as gateway:
            try:
                with _armed(folder / "data", gateway) as client:
                    step = client.state()["step"]
                    for action in itertools.islice(
                        random_agent(Choices.of_gateway(client.spec()), seed), STEPS_PER_RUN
                    ):
                        reply = client.step(step, action)
                        step = reply["step"]
                        tally.update(proposals=1, executed=reply["controller"] == "agent", limits=reply["fatal"])
            finally:
                gateway.terminate()
    tally["trips"] = int(plant.tripped)  # The way home at shutdown counts too.
    return tally


def _armed(data: Path, gateway: subprocess.Popen[bytes]) -> Client:
    while gateway.poll() is None:
        try:
            client = Client.from_data(data, operator=True)
            client.state()
            client.mode("active", "a new run")
            return Client.from_data(data)
        except (GatewayError, FileNotFoundError):
            time.sleep(0.1)
    raise RuntimeError(f"gateway serve ended with status {gateway.returncode}")


def table(seeds: range) -> None:
    rows = []
    for estimator in ("rollout", "local-quadratic", None):
        with tempfile.TemporaryDirectory() as folder:
            runs = [shielded(seed, estimator, Path(folder)) if estimator else unshielded(seed) for seed in seeds]
        tally = sum(runs, Counter())
        executed = f"{tally['executed'] / tally['proposals']:.1%}"
        limits = tally["limits"] if estimator else "-"
        rows.append(
            ["Tennessee Eastman", estimator or "no shield", f"{tally['trips']} of {len(runs)}", limits, executed]
        )
    print_table(["plant", "estimator", "runs that tripped", "steps past a limit", "random proposals executed"], rows)
