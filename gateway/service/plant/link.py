"""The plant in the plant file's terms: a readout that has been checked, and a command in one request."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gateway.plantfile import ACK, HEARTBEAT, MODE, PERMIT, REWARD, SEQUENCE, PlantFile
from plant_adapters.protocol import Plant, Reading, Statuses

LOCKSTEP_DEADLINE = 10.0
"""Seconds for a simulator's step. Nothing moves meanwhile, so this only has to be finite."""
MIN_DEADLINE, MAX_DEADLINE = 1.0, 5.0
"""Seconds for a request: the period, within these. Giving up sooner would gain nothing but a slow reconnection."""


class Readout(NamedTuple):
    """One reading of all tags."""

    asked: float
    """When it was asked for, by the monotonic clock. The values are no older."""
    seen: float
    sensors: tuple[float, ...]
    """NaN where a value must not be believed, here and in `setpoints`."""
    setpoints: tuple[float, ...]
    reward: float | None
    fault: str | None
    """Why the reading must not be judged or learned from."""
    permit: bool | None
    """None if the tag cannot be read."""
    ack: float | None
    mode: float | None

    @property
    def state(self) -> tuple[float, ...]:
        return self.sensors + self.setpoints


class Link:
    def __init__(self, plant: Plant, file: PlantFile) -> None:
        self.plant = plant
        self.connected = False
        self.has_ack = bool(file.plant.ack_node and file.plant.sequence_node)
        period = file.plant.seconds
        self._reads_behind = period is None and self.has_ack
        self.deadline = LOCKSTEP_DEADLINE if period is None else min(max(period, MIN_DEADLINE), MAX_DEADLINE)
        self._valid = [(name, *(signal.valid or (-math.inf, math.inf))) for name, signal in file.signals.items()]
        self._sensors, self._actuators = len(file.sensors), list(file.actuators)
        self._switch = file.backup.plant
        self._needed = [
            tag
            for tag, given in (
                (REWARD, file.safety.reward_node),
                (PERMIT, file.plant.permit_node),
                (MODE, self._switch),
            )
            if given
        ]
        self._sent: float | None = None
        self._counters = {
            tag: 0.0
            for tag, node in ((SEQUENCE, file.plant.sequence_node), (HEARTBEAT, file.plant.heartbeat_node))
            if node
        }

    async def connect(self) -> None:
        await self.plant.connect()
        self.connected = True

    async def read(self) -> Readout:
        asked = time.monotonic()
        readings = await self.plant.read(self.deadline)
        for tag, count in self._counters.items():
            if readings[tag].fault is None:  # never back to a number that was sent before: that write may still land
                self._counters[tag] = max(count, readings[tag].value)
        return self._readout(asked, readings)

    async def write(self, values: Mapping[str, float]) -> tuple[Statuses, Readout | None]:
        """In lockstep a read follows right behind, given an ack that shows whether it has overtaken the write."""
        if not self._reads_behind:
            return await self.plant.write(values, self.deadline), None
        asked = time.monotonic()
        statuses, readings = await self.plant.write_and_read(values, self.deadline)
        return statuses, self._readout(asked, readings)

    def _readout(self, asked: float, readings: dict[str, Reading]) -> Readout:
        values, faults = [], []
        for name, low, high in self._valid:
            value, fault = readings[name]
            if fault is None and not low <= value <= high:
                fault = f"{value:g}, outside its valid range"
            if fault:
                faults.append(f"{name} reads {fault}")
            values.append(math.nan if fault else value)
        good = {tag: value for tag, (value, fault) in readings.items() if fault is None}
        for tag in self._needed:
            if tag not in good:
                faults.append(f"{tag[1:]}_node reads {readings[tag].fault}")
        return Readout(
            asked,
            time.monotonic(),
            tuple(values[: self._sensors]),
            tuple(values[self._sensors :]),
            good.get(REWARD),
            "; ".join(faults) or None,
            bool(good[PERMIT]) if PERMIT in good else None if PERMIT in readings else True,
            good.get(ACK),
            good.get(MODE),
        )

    def request(self, setpoints: Sequence[float] | None, *, beat: bool) -> dict[str, float]:
        """The tags of one command, as the plant will store them. No setpoints: hand over to its own controller."""
        values: dict[str, float] = {}
        if self._switch:
            values[MODE] = float(self._switch.local if setpoints is None else self._switch.remote)
        for name, value in zip(self._actuators, setpoints or (), strict=False):
            values[name] = self.plant.stored(name, value)
        for tag in self._counters:
            if beat or tag == SEQUENCE:
                values[tag] = self._counters[tag] = self.plant.stored(tag, self._counters[tag] + 1)
        self._sent = values.get(SEQUENCE)
        return values

    def acknowledged(self, readout: Readout) -> bool:
        """Whether the latest command has taken effect, as far as the plant tells."""
        return not self.has_ack or readout.ack == self._sent
