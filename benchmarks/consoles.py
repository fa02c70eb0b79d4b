"""Late ticks with consoles open and with none, in alternating spells on one gateway that a reckless agent drives.

Each console makes the requests that the page makes, as often, and is opened afresh in every spell. No browser runs,
since operators' browsers are on other machines.

python -m benchmarks.consoles [--consoles N] [--period SECONDS] [--rounds N] [--seconds N] [--python-backup]
"""

import asyncio
import contextlib
import itertools
import os
import re
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import aiohttp
import click

from benchmarks.service_probe import metrics
from benchmarks.step import plant_and_file
from gateway.agents.running import drive, simple_proposer
from gateway.cli import launch
from gateway.client import Client

FEED_SECONDS, FEEDS_PER_MAP = 0.25, 4
WARM_UP_SECONDS = 5


async def watch(url, token, number, seconds, count):
    end, cursor, drawn = time.monotonic() + seconds, {}, set()
    await asyncio.sleep(number * FEED_SECONDS / 10)
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}, raise_for_status=True) as web:
        for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            async with web.get("/v1/console/feed", params=cursor) as response:
                cursor = (await response.json())["cursor"]
            count["frames"] += 1
            if turn % FEEDS_PER_MAP == 0:
                async with web.get("/v1/console/map", params={"x": number % 2, "y": 1 - number % 2}) as response:
                    area = (await response.json())["map"]
                drawn |= {area["time"]} if area else set()
            await asyncio.sleep(FEED_SECONDS)
    count["maps"] += len(drawn)


async def spell(url, token, consoles, seconds, count):
    await asyncio.gather(asyncio.sleep(seconds), *(watch(url, token, n, seconds, count) for n in range(consoles)))


@contextlib.contextmanager
def plant_file(folder, period, python_backup):
    with plant_and_file(folder, "plant", period, takeover=round(10 * period, 6)) as (_, path):
        if python_backup:
            (folder / "steady.py").write_text(
                'def act(s):\n    return "increase" if s["fuel"] <= 0.4 else "decrease"\n'
            )
            path.write_text(re.sub(r"(?m)^rule = .*", 'python = "steady:act"', path.read_text()))
        yield path


def run_agent(data, done):
    with Client.from_data(data) as client:
        for _ in drive(client, simple_proposer("reckless", client.spec(), 0)):
            if done.is_set():
                return


def totals(client, pid):
    found, stat = metrics(client), Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return Counter(
        ticks=found["gateway_ticks_total"],
        late=found["gateway_late_ticks_total"],
        cpu=(int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"),
        seconds=time.monotonic(),
    )


@click.command(help=__doc__)
@click.option("--consoles", default=10, type=click.IntRange(1), show_default=True)
@click.option("--period", default=0.05, show_default=True)
@click.option("--rounds", default=10, show_default=True, help="Of one spell without consoles and one with.")
@click.option("--seconds", default=30.0, show_default=True, help="Of each spell.")
@click.option("--python-backup", is_flag=True, help="The same backup as a function, which maps have to call too.")
def main(consoles, period, rounds, seconds, python_backup):
    counts, done = {0: Counter(), consoles: Counter()}, threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        plant_file(Path(folder), period, python_backup) as path,
        launch.gateway(path, data := Path(folder) / "data", "--mode=active") as process,
        Client.from_data(data) as client,
    ):
        token = (data / "operator.token").read_text().strip()
        agent = threading.Thread(target=run_agent, args=(data, done), daemon=True)
        agent.start()
        time.sleep(WARM_UP_SECONDS)
        for _, (number, count) in itertools.product(range(rounds), counts.items()):
            count.subtract(totals(client, process.pid))
            asyncio.run(spell(client.url, token, number, seconds, count))
            count.update(totals(client, process.pid))
        if not agent.is_alive():
            raise SystemExit("The agent stopped early, so the figures would not be those of a working gateway.")
        done.set()
        agent.join()
    print(f"period {period:g} s\nconsoles   ticks    late  frames    maps  gateway's CPU")
    for number, count in counts.items():
        figures = "".join(f"{count[key]:>8.0f}" for key in ("ticks", "late", "frames", "maps"))
        print(f"{number:>8}{figures}{count['cpu'] / count['seconds']:>15.1%}")


if __name__ == "__main__":
    main()
