"""What is wrong right now. Each alarm is journaled and logged when it is raised and when it clears."""

import time
from enum import StrEnum
from typing import NamedTuple

from gateway.journal import Kind
from gateway.service.status.recorder import Recorder


class Alarm(StrEnum):
    PLANT_LOST = "plant_lost"
    BLIND = "blind"
    WRITE = "write"
    JOURNAL = "journal"
    LEARNER = "learner"
    SHIELD = "shield"
    SUPERCRITICAL = "supercritical"
    SURPRISE = "surprise"
    BACKUP_UNFIT = "backup_unfit"
    LOCKED_OUT = "locked_out"
    NEEDS_REARMING = "needs_rearming"
    NOT_HOME = "not_home"


class Raised(NamedTuple):
    why: str
    since: float
    """Unix seconds."""


class Alarms:
    def __init__(self, recorder: Recorder) -> None:
        self.raised: dict[Alarm, Raised] = {}
        self._recorder = recorder
        recorder.on_fault = lambda why: self.set(Alarm.JOURNAL, why)

    def set(self, alarm: Alarm, why: str | None) -> None:
        """Raise the alarm or, with no reason, clear it."""
        if why and alarm in self.raised:
            self.raised[alarm] = self.raised[alarm]._replace(why=why)
        elif why:
            self.raised[alarm] = Raised(why, time.time())
            self._recorder.note(Kind.FAULT, level="error", alarm=alarm, why=why)
        elif self.raised.pop(alarm, None):
            self._recorder.note("fault_cleared", alarm=alarm)

    def why(self, *alarms: Alarm) -> str | None:
        """The reason of the first of these that is raised."""
        for alarm in alarms:
            if alarm in self.raised:
                return self.raised[alarm].why
        return None
