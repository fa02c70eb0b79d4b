"""The unit's own command line and environment, with a socket standing in for systemd."""

import itertools
import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import pytest

from gateway.agents.running import drive, simple_proposer
from gateway.client import Client

pytestmark = pytest.mark.deploy


@pytest.fixture
def systemd(tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        listening.bind(str(tmp_path_factory.mktemp("run") / "notify"))
        listening.settimeout(60)
        yield listening


def messages(systemd):
    while True:
        yield from systemd.recv(4096).decode().splitlines()


def test_the_unit_reports_ready_feeds_the_watchdog_and_asks_for_time_to_get_home(
    unit, systemd, simulator_process, spawn, tmp_path
):
    def here(setting):
        setting = setting.replace("%i", "burnsim").replace("$OPTIONS", "--listen 127.0.0.1:0 --mode active")
        for top in ("etc", "var"):
            setting = setting.replace(f"/{top}/", f"{tmp_path}/{top}/")
        return setting.replace("/opt/safety-gateway/bin", str(Path(sys.executable).parent))

    plant = simulator_process()
    command = shlex.split(here(unit["ExecStart"][0]))
    Path(command[2]).parent.mkdir(parents=True)
    plant.plant_file.rename(command[2])
    environment = dict(here(each).split("=") for each in unit["Environment"])
    gateway = spawn(*command, env=os.environ | environment | {"NOTIFY_SOCKET": systemd.getsockname()})
    heard = messages(systemd)

    assert next(heard) == "READY=1"
    client = Client.from_data(here(f"/var/lib/{unit['StateDirectory'][0]}"))
    assert client.status()["ready"]
    assert list(Path(here(f"/var/cache/{unit['CacheDirectory'][0]}")).rglob("*.nbc"))
    assert list(itertools.islice(heard, 2)) == ["WATCHDOG=1"] * 2

    with client:
        replies = drive(client, simple_proposer("reckless", client.spec(), 0))
        assert any(each["state"]["fuel"] >= 0.6 for each in itertools.islice(replies, 2000))
    plant.process.send_signal(signal.SIGSTOP)  # so that the way home takes a while
    gateway.terminate()
    assert "STOPPING=1" in heard
    assert [next(heard), next(heard).partition("=")[0]] == ["WATCHDOG=1", "EXTEND_TIMEOUT_USEC"]
    plant.process.send_signal(signal.SIGCONT)
    assert gateway.wait() == 0
    assert plant.read("FuelSetpoint")[0] <= 0.5
