import asyncio

import pytest
from asyncua import Client, ua
from click.testing import CliRunner

from gateway.cli.main import main
from gateway.plantfile import HEARTBEAT, PERMIT, SEQUENCE, load, parse
from gateway.plantfile.link import open_plant
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text
from simulator.server import PlantServer


async def test_only_command_tags_can_be_written_and_nobody_is_admin():
    async with PlantServer(BurnSim()) as server:
        assert server.opcua.bserver.hostname == "127.0.0.1"
        written = set()
        async with Client(server.endpoint) as client:
            for name in server.controls.tags():
                node = client.get_node(f"ns=2;s={name}")
                try:
                    await node.write_value((await node.read_data_value()).Value)
                    written.add(name)
                except ua.uaerrors.BadNotWritable:
                    pass
            with pytest.raises(ua.uaerrors.BadTypeMismatch):
                await client.get_node("ns=2;s=FuelSetpoint").write_value("0.5")
            with pytest.raises(ua.uaerrors.BadNotWritable):
                await client.get_node("ns=2;s=Fatal").set_writable()
            with pytest.raises(ua.uaerrors.BadUserAccessDenied):
                await client.delete_nodes([client.get_node("ns=2;s=Fatal")])
        assert written == {"FuelSetpoint", "Sequence", "Heartbeat", "Mode"}
        admin = Client(server.endpoint)
        admin.set_user("admin")
        admin.set_password("any")
        with pytest.raises(ua.uaerrors.BadIdentityTokenRejected):
            await admin.connect()


@pytest.mark.parametrize("period", [0.01, 0.03, 0.1])
async def test_on_its_own_clock_the_watchdog_takes_over_and_gives_back(period):
    async with PlantServer(BurnSim(start=(0.1, 0.5)), period=period) as server:
        plant = open_plant(parse(plant_file_text(endpoint=server.endpoint, period=period)))
        await plant.connect()
        for takeovers in (1, 2):
            assert await plant.write({"fuel": 0.6, HEARTBEAT: takeovers}, 10) == {}
            while server.controls.takeovers < takeovers or not (await plant.read(10))[PERMIT].value:
                await asyncio.sleep(period)
            assert (await plant.read(10))["fuel"].value <= 0.5
        assert (server.controls.takeovers, server.controls.fatal) == (2, 0)
        await plant.close()


async def test_the_command_serves_counts_records_and_stops_cleanly(simulator_process):
    simulator = simulator_process()
    plant = open_plant(load(simulator.plant_file))
    await plant.connect()
    for step in range(1, 22):
        await plant.write({"fuel": min(step, 19) / 20, SEQUENCE: step}, 10)
    await plant.close()
    assert simulator.read("Steps", "Fatal") == [21, 1]
    assert simulator.commands()[1] == {"step": 1, "values": {"FuelSetpoint": 0.1, "Sequence": 2}, "refused": {}}
    simulator.process.terminate()
    assert "21 steps, 1 fatal" in simulator.process.stdout.read()
    assert simulator.process.wait() == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("simulate turbine", "Choose from burnsim"),
        ("simulate --period 0", "seconds"),
        ("simulate --period nan", "seconds"),
        ("simulate --takeover 1", "needs --period"),
        ("init --period 1 --takeover 0.5", "longer than"),
        ("init burnsim --endpoint localhost:4840", "opc.tcp://HOST:PORT"),
    ],
)
def test_wrong_arguments_get_a_plain_message(arguments, cause):
    result = CliRunner().invoke(main, arguments.split())
    assert result.exit_code == 2 and cause in result.output
