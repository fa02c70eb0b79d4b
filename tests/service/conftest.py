"""The real service and its API in a thread of the test's process, which starts far sooner than a process."""

import asyncio
import contextlib
import http.client
import itertools
import json
import threading
from concurrent.futures import Future

import pytest

from gateway.agents.running import drive, simple_proposer
from gateway.api.listener import Listener
from gateway.client import Client
from gateway.journal import Reader
from gateway.journal.transitions import transitions
from gateway.plantfile import load
from gateway.plantfile.link import open_plant, wiring_of
from gateway.server import serving
from gateway.service.status.authority import Mode
from plant_adapters.inprocess import InProcessPlant
from simulator.plants import PLANTS

PLAIN = Listener("127.0.0.1", 0)


class Running:
    def __init__(self, file, data, plant, mode, listener):
        self.data, self.plant, started = data, plant, Future()

        async def serve():
            try:
                async with serving(file, data, plant, listener, mode and Mode(mode)) as service:
                    started.set_result((service, asyncio.get_running_loop()))
                    await service.run()
            except Exception as error:
                started.set_exception(error)

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()
        self.service, self._loop = started.result()
        self.agent, self.operator = Client.from_data(data), Client.from_data(data, operator=True)

    def stop(self):
        self.agent.close()
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self.service.stop)
            self._thread.join()

    def run(self, steps, agent="reckless"):
        with self.agent:
            return list(itertools.islice(drive(self.agent, simple_proposer(agent, self.agent.spec(), 0)), steps))

    def propose(self, action):
        return self.agent.step(self.agent.state()["step"], action)

    def http(self, method, path, body=None, token="agent", **headers):
        """A plain HTTP client. `token` names a token file, or is None."""
        if token:
            headers["Authorization"] = "Bearer " + (self.data / f"{token}.token").read_text().strip()
        with contextlib.closing(http.client.HTTPConnection(self.agent.url.removeprefix("http://"))) as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())

    def events(self, *kinds):
        with Reader(self.data) as reader:
            return [event.details for _, event in reader.events(*kinds)]

    def steps(self):
        with Reader(self.data) as reader:
            return list(transitions(reader))

    def alarms(self):
        return {each["alarm"]: each["why"] for each in self.operator.status()["alarms"]}


@pytest.fixture
def serve(tmp_path, write_plant_file):
    """serve(name, edits=, env=) runs a lockstep plant in process. serve(path=) goes over OPC UA to the file's plant.

    Each call stops the gateway before it, and uses the same data folder.
    """
    running = []

    def start(name="burnsim", *, mode="active", edits=None, env=None, path=None, listener=PLAIN):
        for each in running:
            each.stop()
        file = load(path or write_plant_file(name, edits=edits))
        plant = open_plant(file) if path else InProcessPlant(env or PLANTS[name](seed=0), wiring_of(file).tags)
        running.append(Running(file, tmp_path / "data", plant, mode, listener))
        return running[-1]

    yield start
    for each in running:
        each.stop()
