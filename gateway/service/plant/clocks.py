"""The two clocks: how long to wait for a proposal, and when a step's outcome can be read."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from gateway.service.host.awake import Awake
from gateway.service.plant.commander import Written
from gateway.service.plant.link import LOCKSTEP_DEADLINE, Link, Readout
from plant_adapters.protocol import PlantUnreachable

IDLE_SECONDS = 0.25
"""Between readouts of a lockstep plant that nobody drives, so that losing it is noticed."""
POLL_SECONDS = 0.003
"""For a lockstep plant's answer. The agent waits for it too, and gives up its processor to the plant."""
WINDOW = 0.5
"""Periods in which a proposal may come. The other half is for the command to land before the plant's next scan."""
WATCHING_WINDOW = 0.8
"""The same in observe mode, where no command follows."""
TOLERANCE = 0.25
"""Periods. A tick that is later than this is late, and a step whose length is off by more is not learned from."""
LAG = 0.2
"""Periods by which ticks follow the plant's scan where no ack can be waited for, to keep clear of its jitter."""
SHORT_PERIOD = 0.05
"""Seconds. Below this, a scrape or a console's work takes long enough to make a tick late."""
LULL = (0.45, 0.6)
"""Periods after a tick. The command has usually left by then, and the next tick is still far."""
POLLS = 20
"""Readouts a period, at most, while waiting for the plant's scan."""


Command = Awaitable[Written]
"""Writes when awaited."""


class Arrival(NamedTuple):
    readout: Readout
    irregular: str = ""
    """Why the two readouts are not one step apart."""
    acknowledged: bool = True


class Lockstep:
    def __init__(self, link: Link, fitting: Callable[[], bool]) -> None:
        self._link, self._awake = link, Awake(POLL_SECONDS, fitting)

    def restart(self, readout: Readout) -> None:
        pass

    def window(self, *, watching: bool, wanted: bool) -> float:
        return IDLE_SECONDS

    def until_lull(self) -> float:
        return 0.0

    async def step(self, before: Readout, command: Command | None) -> Arrival:
        with self._awake:
            sent, behind = await command if command else (False, None)
            readout = behind if sent and behind else await self._link.read()
        end, pause = time.monotonic() + LOCKSTEP_DEADLINE, 0.0
        while sent and not self._link.acknowledged(readout):
            if time.monotonic() > end:
                raise PlantUnreachable(f"the plant did not acknowledge a command within {LOCKSTEP_DEADLINE:g} s")
            await asyncio.sleep(pause)
            pause = min(pause + 0.001, 0.02)
            readout = await self._link.read()
        return Arrival(readout) if sent else Arrival(readout, "the plant did not step", False)


class Periodic:
    """Ticks by the monotonic clock, in step with the plant's own scan where that can be seen.

    A plant that scans once a period shows a command's effect only after its next scan. Ticks that fell just before
    a scan would see now none and now two. So after a break, the steps poll until the plant acknowledges or a
    sensor moves, and the ticks are laid from there.
    """

    def __init__(self, link: Link, period: float, takeover: float | None, on_tick: Callable[[bool], None]) -> None:
        self._link, self._period, self._on_tick = link, period, on_tick
        # The wait holds up the heartbeat too, which must not bring a quick watchdog down on a silent agent.
        self._window = min(WINDOW, (takeover / period - 1) / 2) if takeover else WINDOW
        self._due = 0.0
        self._seeking = True
        self._laid_by_ack = self._at_rest = False

    def restart(self, readout: Readout) -> None:
        self._due, self._seeking, self._at_rest = readout.asked, True, False

    def window(self, *, watching: bool, wanted: bool) -> float:
        """Seconds left for a proposal. Unless one is `wanted`, the backup need not wait."""
        share = WATCHING_WINDOW if watching and not self._seeking else self._window if wanted else 0.0
        return self._due + share * self._period - time.monotonic()

    def until_lull(self) -> float:
        """Seconds for which work that can wait should do so. Any thread may ask."""
        phase = (time.monotonic() - self._due) / self._period % 1
        if self._period >= SHORT_PERIOD or LULL[0] <= phase <= LULL[1]:
            return 0.0
        return (LULL[0] - phase) % 1 * self._period

    async def step(self, before: Readout, command: Command | None) -> Arrival:
        link, period = self._link, self._period
        awaited = command is not None and (await command).taken and link.has_ack
        if self._laid_by_ack and not awaited:  # such ticks lie too close behind the scan to do without the ack
            self._seeking, self._laid_by_ack = True, False
        # However late the command left, the plant's next scan comes within a period of it.
        end = time.monotonic() + (1 + TOLERANCE) * period if awaited else self._due + period
        seeking = self._seeking and before.fault is None
        if seeking:
            await asyncio.sleep(period / POLLS)
        else:
            self._due += period
            await _sleep_until(self._due)
        readout = await link.read()
        late = 0.0 if seeking else readout.asked - self._due
        self._on_tick(late > TOLERANCE * period)

        def scanned() -> bool:
            return link.acknowledged(readout) if awaited else not seeking or readout.sensors != before.sensors

        missed, first_asked = False, readout.asked
        while not scanned() and (readout.permit or command is None) and readout.seen < end:
            missed |= readout.sensors != before.sensors
            await asyncio.sleep(period / POLLS)
            readout = await link.read()
        acknowledged = not awaited or scanned()
        # A scan that is late looks like a plant at rest. Only a second such step tells them apart.
        still = command is None and not scanned()
        unsure = still and not self._at_rest
        if not scanned() or (not seeking and (missed or readout.asked - first_asked > TOLERANCE * period)):
            self.restart(readout)  # the ticks have lost the plant's scan, or are yet to find it
        elif seeking:
            self._laid_by_ack = awaited
            if not awaited:
                await asyncio.sleep(LAG * period)
                readout = await link.read()
            self._due, self._seeking = readout.seen, False
        else:
            self._due += period * max(late // period, 0)  # missed ticks are dropped, never made up for
        self._at_rest = still
        why = "the command landed after the plant's scan" if missed else self._irregular(before, readout)
        return Arrival(readout, why or "no scan of the plant was seen" * unsure, acknowledged)

    def _irregular(self, before: Readout, after: Readout) -> str:
        length = (after.seen - before.seen) / self._period
        return f"the step lasted {length:.2f} periods" if abs(length - 1) > TOLERANCE else ""


async def _sleep_until(moment: float) -> None:
    await asyncio.sleep(max(moment - time.monotonic(), 0))
