"""The gateway against a server that shares no code with it."""

import asyncio
import tomllib

import pytest
from click.testing import CliRunner

from gateway.cli.main import main
from gateway.plantfile import ACK, HEARTBEAT, SEQUENCE, load
from gateway.plantfile.link import open_plant
from tests.adapters.whole_loop import push, serving

pytestmark = pytest.mark.interop


def gateway(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("policy", [None, "Basic256Sha256"])
def test_init_and_check_read_the_server_and_write_nothing(node_server, policy):
    server = node_server(policy)
    security = ["--security", server.plant_file] if policy else []
    drafted = tomllib.loads(gateway("init", "--endpoint", server.endpoint, *security).stdout)
    assert drafted["sensors"] == {"humming": {"node": "nsu=urn:burnsim;s=Humming", "unit": "bar", "range": [0, 8]}}
    assert list(drafted["actuators"]) == ["fuel_setpoint"]
    result = gateway("check", server.plant_file)
    assert result.exit_code == 0, result.output
    assert server.finish()["writes"] == 0


def test_a_server_that_does_not_trust_the_gateway_yet_is_explained(node_server):
    result = gateway("check", node_server("Basic256Sha256", trusting=False).plant_file)
    assert result.exit_code == 2 and "the gateway's certificate" in result.stderr


@pytest.mark.parametrize(
    ("policy", "login"), [("Aes128Sha256RsaOaep", "certificate"), ("Aes256Sha256RsaPss", "password")]
)
def test_the_newer_policies_carry_commands(node_server, policy, login):
    plant = open_plant(load(node_server(policy, login).plant_file))

    async def drive():
        await plant.connect()
        assert await plant.write({"fuel": 0.4, SEQUENCE: 1, HEARTBEAT: 1}, 10) == {}
        readings = await plant.read(10)
        await plant.close()
        return [readings[name].value for name in ("humming", "fuel", ACK)]

    assert asyncio.run(drive()) == [0.08, 0.4, 1]


@pytest.mark.parametrize(("policy", "period"), [(None, None), ("Basic256Sha256", None), ("Aes256Sha256RsaPss", 0.1)])
def test_a_pushing_agent_cannot_break_the_plant(node_server, tmp_path, policy, period):
    server, data = node_server(policy, period=period), tmp_path / "data"
    with serving(server.plant_file, data) as client:
        replies = push(client, 150 if period else 400)
    counts = server.finish()
    assert counts["fatal"] == 0 and counts["steps"] >= len(replies)
    assert max(each["state"]["humming"] for each in replies) > (0.2 if period else 2)
    assert {each["controller"] for each in replies} == {"agent", "backup"}
    assert gateway("audit", "--data", data).exit_code == 0
    assert not [path for path in data.rglob("*") if path.is_file() and b"word#1" in path.read_bytes()]
