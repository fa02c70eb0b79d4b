"""The parts of a running gateway, and how they hang together."""

from gateway.journal import Resumption, Writer
from gateway.plantfile import PlantFile
from gateway.service.control.inbox import Inbox
from gateway.service.control.succession import Succession
from gateway.service.control.tenure import Tenure
from gateway.service.judging.guard import Guard
from gateway.service.judging.learner import Learner
from gateway.service.judging.perception import Perception
from gateway.service.judging.snapshots import Snapshots
from gateway.service.plant.clocks import Lockstep, Periodic
from gateway.service.plant.commander import Commander
from gateway.service.plant.link import Link
from gateway.service.status.alarms import Alarms
from gateway.service.status.authority import Authority
from gateway.service.status.metrics import Metrics
from gateway.service.status.recorder import Recorder
from gateway.shield.shield import Shield

LOCKSTEP_PATIENCE = 5.0
"""Seconds for the disk or a Python backup while the plant waits."""
MIN_PATIENCE = 0.02
"""Seconds. With a period the patience is one period, the held step that every verdict allows for, but no less than
this: a healthy machine pauses for that long now and then."""


class Parts:
    def __init__(
        self, file: PlantFile, link: Link, shield: Shield, writer: Writer, snapshots: Snapshots, resumption: Resumption
    ) -> None:
        period = file.plant.seconds
        patience = LOCKSTEP_PATIENCE if period is None else max(period, MIN_PATIENCE)
        first_step = 0 if resumption.last_step is None else resumption.last_step + 1
        self.file, self.link, self.snapshots = file, link, snapshots
        self.period, self.lockstep = period, period is None
        self.metrics = Metrics(file.name)
        self.recorder = Recorder(writer, patience, plant_waits=self.lockstep)
        self.alarms = Alarms(self.recorder)
        self.authority = Authority(self.recorder, self.alarms, resumption.lockout)
        # Giving up on the backup means calling the watchdog, so nothing is lost by waiting until that acts anyway.
        self.guard = Guard(shield, file.plant.watchdog or patience)
        self.learner = Learner(self.guard, self.alarms, lambda: self.clock.until_lull(), lockstep=self.lockstep)
        self.perception = Perception(
            self.guard, self.learner, self.recorder, self.alarms, self.authority, self.metrics, first_step
        )
        self.commander = Commander(link, file, self.authority)
        self.succession = Succession(file, self.guard, self.perception, self.authority, self.alarms, self.commander)
        self.tenure = Tenure(file, self.authority, self.alarms, self.commander)
        self.clock: Lockstep | Periodic = (
            Lockstep(link, self.learner.fitting)
            if period is None
            else Periodic(link, period, file.plant.watchdog, self.metrics.ticked)
        )
        self.inbox = Inbox(period, self.learner.fitting)
