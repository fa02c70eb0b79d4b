"""Faults that strike between a command and its read-back, or together, on a plant with no watchdog."""

import asyncio
import json

import pytest
from websockets.sync.client import connect

from benchmarks.fault_rig import until
from gateway.service.control import tenure

SECOND_SENSOR = {
    "[actuators.fuel]": '[sensors.clock]\nnode = "nsu=urn:burnsim;s=Takeovers"\nrange = [0, 9]\n[actuators.fuel]'
}


@pytest.fixture
def unguarded(plant_server, serve):
    def start(period=0.1, **options):
        server, path = plant_server(period=period, takeover="never", **options)
        return server, serve(path=path)

    return start


def test_a_stop_with_a_command_unconfirmed_is_not_called_clean(unguarded, monkeypatch):
    monkeypatch.setattr(tenure, "RECONNECT_SECONDS", 0.5)
    server, gateway = unguarded()
    server.controls.on_command = lambda _: asyncio.ensure_future(server.hang_up())
    until(lambda: "plant_lost" in gateway.alarms(), "the link has dropped")
    gateway.stop()
    assert not gateway.service.clean


def test_an_unreadable_permit_does_not_leave_the_setpoint_standing(unguarded):
    server, gateway = unguarded()
    until(lambda: gateway.run(2)[-1]["state"]["fuel"] > 0.5, "the agent has left known_safe", 60)
    server.forced["Permit"] = (None, "Uncertain")
    until(lambda: server.controls.setpoints["FuelSetpoint"] == 0.4, "the ramp has ended")
    assert "blind" in gateway.alarms()


def test_one_bad_tag_does_not_excuse_a_limit_broken_on_another(unguarded):
    server, gateway = unguarded(edits=SECOND_SENSOR)
    server.forced["Takeovers"] = (None, "BadSensorFailure")
    until(lambda: "blind" in gateway.alarms(), "the fault is seen")
    assert "locked_out" not in gateway.alarms()
    server.forced["Humming"] = (50.0, "Good")
    until(lambda: "locked_out" in gateway.alarms(), "the agent is locked out")


def test_someone_who_keeps_putting_a_setpoint_back_is_yielded_to(unguarded):
    server, gateway = unguarded()
    written = []

    def undo_every_third(command):
        written.append(command.values["FuelSetpoint"])
        if len(written) % 3 == 0:
            asyncio.get_running_loop().call_soon(server.controls.setpoints.update, {"FuelSetpoint": written[-2]})

    server.controls.on_command = undo_every_third
    until(lambda: gateway.operator.status()["mode"] == "observe", "it has yielded")
    assert "holding a setpoint" in gateway.alarms()["needs_rearming"]


def test_after_a_clean_stop_it_takes_the_plant_again_only_when_told_to(plant_server, serve):
    _, path = plant_server(period=0.1, takeover="never")
    serve(path=path)
    assert serve(path=path).operator.status()["mode"] == "active"
    assert serve(path=path, mode=None).operator.status()["mode"] == "observe"


def test_pings_are_answered_while_a_slow_step_is_awaited(unguarded):
    _, gateway = unguarded(period=1.5)
    token = (gateway.data / "agent.token").read_text().strip()
    url, headers = gateway.agent.url.replace("http", "ws") + "/v1/ws", {"Authorization": f"Bearer {token}"}
    with connect(url, additional_headers=headers, proxy=None, ping_interval=0.1, ping_timeout=0.7) as socket:
        reply, steps = gateway.agent.state(), 0
        while steps < 2:
            socket.send(json.dumps({"step": reply["step"], "action": "keep"}))
            reply = json.loads(socket.recv())
            steps += "error" not in reply
        assert reply["executed"] in ("keep", "increase", "decrease")
