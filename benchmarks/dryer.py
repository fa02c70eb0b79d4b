"""A made-up spray dryer with five noisy sensors and three setpoints. Nothing in the product was tuned to it.

More feed pays more but leaves the powder wet, and wet powder cakes the wall. More heat dries it, until it scorches.
"""

import math
import random
from collections.abc import Sequence

from simulator.protocol import Point, State

SENSORS = (
    Point("inlet", "Inlet", 140, 240, "°C"),
    Point("outlet", "Outlet", 50, 130, "°C"),
    Point("moisture", "Moisture", 0, 12, "%"),
    Point("suction", "Suction", 0, 10, "mbar"),
    Point("cake", "Cake", 0, 5, "mm"),
)
SETPOINTS = {
    Point("heat", "Heat", 150, 230, "°C"): (180.0, 4.0),
    Point("feed", "Feed", 400, 1200, "kg/h"): (700.0, 40.0),
    Point("fan", "Fan", 40, 100, "%"): (70.0, 3.0),
}
"""Each one's nominal value and its step."""
NOMINAL = tuple(nominal for nominal, _ in SETPOINTS.values())
NOISE = 0.001
"""Of a sensor's range."""
LIMITS = ["outlet <= 105", "moisture <= 8", "cake <= 3"]


class Dryer:
    """`signals` beyond its own eight are gauges that bear on nothing. `offset` is an error of the outlet's probe."""

    namespace = "urn:dryer"
    actuators = tuple(SETPOINTS)

    def __init__(self, seed: int = 0, signals: int = 8) -> None:
        gauges = (Point(f"gauge{n}", f"Gauge{n}", 0, 1) for n in range(signals - len(SENSORS) - len(SETPOINTS)))
        self.sensors = (*SENSORS, *gauges)
        self.offset = 0.0
        self._noise = random.Random(seed)
        self._true = (180.0, 85.0, 4.0, 4.0, 0.4)
        self.drive(NOMINAL)

    def drive(self, setpoints: Sequence[float]) -> tuple[State, float, bool]:
        heat, feed, fan = setpoints
        inlet, outlet, moisture, suction, cake = self._true
        inlet += 0.4 * (heat - inlet)
        suction += 0.6 * (4 * (fan / 70) ** 2 + 0.3 * (cake - 0.4) - suction)
        outlet += 0.3 * (85 + 0.6 * (inlet - 180) - 45 * (feed / (10 * fan) - 1) - outlet)
        moisture += 0.25 * (4 * math.exp((85 - outlet) / 30) * math.sqrt(feed / 700) - moisture)
        cake += 0.15 * (0.025 * moisture**2 - cake)
        self._true = inlet, outlet, moisture, suction, cake
        shown = [inlet, outlet + self.offset, moisture, suction, cake] + [0.5] * (len(self.sensors) - len(SENSORS))
        errors = (self._noise.gauss(0, NOISE * (each.high - each.low)) for each in self.sensors)
        self.state = (*(value + error for value, error in zip(shown, errors, strict=True)), *setpoints)
        return self.state, 0.0, outlet > 105 or moisture > 8 or cake > 3

    def control(self, setpoints: Sequence[float]) -> State:
        return tuple(setpoints)

    def at_home(self) -> bool:
        return True

    def plant_file(self, endpoint: str = "opc.tcp://127.0.0.1:4840") -> str:
        def node(name: str) -> str:
            return f'"nsu={self.namespace};s={name}"'

        def signal(point: Point) -> str:
            return f"node = {node(point.node)}\nrange = [{point.low}, {point.high}]"

        lines = ['name = "dryer"', "[plant]", f'endpoint = "{endpoint}"', 'period = "lockstep"']
        lines += [f"sequence_node = {node('Sequence')}", f"ack_node = {node('Ack')}"]
        lines += [f"[sensors.{each.name}]\n{signal(each)}" for each in self.sensors]
        actions, backup = ["keep = {}"], []
        home = ["abs(outlet - 85) <= 7", "moisture <= 5.5", "cake <= 1"]
        for each, (nominal, step) in SETPOINTS.items():
            name = each.name
            lines.append(f"[actuators.{name}]\n{signal(each)}\nmax_step = {step}")
            actions += [f"less_{name} = {{ {name} = {-step} }}", f"more_{name} = {{ {name} = {step} }}"]
            above, below = nominal + step / 2, nominal - step / 2  # A clipped setpoint is half a step off the grid.
            backup.append(f"less_{name} if {name} > {above} else more_{name} if {name} < {below} else")
            home.append(f"abs({name} - {nominal}) <= {step}")
        lines += ["[actions]", *actions, "[backup]", f'rule = "{" ".join(backup)} keep"', "[safety]"]
        lines += ['reward = "feed/500 - heat*fan/25000 - (moisture/8)**2"', f"limits = {LIMITS}"]
        return "\n".join([*lines, f'known_safe = "{" and ".join(home)}"', ""])
