"""A whole step through the gateway, against the floor: one batched write and one batched read with no gateway.

python -m benchmarks.step [--rounds N] [--period SECONDS --seconds N]
"""

import contextlib
import http.client
import statistics
import tempfile
import time
from pathlib import Path

import click
import orjson
import uvloop
from asyncua import Client as OpcUaClient
from asyncua import ua

from benchmarks.service_probe import metrics, peak_megabytes
from gateway.agents.running import drive, simple_proposer
from gateway.cli import launch
from gateway.client import Client
from gateway.plantfile import ACK, HEARTBEAT, SEQUENCE, load
from gateway.plantfile.link import open_plant
from simulator.plants import plant_file_text

BATCH = 200
WARM_UP = 2000


@contextlib.contextmanager
def plant_and_file(folder, name, period=None, takeover=None):
    options = [f"--period={period}", f"--takeover={takeover}"] if period else []
    with launch.simulator("burnsim", *options) as plant:
        path = folder / f"{name}.toml"
        path.write_text(plant_file_text("burnsim", plant.endpoint, period, takeover))
        yield plant, path


async def library_floor(file):
    """asyncua's own batched calls, as a hand-written loop would use them."""
    times = []
    async with OpcUaClient(file.plant.endpoint) as client:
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


async def adapter_floor(file):
    """The same through the gateway's own adapter, which is leaner, and so the harder floor."""
    plant, times = open_plant(file), []
    await plant.connect()
    first = int((await plant.read(5))[ACK].value) + 1
    for count in range(first, first + BATCH):
        began = time.perf_counter()
        await plant.write({"fuel": 0.4 + count % 2 * 0.05, SEQUENCE: count, HEARTBEAT: count}, 5)
        await plant.read(5, counters=False)
        times.append(time.perf_counter() - began)
    await plant.close()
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


def over_http(client, token, propose):
    headers = {"Authorization": f"Bearer {token}"}
    with contextlib.closing(http.client.HTTPConnection(client.url.removeprefix("http://"))) as connection:

        def step(number, action):
            connection.request("POST", "/v1/step", orjson.dumps({"step": number, "action": action}), headers)
            return orjson.loads(connection.getresponse().read())

        return timed_steps(step, client.state()["step"], propose)


def lockstep(folder, rounds):
    data = folder / "data"
    with (
        plant_and_file(folder, "floor") as (_, floor_path),
        plant_and_file(folder, "plant") as (_, path),
        launch.gateway(path, data, "--mode=active") as process,
    ):
        client, token = Client.from_data(data), (data / "agent.token").read_text().strip()
        propose, floor_file = simple_proposer("reckless", client.spec(), 0), load(floor_path)

        def over_socket(count=BATCH):
            with client:
                return timed_steps(client.step, client.state()["step"], propose, count)

        over_socket(WARM_UP)
        before, fits = metrics(client), client.status()["fits"]
        ways = {
            "floor, asyncua": lambda: uvloop.run(library_floor(floor_file)),
            "floor, our adapter": lambda: uvloop.run(adapter_floor(floor_file)),
            "WebSocket": over_socket,
            "HTTP": lambda: over_http(client, token, propose),
        }
        times = {name: [] for name in ways}
        for _ in range(rounds):
            for name, way in ways.items():
                times[name] += way()
        floors = [statistics.median(times[name]) for name in list(ways)[:2]]
        print(f"{'µs a step':<20}{'median':>8}{'mean':>8}{'p99':>8}{'x asyncua':>11}{'x adapter':>11}")
        for name, each in times.items():
            figures = statistics.median(each), statistics.fmean(each), statistics.quantiles(each, n=100)[-1]
            ratios = "".join(f"{figures[0] / floor:>11.2f}" for floor in floors)
            print(f"{name:<20}" + "".join(f"{figure * 1e6:>8.0f}" for figure in figures) + ratios)
        after = metrics(client)
        quick, every = (
            after[key] - before[key]
            for key in ("gateway_decision_seconds_bucket 0.001", "gateway_decision_seconds_count")
        )
        fits = client.status()["fits"] - fits
        print(f"proposal to command within 1 ms: {quick / every:.2%} of {every:.0f} steps, with {fits} refits")
        print(f"the service's peak memory: {peak_megabytes(process.pid):.0f} MB")


def on_the_clock(folder, period, seconds):
    data = folder / "data"
    with (
        plant_and_file(folder, "plant", period, takeover=round(10 * period, 6)) as (plant, path),
        launch.gateway(path, data, "--mode=active"),
        Client.from_data(data) as client,
    ):
        end, scraped = time.monotonic() + seconds, 0.0
        for _ in drive(client, simple_proposer("reckless", client.spec(), 0)):
            if time.monotonic() > scraped + 1:
                found, scraped = metrics(client), time.monotonic()
                if scraped > end:
                    break
        late, ticks = found["gateway_late_ticks_total"], found["gateway_ticks_total"]
        print(f"period {period:g} s, a scrape a second: {late:.0f} of {ticks:.0f} ticks late ({late / ticks:.3%})")
        print(f"fatal transitions: {plant.finish()[1]}")


@click.command(help=__doc__)
@click.option("--rounds", default=25, show_default=True, help=f"Each way takes {BATCH} steps in turn, this often.")
@click.option("--period", type=float, help="Count late ticks at this period instead.")
@click.option("--seconds", default=600.0, show_default=True, help="With --period.")
def main(rounds, period, seconds):
    with tempfile.TemporaryDirectory() as folder:
        on_the_clock(Path(folder), period, seconds) if period else lockstep(Path(folder), rounds)


if __name__ == "__main__":
    main()
