"""Simulated plants for every test: in a thread of this process, or as a process of their own."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest


@pytest.fixture
def write_plant_file(tmp_path):
    """write_plant_file(name, endpoint, period, takeover, edits={old: new}) -> the path of a bundled plant's file."""
    from simulator.plants import plant_file_text

    def write(*args, edits=None, **options):
        text = plant_file_text(*args, **options)
        for old, new in (edits or {}).items():
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / f"plant{len(list(tmp_path.glob('plant*.toml'))) or ''}.toml"
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def plant_server(write_plant_file):
    """plant_server(name, period=, takeover=, edits=, **env_options) -> (a PlantServer in a thread, its plant file)."""
    from simulator.plants import PLANTS
    from simulator.server import PlantServer

    with contextlib.ExitStack() as stack:

        def start(name="burnsim", *, period=None, takeover=None, edits=None, kind=PlantServer, **options):
            server = stack.enter_context(kind(PLANTS[name](**options), period=period, takeover=takeover).in_thread())
            return server, write_plant_file(name, server.endpoint, period, takeover, edits=edits)

        yield start


class SimulatorProcess(NamedTuple):
    process: subprocess.Popen
    endpoint: str
    plant_file: Path
    record: Path

    def commands(self):
        """Every write request so far: its `step`, its `values` by node, and what was `refused`."""
        return [json.loads(line) for line in self.record.read_text().split("\n")[:-1]]

    def read(self, *nodes):
        """The plant's own word, such as read("Steps", "Fatal", "Takeovers")."""
        from asyncua.sync import Client

        with Client(self.endpoint) as client:
            index = len(client.get_namespace_array()) - 1
            return [client.get_node(f"ns={index};s={node}").read_value() for node in nodes]


@pytest.fixture
def simulator_process(write_plant_file, tmp_path):
    """simulator_process(name, period=, takeover=, port=, edits=) -> a running `gateway simulate`."""
    with contextlib.ExitStack() as stack:

        def start(name="burnsim", *, period=None, takeover=None, port=0, edits=None):
            record = tmp_path / f"commands{len(list(tmp_path.glob('commands*')))}.jsonl"
            options = {"port": port, "period": period, "takeover": takeover, "seed": 0, "record": record}
            flags = [f"--{key}={value}" for key, value in options.items() if value is not None]
            command = [sys.executable, "-m", "gateway", "simulate", name, *flags]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            endpoint = process.stdout.readline().split()[-1]
            plant_file = write_plant_file(name, endpoint, period, takeover, edits=edits)
            return SimulatorProcess(process, endpoint, plant_file, record)

        yield start
