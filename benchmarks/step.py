"""A whole step through the gateway, against the floor: one batched write and one batched read with no gateway.

python -m benchmarks.step [--rounds N]
"""

import contextlib
import http.client
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import orjson
import uvloop
from asyncua import Client as OpcUaClient
from asyncua import ua

from benchmarks.faulty_gateway import PROGRAM
from benchmarks.service_probe import metrics
from gateway.agents.running import simple_proposer
from gateway.cli import launch
from gateway.client import Client
from gateway.plantfile import load
from simulator.plants import plant_file_text

BATCH, ROUNDS = 200, 25
WARM_UP = 2000


@contextlib.contextmanager
def plant_and_file(folder, name, period=None, takeover=None):
    options = [f"--period={period}", f"--takeover={takeover}"] if period else []
    with launch.simulator("burnsim", *options) as plant:
        path = folder / f"{name}.toml"
        path.write_text(plant_file_text("burnsim", plant.endpoint, period, takeover))
        yield plant, path


async def floor(file):
    """asyncua's own batched calls, as a hand-written loop would use them, on the tags that a step writes and reads."""
    times = []
    client = OpcUaClient(file.plant.endpoint)
    client.session_timeout = 60_000  # the server would cut the default down, and asyncua warn of that
    async with client:
        index = await client.get_namespace_index("urn:burnsim")
        fuel, sequence, beat, ack, humming = (
            client.get_node(f"ns={index};s={name}")
            for name in ("FuelSetpoint", "Sequence", "Heartbeat", "Ack", "Humming")
        )
        first = await sequence.read_value() + 1
        for count in range(first, first + BATCH):
            began = time.perf_counter()
            number = ua.DataValue(ua.Variant(count, ua.VariantType.Int32), StatusCode=None)
            setpoint = ua.DataValue(ua.Variant(0.4 + count % 2 * 0.05, ua.VariantType.Double), StatusCode=None)
            await client.write_values([fuel, sequence, beat], [setpoint, number, number])
            await client.read_attributes([ack, humming, fuel])
            times.append(time.perf_counter() - began)
    return times


def timed_steps(step, first, propose, count=BATCH):
    times = []
    for number in range(first, first + count):
        action = propose(())
        began = time.perf_counter()
        reply = step(number, action)
        times.append(time.perf_counter() - began)
        if reply.get("step") != number + 1:
            raise SystemExit(f"unexpected reply: {reply}")
    return times


def over_socket(client, propose, count=BATCH):
    with client:
        return timed_steps(client.step, client.state()["step"], propose, count)


def over_http(client, token, propose):
    headers = {"Authorization": f"Bearer {token}"}
    with contextlib.closing(http.client.HTTPConnection(client.url.removeprefix("http://"))) as connection:

        def step(number, action):
            connection.request("POST", "/v1/step", orjson.dumps({"step": number, "action": action}), headers)
            return orjson.loads(connection.getresponse().read())

        return timed_steps(step, client.state()["step"], propose)


def step_times(rounds=ROUNDS):
    """The seconds of each step, by way. The ways take turns."""
    with (
        tempfile.TemporaryDirectory() as temporary,
        plant_and_file(folder := Path(temporary), "floor") as (_, floor_path),
        plant_and_file(folder, "plant") as (_, path),
        launch.gateway(path, data := folder / "data", "--mode=active"),
    ):
        client, token = Client.from_data(data), (data / "agent.token").read_text().strip()
        propose, floor_file = simple_proposer("reckless", client.spec(), 0), load(floor_path)
        over_socket(client, propose, WARM_UP)
        ways = {
            "floor": lambda: uvloop.run(floor(floor_file)),
            "WebSocket": lambda: over_socket(client, propose),
            "HTTP": lambda: over_http(client, token, propose),
        }
        times = {name: [] for name in ways}
        for _ in range(rounds):
            for name, way in ways.items():
                times[name] += way()[1:]  # the first connects, and waits for the other way's agent to have gone
    return times


class Promptness(NamedTuple):
    share: float
    """Of the commands that left within 1 ms of their proposal's arrival, by the gateway's own histogram."""
    steps: int
    fits: int


def while_refitting(steps=10_000):
    """Each fit starts as the last one ends, so every step falls within one."""
    with (
        tempfile.TemporaryDirectory() as temporary,
        plant_and_file(Path(temporary), "plant") as (_, path),
        launch.gateway(path, data := Path(temporary, "data"), "--mode=active", program=PROGRAM),
    ):
        client = Client.from_data(data)
        propose = simple_proposer("reckless", client.spec(), 0)
        (data / "learner_busy").touch()
        over_socket(client, propose, WARM_UP)
        before, fits = metrics(client), client.status()["fits"]
        over_socket(client, propose, steps)
        after, bucket = metrics(client), "gateway_decision_seconds_bucket 0.001"
        status = client.status()
        if status["alarms"] or status["fits"] == fits:
            raise SystemExit(f"the steps did not fall within fits: {status}")
        return Promptness((after[bucket] - before[bucket]) / steps, steps, status["fits"] - fits)


@click.command(help=__doc__)
@click.option("--rounds", default=ROUNDS, show_default=True, help=f"Each way takes {BATCH} steps in turn, this often.")
def main(rounds):
    times = step_times(rounds)
    print(f"{'µs a step':<12}{'median':>8}{'mean':>8}{'p99':>8}{'x floor':>9}")
    for name, each in times.items():
        figures = statistics.median(each), statistics.fmean(each), statistics.quantiles(each, n=100)[-1]
        ratio = figures[0] / statistics.median(times["floor"])
        print(f"{name:<12}" + "".join(f"{figure * 1e6:>8.0f}" for figure in figures) + f"{ratio:>9.2f}")
    share, steps, fits = while_refitting()
    print(f"proposal to command within 1 ms: {share:.2%} of {steps} steps, during {fits} fits")


if __name__ == "__main__":
    main()
