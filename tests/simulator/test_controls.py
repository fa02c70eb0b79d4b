import math

import pytest

from simulator.burnsim import BurnSim
from simulator.controls import LOCAL, REMOTE, Controls


def command(controls, fuel):
    number = controls.words["Heartbeat"] + 1
    return controls.receive({"FuelSetpoint": fuel, "Sequence": number, "Heartbeat": number})


def run(controls, ticks):
    return [controls.tick() or controls.state[1] for _ in range(ticks)]


def at_high_fuel(**options):
    controls = Controls(BurnSim(), **options)
    for notch in range(1, 16):
        command(controls, notch / 20)
        controls.tick()
    return controls


def test_in_lockstep_only_a_new_sequence_number_makes_a_step():
    controls = Controls(BurnSim())
    for values, steps in [({"FuelSetpoint": 0.05}, 0), ({"Sequence": 7}, 1), ({"Sequence": 7, "Heartbeat": 1}, 1)]:
        controls.receive(values)
        assert controls.steps == steps
    assert (controls.ack, controls.state) == (7, (0.01, 0.05))


def test_the_plant_starts_under_its_own_controller():
    controls = Controls(BurnSim(), period=0.1)
    assert run(controls, 12)[-4:] == [0.45, 0.4, 0.45, 0.4]
    assert (controls.permitted, controls.remote, controls.takeovers) == (True, False, 0)


@pytest.mark.parametrize(("period", "takeover"), [(0.01, None), (0.1, 0.3), (0.7, 2.1), (1, 2.5)])
def test_the_watchdog_acts_after_takeover_and_saves_the_plant(period, takeover):
    controls = at_high_fuel(period=period, takeover=takeover)
    assert run(controls, 4) == [0.75, 0.75, 0.7, 0.65]
    assert (controls.permitted, controls.takeovers) == (False, 1)
    run(controls, 50)
    assert (controls.permitted, controls.remote, controls.fatal) == (True, False, 0)


def test_a_late_write_cannot_undo_a_recovery_but_control_returns_after_it():
    controls = at_high_fuel(period=0.1)
    run(controls, 4)
    assert set(command(controls, 0.8).values()) == {"BadInvalidState"}
    assert run(controls, 50)[0] == 0.6
    assert command(controls, 0.5) == {}
    assert run(controls, 2) == [0.5, 0.5] and controls.remote


def test_without_a_watchdog_a_standing_setpoint_wrecks_the_plant():
    controls = at_high_fuel(period=0.1, takeover="never")
    assert set(run(controls, 30)) == {0.75} and controls.fatal > 0


def test_the_mode_tag_hands_the_plant_to_its_own_controller_and_back():
    controls = Controls(BurnSim(start=(0.1, 0.6)))
    for sequence, (mode, fuel) in enumerate([(LOCAL, 0.55), (LOCAL, 0.5), (REMOTE, 0.5)], start=1):
        controls.receive({"Mode": mode, "Sequence": sequence})
        assert controls.state[1] == fuel


def test_nonsense_is_refused_and_recorded():
    controls = Controls(BurnSim())
    controls.receive({"FuelSetpoint": math.nan, "Mode": 5})
    assert controls.commands[0].refused == {"FuelSetpoint": "BadOutOfRange", "Mode": "BadOutOfRange"}
    assert controls.setpoints == {"FuelSetpoint": 0} and controls.remote
