"""Late ticks on a short period, with a reckless agent, a scrape every second and a console open in Chromium.

python -m benchmarks.ticks [--period SECONDS] [--seconds N]
"""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
from playwright.sync_api import expect, sync_playwright

from benchmarks.service_probe import metrics
from benchmarks.step import plant_and_file
from gateway.agents.running import drive, simple_proposer
from gateway.cli import launch
from gateway.client import Client

PERIOD, SECONDS = 0.01, 600.0


class Ticks(NamedTuple):
    late: int
    count: int
    fatal: int


@contextlib.contextmanager
def open_console(url, token):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        raise click.ClickException("This needs Chromium on PATH.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]).new_page()
        page.goto(f"{url}/#token={token}")
        expect(page.locator(".reading b").first).to_be_visible()
        yield


def late_ticks(period=PERIOD, seconds=SECONDS):
    """Counted from when the console is up. The gateway takes control only then."""
    with (
        tempfile.TemporaryDirectory() as folder,
        plant_and_file(Path(folder), "plant", period, takeover=round(10 * period, 6)) as (plant, path),
        launch.gateway(path, data := Path(folder, "data")),
        Client.from_data(data) as client,
        open_console(client.url, (data / "operator.token").read_text().strip()),
    ):
        Client.from_data(data, operator=True).mode("active")
        first, scraped = metrics(client), time.monotonic()
        end = scraped + seconds
        for _ in drive(client, simple_proposer("reckless", client.spec(), 0)):
            if time.monotonic() > scraped + 1:
                last, scraped = metrics(client), time.monotonic()
                if scraped > end:
                    break
        late, count = (int(last[key] - first[key]) for key in ("gateway_late_ticks_total", "gateway_ticks_total"))
        return Ticks(late, count, plant.finish()[1])


@click.command(help=__doc__)
@click.option("--period", default=PERIOD, show_default=True)
@click.option("--seconds", default=SECONDS, show_default=True)
def main(period, seconds):
    late, count, fatal = late_ticks(period, seconds)
    print(f"{late} of {count} ticks late ({late / count:.3%}), {fatal} fatal transitions")


if __name__ == "__main__":
    main()
