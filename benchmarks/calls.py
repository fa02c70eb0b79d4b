"""Times the API's calls against a running service, as a client sees them."""

import contextlib
import http.client
import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator

from benchmarks.workload import Service
from gateway.agents.running import drive, simple_proposer
from gateway.client import Client
from gateway.console.trends import KEPT

REPEATS = 31
PAUSE_SECONDS, SCRAPE_PAUSE_SECONDS = 0.003, 0.025
"""Between calls, which keeps them below the rate at which the service delays a caller."""

Ask = Callable[..., bytes]


@contextlib.contextmanager
def _connection(service: Service) -> Iterator[Ask]:
    token = (service.data / "operator.token").read_text().strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection(service.operator.url.removeprefix("http://"))) as connection:

        def ask(path: str, body: object = None) -> bytes:
            connection.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None, headers)
            response = connection.getresponse()
            content = response.read()
            if response.status != 200:
                raise RuntimeError(f"{path} answered {response.status}: {content!r}")
            return content

        yield ask


def median_seconds(service: Service, *requests: tuple[str, object] | str) -> float:
    """Of making these requests in turn on a connection that stays open. One with a body is a POST."""
    times = []
    with _connection(service) as ask:
        for _ in range(REPEATS):
            time.sleep(SCRAPE_PAUSE_SECONDS if "/metrics" in requests else PAUSE_SECONDS * len(requests))
            began = time.perf_counter()
            for each in requests:
                ask(each) if isinstance(each, str) else ask(*each)
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def feed_seconds(service: Service, steps: int, *, opening: bool) -> float:
    """The console's feed after that many steps: all that the service keeps of them, or only what is new."""
    with Client.from_data(service.data) as agent:
        for _ in itertools.islice(drive(agent, simple_proposer("random", agent.spec(), 0)), min(steps, KEPT)):
            pass
    cursor = {} if opening else service.operator.request("GET", "/v1/console/feed")["cursor"]
    return median_seconds(service, "/v1/console/feed?" + "&".join(f"{key}={value}" for key, value in cursor.items()))


def first_map_seconds(service: Service) -> float:
    """A map is drawn in the background, so this is the wait until a console has one to show."""
    with _connection(service) as ask:
        began = time.perf_counter()
        while json.loads(ask("/v1/console/map?x=1&y=6"))["map"] is None:
            if time.perf_counter() - began > 60:
                raise RuntimeError("no map was drawn")
            time.sleep(PAUSE_SECONDS)
        return time.perf_counter() - began
