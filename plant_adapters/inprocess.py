"""A simulated plant in the same process, in lockstep."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

from plant_adapters.protocol import ACK, MODE, PERMIT, REWARD, SEQUENCE, Reading, Role, Statuses, Tag


class Driven(Protocol):
    """What the bundled simulators offer. A state is the sensors, then the setpoints."""

    @property
    def state(self) -> Sequence[float]: ...

    def drive(self, setpoints: Sequence[float]) -> tuple[Sequence[float], float, bool]:
        """One step with absolute setpoints. Gives the new state, the reward, and whether the step was fatal."""

    def control(self, setpoints: Sequence[float]) -> Sequence[float]:
        """Where the plant's own controller moves these setpoints. Called only while the mode tag is 0."""


class InProcessPlant:
    """The signals among `tags` are in the order of the env's state. A write of a new sequence number makes one step."""

    def __init__(self, env: Driven, tags: Mapping[str, Tag]) -> None:
        self.env, self._tags = env, tags
        self._signals = [name for name in tags if not name.startswith("@")]
        self._setpoints = [name for name in self._signals if tags[name].role is Role.SETPOINT]
        if len(self._signals) != len(env.state):
            raise ValueError(f"Expected a state of {', '.join(self._signals)}, but the env has {len(env.state)} values")
        self._values = dict.fromkeys(tags, 0.0) | {SEQUENCE: 0.0, ACK: 0.0, PERMIT: 1.0, MODE: 1.0}
        self._values.update(zip(self._signals, env.state, strict=True))

    async def connect(self) -> None:
        pass

    async def read(self, deadline: float) -> dict[str, Reading]:
        values = self._values
        return {
            name: Reading(values[name], None if math.isfinite(values[name]) else "NotFinite") for name in self._tags
        }

    async def write(self, values: Mapping[str, float], deadline: float) -> Statuses:
        refused = {name: "BadNotWritable" for name in values if self._tags[name].role is Role.READING}
        held = self._values
        held.update((name, float(value)) for name, value in values.items() if name not in refused)
        if held[SEQUENCE] != held[ACK]:
            setpoints = [held[name] for name in self._setpoints]
            state, held[REWARD], _ = self.env.drive(setpoints if held[MODE] else self.env.control(setpoints))
            held.update(zip(self._signals, state, strict=True))
            held[ACK] = held[SEQUENCE]
        return refused

    async def write_and_read(self, values: Mapping[str, float], deadline: float) -> tuple[Statuses, dict[str, Reading]]:
        return await self.write(values, deadline), await self.read(deadline)

    def stored(self, tag: str, value: float) -> float:
        return value

    async def close(self) -> None:
        pass
