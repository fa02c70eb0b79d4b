"""A plant with a period that offers only its signals: no sequence, ack, heartbeat, permit or watchdog."""

import pytest

from benchmarks.fault_rig import until
from gateway.audit.report import audit
from gateway.journal import Reader
from gateway.journal.transitions import Span

PLAIN = {f"\n{tag}_node": f"\n# {tag}_node" for tag in ("sequence", "ack", "heartbeat", "permit")}


@pytest.fixture
def plain(serve, plant_server):
    server, path = plant_server(period=0.1, takeover="never", edits=PLAIN)
    gateway = serve(path=path)
    until(lambda: gateway.run(2)[-1]["state"]["fuel"] > 0.5, "the agent has left known_safe", 60)
    return server, gateway


def test_the_gateway_learns_drives_and_goes_home_by_the_setpoints_alone(plain):
    server, gateway = plain
    gateway.stop()
    assert gateway.service.clean
    assert server.controls.setpoints["FuelSetpoint"] <= 0.5
    assert {tag for each in server.controls.commands for tag in each.values} == {"FuelSetpoint"}
    assert server.controls.fatal == 0
    with Reader(gateway.data) as reader:
        assert audit(reader, Span()).findings == []


def test_a_bad_sensor_starts_the_ramp_and_a_move_by_hand_ends_control(plain):
    server, gateway = plain
    server.forced["Humming"] = (None, "BadSensorFailure")
    until(lambda: "blind" in gateway.alarms(), "the fault is seen")
    until(lambda: server.controls.setpoints["FuelSetpoint"] == 0.4, "the ramp has ended")
    del server.forced["Humming"]
    until(lambda: not gateway.alarms(), "it sees again")
    server.forced["FuelSetpoint"] = (0.1, "Good")
    until(lambda: gateway.operator.status()["mode"] == "observe", "it has yielded")
    assert server.controls.fatal == 0
