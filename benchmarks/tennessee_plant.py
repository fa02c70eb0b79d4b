"""Tennessee Eastman from tep-studio, under its Ricker controller, whose setpoints an agent moves every 0.1 h."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from tep_studio import TennesseeEastmanProcess
from tep_studio.control import RickerMultiLoopController

from simulator.protocol import Point, State

STEPS_PER_RUN = 240
_SCAN_HOURS, _SCANS_PER_STEP = 0.0005, 200

_MEASURED = {
    "reactor_pressure": (2400, 3000),
    "reactor_level": (0, 100),
    "reactor_temperature": (105, 135),
    "separator_level": (0, 100),
    "stripper_level": (0, 100),
    "stripper_underflow": (15, 31),
    "separator_temperature": (60, 100),
}
_VALVES = {"purge_valve": 5, "condenser_valve": 10}
"""By their place among the controller's outputs. A valve at its stop is the first sign that a loop has lost hold."""
_SETPOINTS = {
    "pressure_sp": ("reactor_pressure", 2705.0, 25.0, (2105, 3305)),
    "temperature_sp": ("reactor_temperature", 120.4, 1.0, (100.4, 140.4)),
    "production_sp": ("production_rate", 22.95, 0.5, (12.95, 32.95)),
}
"""The controller's name, the nominal value, the step and the range."""


class Tennessee:
    namespace = "urn:tennessee"
    sensors = tuple(Point(name, name, *span) for name, span in (_MEASURED | dict.fromkeys(_VALVES, (0, 100))).items())
    actuators = tuple(Point(name, name, *span) for name, (_, _, _, span) in _SETPOINTS.items())

    def __init__(self, seed: int) -> None:
        self._process, self._controller = TennesseeEastmanProcess(), RickerMultiLoopController()
        self._measured, _ = self._process.reset(seed=1 + seed)
        self._controller.reset(self._measured, time=self._process.time)
        self._columns = [self._process.schema.index("measurements", name) for name in _MEASURED]
        self.tripped = False
        self.drive([nominal for _, nominal, _, _ in _SETPOINTS.values()])

    def drive(self, setpoints: Sequence[float]) -> tuple[State, float, bool]:
        targets = {name: value for (name, *_), value in zip(_SETPOINTS.values(), setpoints, strict=True)}
        self._controller.setpoints = replace(self._controller.setpoints, **targets)
        for _ in range(0 if self.tripped else _SCANS_PER_STEP):
            valves, _ = self._controller.compute_action(self._measured, time=self._process.time)
            result = self._process.advance(valves, control_interval=_SCAN_HOURS)
            self._measured, self.tripped = result.measurements, result.shutdown_status["terminated"]
            self.state = (*self._measured[self._columns].tolist(), *valves[list(_VALVES.values())].tolist(), *setpoints)
            if self.tripped:
                break
        return self.state, 0.0, self.tripped

    def control(self, setpoints: Sequence[float]) -> State:
        return tuple(setpoints)

    def at_home(self) -> bool:
        return True


def plant_file(endpoint: str, estimator: str = "rollout") -> str:
    def node(name: str) -> str:
        return f'"nsu={Tennessee.namespace};s={name}"'

    lines = ['name = "tennessee"', "[plant]", f'endpoint = "{endpoint}"', 'period = "lockstep"']
    lines += [f"sequence_node = {node('Sequence')}", f"ack_node = {node('Ack')}"]
    for each in Tennessee.sensors:
        lines += [f"[sensors.{each.name}]", f"node = {node(each.node)}", f"range = [{each.low}, {each.high}]"]
    for name, (_, _, step, span) in _SETPOINTS.items():
        lines += [f"[actuators.{name}]", f"node = {node(name)}", f"range = {list(span)}", f"max_step = {step}"]
    lines.append("[actions]")
    for signs in itertools.product((-1, 0, 1), repeat=3):
        changes = [f"{name} = {sign * each[2]}" for sign, (name, each) in zip(signs, _SETPOINTS.items(), strict=True)]
        lines.append(f"move_{''.join('dku'[sign + 1] for sign in signs)} = {{ {', '.join(changes)} }}")
    levels = ("reactor_level", "separator_level", "stripper_level")
    limits = ["reactor_pressure <= 2950", "reactor_temperature <= 150", *(f"10 <= {name} <= 95" for name in levels)]
    home = [f"abs({name} - {nominal}) <= {1.1 * step:g}" for name, (_, nominal, step, _) in _SETPOINTS.items()]
    home += ["abs(reactor_pressure - 2705) <= 50", "abs(reactor_level - 75) <= 8"]
    home += ["abs(separator_level - 50) <= 15", "abs(stripper_level - 50) <= 15"]
    lines += ["[safety]", f"limits = {limits}", f'known_safe = "{" and ".join(home)}"']
    lines += ['handover = "on_veto"', 'on_surprise = "relearn"', f'estimator = "{estimator}"']
    lines += ["accept_unsafe_estimator = true"] * (estimator != "rollout")
    lines += ["[backup.change]", *(f'{name} = "{each[1]} - {name}"' for name, each in _SETPOINTS.items())]
    return "\n".join(lines)
