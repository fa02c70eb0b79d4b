"""A gateway from its start to its stop, apart from how agents and operators reach it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from pathlib import Path

from gateway.errors import UserError
from gateway.journal import Kind, Reader, StartRecord, Writer
from gateway.plantfile import PlantFile
from gateway.plantfile.shield import backup_hash, shield_spec
from gateway.service.availability import why_no_proposals
from gateway.service.control.inbox import Refused, Ticket
from gateway.service.control.resume import change_since, left_unfinished, opening_mode
from gateway.service.host import systemd
from gateway.service.host.tokens import Tokens
from gateway.service.judging.snapshots import Snapshots
from gateway.service.loop import ControlLoop
from gateway.service.parts import Parts
from gateway.service.plant.link import Link
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import GATEWAY, Mode
from gateway.service.views import Views
from gateway.shield.spec import Action
from plant_adapters.protocol import Plant, PlantMismatch, PlantUnreachable

HEAD_SECONDS = 60.0
"""Between lines in the log that publish the journal's head."""
STALL_SECONDS = 60.0
"""Beyond two periods, without a turn of the loop. Every wait in it is shorter, so then it is broken."""
SNAPSHOT_SECONDS = 2.0


class Service:
    def __init__(self, parts: Parts, tokens: Tokens) -> None:
        self.parts, self.tokens = parts, tokens
        self.loop = ControlLoop(parts)
        self.views = Views(parts, self.loop)
        self.clean = True
        """It let go inside known_safe, and the journal holds everything."""
        parts.metrics.status = self.views.status

    @property
    def healthy(self) -> bool:
        """Whether the loop turns. A restart would not bring back a lost plant, so that does not count."""
        return time.monotonic() - self.loop.turned < STALL_SECONDS + 2 * (self.parts.period or 0)

    def propose(self, step: int, action: Action, arrived: float) -> Ticket:
        """Hand a proposal to the control loop, or raise `Refused`."""
        if why := why_no_proposals(self.parts):
            raise Refused("unavailable", why)
        self.parts.inbox.hear()
        if step != (present := self.parts.perception.present.step):
            raise Refused("stale", f"The proposal is for step {step}, but the plant is at step {present}.")
        return self.parts.inbox.put(action, arrived)

    async def lull(self) -> None:
        """Wait, for under a period, until a few milliseconds of work cannot make a tick late."""
        if seconds := self.parts.clock.until_lull():
            await asyncio.sleep(seconds)

    def stop(self) -> None:
        """Take the plant home, let go, and end `run`."""
        if not self.parts.authority.stopping:
            self.parts.alarms.set(Alarm.NOT_HOME, None)
            self.parts.authority.stopping = True
            self.parts.recorder.note("stopping")
            self.parts.inbox.ring()
            systemd.notify("STOPPING=1")

    async def run(self) -> None:
        reporting = asyncio.create_task(self._report())
        try:
            await self.loop.run()
        finally:
            reporting.cancel()

    async def _report(self) -> None:
        systemd.notify("READY=1")
        published = time.monotonic()
        while True:
            if self.healthy:
                # While the backup is on its way home, systemd must not lose patience and kill it.
                systemd.notify("WATCHDOG=1" + "\nEXTEND_TIMEOUT_USEC=10000000" * self.parts.authority.stopping)
            if time.monotonic() - published >= HEAD_SECONDS:
                self.parts.recorder.publish_head()
                published = time.monotonic()
            await asyncio.sleep(0.5)


@contextlib.asynccontextmanager
async def open_service(
    file: PlantFile, data: Path, plant: Plant, mode: Mode | None, on_start: Callable[[], None]
) -> AsyncIterator[Service]:
    """Ready to `run`, with the shield taught and warm. Nothing has been written to the plant.

    `on_start` is called just before the journal records the start. Until then, the process may simply end.
    """
    spec, digest = shield_spec(file), backup_hash(file)
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    link = Link(plant, file)
    async with contextlib.AsyncExitStack() as stack:
        with contextlib.ExitStack() as until_open:
            writer = until_open.enter_context(Writer(data))
            tokens, snapshots = Tokens(data), Snapshots(data, file)
            with Reader(data) as reader:
                resumption = reader.resumption()
                change = change_since(resumption.start, file, digest)
                opening, yielded = opening_mode(reader, file, mode, change)
                leaving = left_unfinished(reader) if opening is Mode.BACKUP else None
                shield = snapshots.taught_shield(spec, reader)
            stack.push_async_callback(plant.close)
            lost = await _connect(link)
            on_start()
            writer.write(StartRecord(time.time(), file.text, version("safety-gateway"), digest))
            until_open.pop_all()
        service = Service(Parts(file, link, shield, writer, snapshots, resumption), tokens)
        stack.push_async_callback(_close, service)
        if change:
            service.parts.recorder.note(Kind.PLANT_FILE, level="warning", **change._asdict())
        if leaving:
            service.parts.authority.leave(*leaving)
        else:
            service.parts.authority.switch(opening, GATEWAY, "--mode" if mode is opening else "start", yielded)
        service.parts.recorder.publish_head()
        try:
            if lost:
                raise lost
            await service.loop.meet_plant()
        except PlantUnreachable as error:
            service.loop.lose_plant(str(error))
        yield service


async def _connect(link: Link) -> PlantUnreachable | None:
    """A plant that is away is waited for. A plant file that is wrong is refused before the journal takes it in."""
    try:
        await link.connect()
    except PlantMismatch as error:
        raise UserError(f"The plant is not what the plant file says:\n{error}") from error
    except PlantUnreachable as error:
        return error
    return None


async def _close(service: Service) -> None:
    parts = service.parts
    trouble = parts.alarms.why(Alarm.NOT_HOME)
    parts.inbox.answer(Refused("unavailable", "The gateway has stopped."))
    if parts.tenure.over or not parts.commander.held:
        parts.recorder.note(Kind.STOP, why=trouble or ("asked to stop" if parts.tenure.over else "could not start"))
    landed = await parts.recorder.close()
    service.clean = landed and trouble is None
    if not parts.guard.busy and (saving := parts.snapshots.take(parts.guard.shield, parts.recorder.writer, interval=1)):
        await saving.wait(SNAPSHOT_SECONDS)
