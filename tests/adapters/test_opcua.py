import asyncio
import gc
import math
import socket
from datetime import UTC, datetime

import pytest
from asyncua import ua
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.plantfile import ACK, HEARTBEAT, SEQUENCE, parse
from gateway.plantfile.link import open_plant, wiring_of
from plant_adapters.inprocess import InProcessPlant
from plant_adapters.opcua import numbers, session, wire
from plant_adapters.opcua.plant import OpcUaPlant
from plant_adapters.protocol import PlantMismatch, PlantUnreachable, Reading, Role, Tag
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text
from simulator.server import PlantServer
from tests.adapters.picky import PickyServer

AMPLE = 10
COUNTERS = (SEQUENCE, HEARTBEAT)


def link(server):
    return open_plant(parse(plant_file_text(endpoint=server.endpoint)))


async def settled(plant):
    while (readings := await plant.read(AMPLE))["humming"].fault:
        await asyncio.sleep(0.02)
    return readings


async def climb(plant, notches):
    for notch in notches:
        assert await plant.write({"fuel": notch / 20, SEQUENCE: notch, HEARTBEAT: notch}, AMPLE) == {}
        readings = await plant.read(AMPLE)
        assert (readings["fuel"], readings[ACK]) == (Reading(notch / 20), Reading(notch))
    return readings


async def test_the_in_process_plant_reads_like_the_served_one():
    async with PlantServer(BurnSim()) as server:
        served = link(server)
        local = InProcessPlant(BurnSim(), wiring_of(parse(plant_file_text())).tags)
        await served.connect()
        assert not server.controls.commands
        there, here = await climb(served, range(1, 15)), await climb(local, range(1, 15))
        assert list(there.items()) == list(here.items())
        assert list(there) == ["humming", "fuel", SEQUENCE, ACK, HEARTBEAT]
        assert list(server.controls.commands[-1].values) == ["FuelSetpoint", "Sequence", "Heartbeat"]
        await served.close()


async def test_quality_and_write_statuses_are_reported():
    async with PlantServer(BurnSim()) as server:
        plant = link(server)
        await plant.connect()
        for forced, fault in [
            ((1.0, "BadSensorFailure"), "BadSensorFailure"),
            ((1.0, "UncertainLastUsableValue"), "UncertainLastUsableValue"),
            ((math.nan, "Good"), "NotFinite"),
            ((math.inf, "Good"), "NotFinite"),
            ((1.0, "Good"), None),
        ]:
            server.forced["Humming"] = forced
            assert (await plant.read(AMPLE))["humming"].fault == fault
        assert await plant.write({"fuel": 2.0, HEARTBEAT: 1}, AMPLE) == {"fuel": "GoodClamped"}
        server.controls.permit = False
        assert await plant.write({"fuel": 0.1}, AMPLE) == {"fuel": "BadInvalidState"}
        for values in ({"fuel": math.nan}, {"humming": 0.0}):
            with pytest.raises(ValueError):
                await plant.write(values, AMPLE)
        assert len(server.controls.commands) == 2
        await plant.close()


async def test_every_unfit_tag_is_named_at_connect():
    async with PlantServer(BurnSim()) as server:
        tags = {
            "missing": Tag("nsu=urn:burnsim;s=No;pe=1"),
            "namespace": Tag("nsu=urn:elsewhere;s=Humming"),
            "folder": Tag("nsu=urn:burnsim;s=Plant"),
            "text": Tag("i=2261"),
            "readonly": Tag("nsu=urn:burnsim;s=Humming", Role.SETPOINT),
            "coarse": Tag("nsu=urn:burnsim;s=Mode", Role.SETPOINT, values=(0, 0.05)),
            "fine": Tag("nsu=urn:burnsim;s=Sequence", Role.COUNTER),
            "twin": Tag("ns=2;s=Sequence"),
            "huge": Tag("ns=2;i=9999999999"),
        }
        with pytest.raises(PlantMismatch) as caught:
            await OpcUaPlant(server.endpoint, tags).connect()
    found = dict(problem.split(": ", 1) for problem in caught.value.problems)
    expected = {
        "missing": "no such node",
        "namespace": "It has: urn:freeopcua:python:server, urn:burnsim",
        "folder": "not a variable",
        "text": "String",
        "readonly": "cannot be written",
        "coarse": "Int32, which cannot hold 0.05",
        "twin": "same node as fine",
        "huge": "not a node id",
    }
    assert found.keys() == expected.keys()
    assert {name: found[name] for name in found if expected[name] not in found[name]} == {}


class Slow(PlantServer):
    def __init__(self, env):
        super().__init__(env)
        self.release = asyncio.Event()

    async def write(self, request, user):
        if request.NodesToWrite[0].NodeId.NamespaceIndex:
            await self.release.wait()
        return await super().write(request, user)


async def test_a_write_that_times_out_is_sent_once_and_seen_on_read_back():
    async with Slow(BurnSim()) as server:
        plant = link(server)
        await plant.connect()
        with pytest.raises(PlantUnreachable, match=r"did not answer a write within 0\.05 s"):
            await plant.write({"fuel": 0.05, SEQUENCE: 1}, 0.05)
        with pytest.raises(PlantUnreachable, match="No time left"):
            await plant.write({"fuel": 0.1, SEQUENCE: 2}, 0)
        server.release.set()
        assert (await plant.read(AMPLE))["fuel"].value == 0.05
        assert len(server.controls.commands) == 1
        await plant.close()


async def test_a_peer_that_is_silent_or_absent_or_no_opcua_server_is_unreachable(monkeypatch):
    monkeypatch.setattr(session, "CONNECT_SECONDS", 0.3)

    def web_server(reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        async with await asyncio.start_server(web_server, "127.0.0.1", 0) as web:
            for peer in (silent, absent, web.sockets[0]):
                plant = OpcUaPlant(f"opc.tcp://127.0.0.1:{peer.getsockname()[1]}", {})
                with pytest.raises(PlantUnreachable, match=str(peer.getsockname()[1])):
                    await plant.connect()
                with pytest.raises(PlantUnreachable):
                    await plant.read(1)
                await plant.close()


@pytest.mark.parametrize("states_its_limit", [True, False])
async def test_a_picky_server_is_driven_across_a_restart(states_its_limit):
    server = PickyServer(BurnSim())
    server.states_its_limit, server.bad_seconds = states_its_limit, 1000
    async with server:
        plant = link(server)
        await plant.connect()
        assert (await plant.read(AMPLE))["fuel"].fault == "BadWaitingForInitialData"
        server.bad_seconds = 0
        await climb(plant, range(1, 9))
        assert plant.stored("fuel", 0.35 + 0.05) == 0.4
        await server.hang_up()
        with pytest.raises(PlantUnreachable):
            await plant.write({"fuel": 0.9, SEQUENCE: 99}, AMPLE)
        await server.listen()
        await plant.connect()
        assert (await settled(plant))["humming"].value == 0.08
        assert await plant.write({SEQUENCE: 2**15 + 5}, AMPLE) == {}
        assert (await plant.read(AMPLE))[ACK].value == plant.stored(SEQUENCE, 2**15 + 5) == 5
        assert len(server.controls.commands) == 9
        await plant.close()


async def test_an_idle_link_outlives_the_servers_session_limit():
    server = PickyServer(BurnSim())
    server.session_seconds, server.bad_seconds = 1.5, 0
    async with server:
        plant = link(server)
        await plant.connect()
        await asyncio.sleep(2)
        await climb(plant, [1])
        await plant.close()


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(sorted(numbers.NUMERIC, key=str)),
    st.sampled_from([Role.SETPOINT, Role.COUNTER]),
    st.floats(allow_nan=False, allow_infinity=False),
)
def test_stored_foretells_what_comes_back_over_the_wire(kind, role, value):
    encoded = numbers.to_write(kind, role, value)
    assert encoded[0] == 1  # the value alone, with no status or timestamp
    back = ua.ua_binary.struct_from_binary(ua.DataValue, ua.utils.Buffer(encoded))
    assert back.Value.VariantType is kind
    assert numbers.reading(back) == Reading(numbers.stored(kind, role, value))


VARIANTS = [
    (ua.Variant(True), 1.0),
    (ua.Variant(-7, ua.VariantType.SByte), -7.0),
    (ua.Variant(65535, ua.VariantType.UInt16), 65535.0),
    (ua.Variant(-(2**40), ua.VariantType.Int64), -(2.0**40)),
    (ua.Variant(0.4, ua.VariantType.Float), 0.4),
    (ua.Variant(-2.5), -2.5),
    (ua.Variant(math.inf), "NotFinite"),
    (ua.Variant(None), "NotANumber"),
    (ua.Variant("12"), "NotANumber"),
    (ua.Variant([1.0, 2.0]), "NotANumber"),
    (ua.Variant([[1, 2], [3, 4]], ua.VariantType.Int32), "NotANumber"),
    (ua.Variant(ua.Range(Low=0, High=1)), "NotANumber"),
]
STATUSES = [(None, None), (0, None), (ua.StatusCodes.GoodClamped, None), (0x808C0300, "BadSensorFailure")]
MOMENTS, PICOSECONDS = st.sampled_from([None, datetime(2024, 5, 1, tzinfo=UTC)]), st.sampled_from([None, 9])


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(VARIANTS), st.sampled_from(STATUSES), MOMENTS, MOMENTS, PICOSECONDS, PICOSECONDS)
    )
)
def test_readings_are_found_whatever_stands_between_them(cases):
    encoded = b"".join(
        ua.ua_binary.struct_to_binary(ua.DataValue(variant, None if code is None else ua.StatusCode(code), *times))
        for (variant, _), (code, _), *times in cases
    )
    found = [each.fault or each.value for each in numbers.readings(encoded, len(cases))]
    assert found == [fault or meaning for (_, meaning), (_, fault), *_ in cases]


@settings(derandomize=True, deadline=None)
@given(
    kind=st.sampled_from([ua.FourByteNodeId(634), ua.NumericNodeId(634)]),
    handle=st.integers(0, 2**32 - 1),
    result=st.sampled_from([0, ua.StatusCodes.GoodOverload, ua.StatusCodes.BadTooManyOperations]),
    diagnostics=st.sampled_from([ua.DiagnosticInfo(), ua.DiagnosticInfo(SymbolicId=0, AdditionalInfo="busy")]),
    strings=st.sampled_from([None, [], [""], ["a", "b"]]),
    further=st.sampled_from([ua.ExtensionObject(), ua.Range(Low=0, High=1)]),
    results=st.binary(max_size=20),
)
def test_results_are_found_behind_any_header(kind, handle, result, diagnostics, strings, further, results):
    header = ua.ResponseHeader(datetime(2024, 5, 1), handle, ua.StatusCode(result), diagnostics, strings, further)
    answer = ua.utils.Buffer(kind.to_binary() + ua.ua_binary.struct_to_binary(header) + results)
    if result == ua.StatusCodes.BadTooManyOperations:
        with pytest.raises(ua.uaerrors.BadTooManyOperations):
            wire.pass_header(answer)
    else:
        wire.pass_header(answer)
        assert bytes(answer) == results


@pytest.mark.parametrize("nodes_per_read", [2, 100])
async def test_a_read_behind_a_write_finds_all_but_the_counters(nodes_per_read):
    server = PickyServer(BurnSim())
    server.nodes_per_read, server.bad_seconds = nodes_per_read, 0
    async with server:
        plant = link(server)
        await plant.connect()
        statuses, behind = await plant.write_and_read({"fuel": 2.0, SEQUENCE: 1}, AMPLE)
        assert statuses == {"fuel": "GoodClamped"}
        assert behind[ACK].value == 1
        assert behind == {tag: each for tag, each in (await plant.read(AMPLE)).items() if tag not in COUNTERS}
        await plant.close()


async def test_a_write_and_read_that_time_out_leave_nothing_behind(caplog):
    async with Slow(BurnSim()) as server:
        plant = link(server)
        await plant.connect()
        with pytest.raises(PlantUnreachable, match="did not answer a write and read"):
            await plant.write_and_read({"fuel": 0.05, SEQUENCE: 1}, 0.05)
        server.release.set()
        assert (await plant.write_and_read({"fuel": 0.1, SEQUENCE: 2}, AMPLE))[1]["fuel"].value == 0.1
        await plant.close()
    gc.collect()
    assert "never retrieved" not in caplog.text
