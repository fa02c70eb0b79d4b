"""The only code that writes to the plant. It knows what it wrote, and so notices when someone else has taken over."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from gateway.plantfile import HEARTBEAT, MODE, SEQUENCE, PlantFile
from gateway.service.plant.link import Link, Readout
from gateway.service.status.authority import Authority, Mode

TOLERANCE = 0.01
"""Of an actuator's max_step. A PLC may round a setpoint by this much without anyone having moved it."""
DOUBT_SECONDS = 60.0
"""For how long a write that timed out may still land: about the longest that a server keeps a dead session."""
IGNORED_WRITES = 3
"""Writes that were accepted and yet undone. By then it is no glitch: something else is holding the setpoint."""
FORGIVING_WRITES = 100
"""That many good ones in a row start the count afresh."""


class Outranked(NamedTuple):
    why: str
    passing: bool
    """The cause can go away by itself."""


class Written(NamedTuple):
    taken: bool
    """The plant can be expected to acknowledge."""
    behind: Readout | None
    """What a read that followed right behind has found."""


class Commander:
    def __init__(self, link: Link, file: PlantFile, authority: Authority) -> None:
        self._link, self._switch, self._authority = link, file.backup.plant, authority
        self._slack = {name: TOLERANCE * each.max_step for name, each in file.actuators.items()} | {MODE: 0.0}
        self._ranges = [(name, *each.range, self._slack[name]) for name, each in file.actuators.items()]
        self._takeover = file.plant.watchdog
        self._in_doubt: list[tuple[float, dict[str, float]]] = []
        self._seen: dict[str, float] = {}
        self.release()

    def release(self) -> None:
        self.held = False
        """The gateway has written since it last let go."""
        self.problem: str | None = None
        """What went wrong with the latest write."""
        self._beat = math.inf
        self._expected: dict[str, float] = {}
        self._before: dict[str, float] = {}
        self._statuses: dict[str, str] | None = None
        self._ignored = self._heeded = 0
        self._moved: str | None = None

    @property
    def in_doubt(self) -> bool:
        """A write that timed out may still land."""
        if self._in_doubt:
            self._in_doubt = [each for each in self._in_doubt if time.monotonic() < each[0]]
        return bool(self._in_doubt)

    @property
    def seen_through(self) -> bool:
        """The last readout shows all that was written."""
        return not self._before and not self.in_doubt

    @property
    def handed_over(self) -> bool:
        """The plant's own controller has it, or there is none to hand over to."""
        switch = self._switch
        return switch is None or not self.held or (self._expected.get(MODE) == switch.local and not self.problem)

    def last(self, actuator: str) -> float:
        """Its setpoint as last written or read. NaN if that is not known."""
        return self._expected.get(actuator, math.nan)

    async def write(self, setpoints: Sequence[float] | None, readout: Readout, *, able: bool) -> Written:
        """`able`: the gateway can see, and has a backup.

        The heartbeat claims that the gateway is in control, so it also stands still until a write has worked again.
        """
        if self._authority.mode is Mode.OBSERVE:
            raise RuntimeError("a write was attempted in observe mode")
        values = self._link.request(setpoints, beat=able and self.problem is None)
        sent = time.monotonic()
        self._before = self._expected | self._shown(readout)
        self._expected = {tag: value for tag, value in values.items() if tag in self._slack}
        if not self.held:
            self.held, self._beat = True, sent
        self._statuses = None
        self._in_doubt.append((sent + DOUBT_SECONDS, self._expected.copy()))
        self._statuses, behind = await self._link.write(values)
        self._in_doubt.pop()
        if HEARTBEAT in values and not self._statuses.get(HEARTBEAT, "Good").startswith("Bad"):
            self._beat = sent
        return Written(not self._statuses.get(SEQUENCE, "Good").startswith("Bad"), behind)

    def read_back(self, readout: Readout, *, acknowledged: bool = True) -> bool:
        """Compare a readout with what was written. Returns whether all that changed was the latest write's doing."""
        before, statuses = self._before, self._statuses
        self._before, self._statuses = {}, None
        problems = [f"{tag.lstrip('@')} was answered with {status}" for tag, status in (statuses or {}).items()]
        if not acknowledged:
            problems.append("the plant did not acknowledge the command")
        explained, ignored = True, False
        seen, self._seen = self._seen, self._shown(readout)
        for tag, value in self._seen.items():
            wanted, slack = self._expected.get(tag), self._slack[tag]
            if wanted is None:  # the plant's own to move
                explained &= value == seen.get(tag) or not self._in_doubt_as(tag, value)
                continue
            self._expected[tag] = value
            if abs(value - wanted) <= slack:
                continue
            low, high = sorted((before.get(tag, wanted), wanted))
            status = (statuses or {}).get(tag, "")
            if low - slack <= value <= high + slack or status.startswith("Good"):
                problems.append(f"{tag.lstrip('@')} was set to {wanted:g} but reads {value:g}")
                ignored |= not status
                continue
            explained = False
            if late := self._in_doubt_as(tag, value):
                del late[tag]  # it lands once
            else:
                self._moved = f"someone else moved {tag.lstrip('@')} from {wanted:g} to {value:g}"
        if statuses is not None:
            self.problem = "; ".join(problems) or None
            self._heeded = 0 if ignored else self._heeded + 1
            self._ignored = self._ignored + ignored if self._heeded < FORGIVING_WRITES else 0
            if self._ignored >= IGNORED_WRITES:
                self._moved = f"something else is holding a setpoint: {self.problem}"
        return explained

    def lapsed(self) -> Outranked | None:
        takeover = self._takeover
        if takeover is not None and time.monotonic() - self._beat >= takeover:
            return Outranked(f"the heartbeat stood still for {takeover:g} s, so the plant's watchdog took over", True)
        return None

    def outranked(self, readout: Readout) -> Outranked | None:
        """Why the gateway must not write."""
        if lapsed := self.lapsed():
            return lapsed
        if readout.permit is False:
            return Outranked("the plant does not permit remote control", True)
        if self._moved:
            return Outranked(self._moved, False)
        for (name, low, high, slack), value in zip(self._ranges, readout.setpoints, strict=True):
            if value < low - slack or value > high + slack:
                return Outranked(f"{name} stands at {value:g}, outside its range of {low:g} to {high:g}", False)
        return None

    def _shown(self, readout: Readout) -> dict[str, float]:
        pairs = zip(self._slack, (*readout.setpoints, readout.mode), strict=True)
        return {tag: value for tag, value in pairs if value is not None and not math.isnan(value)}

    def _in_doubt_as(self, tag: str, value: float) -> dict[str, float] | None:
        """The write that timed out and would have left this value, if there is one."""
        for _, values in self._in_doubt if self.in_doubt else ():
            if abs(values.get(tag, math.inf) - value) <= self._slack[tag]:
                return values
        return None
