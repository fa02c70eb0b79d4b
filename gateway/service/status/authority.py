"""What the gateway and the agent are allowed to do: the mode, the lock-out, and the wish to let go."""

from enum import StrEnum
from typing import Any, NamedTuple

from gateway.journal import Kind
from gateway.service.status.alarms import Alarm, Alarms
from gateway.service.status.recorder import Recorder

GATEWAY = "gateway"
"""Who acted, when no person did."""


class Mode(StrEnum):
    OBSERVE = "observe"
    BACKUP = "backup"
    ACTIVE = "active"


class Yielded(NamedTuple):
    """The gateway dropped to observe by itself, and stays there until it is re-armed."""

    why: str
    resume: Mode | None
    """The mode that `auto_resume` may return to. None where a person has to look first."""


class Authority:
    """Every change is journaled here, in the order in which it takes effect."""

    def __init__(self, recorder: Recorder, alarms: Alarms, lockout: str | None) -> None:
        self.mode = Mode.OBSERVE
        self.lockout = lockout
        self.yielded: Yielded | None = None
        self.leaving: tuple[str, str] | None = None
        """Who asked for observe, and their note, while the backup takes the plant home first."""
        self.stopping = False
        self._recorder, self._alarms = recorder, alarms
        alarms.set(Alarm.LOCKED_OUT, lockout)

    @property
    def going_home(self) -> bool:
        return self.mode is not Mode.OBSERVE and (self.stopping or self.leaving is not None)

    def switch(self, mode: Mode, who: str, note: str = "", yielded: Yielded | None = None, **details: Any) -> None:
        if mode is Mode.ACTIVE and self.lockout:
            mode = Mode.BACKUP
        self.mode, self.yielded, self.leaving = mode, yielded, None
        self._recorder.note(
            Kind.MODE, mode=mode, who=who, note=note, **details, **(yielded._asdict() if yielded else {})
        )
        self._alarms.set(Alarm.NEEDS_REARMING, yielded.why if yielded else None)
        if mode is not Mode.OBSERVE:
            self._alarms.set(Alarm.NOT_HOME, None)

    def leave(self, who: str, note: str) -> None:
        self.switch(Mode.BACKUP, who, note or "on the way to observe", leaving=True)
        self.leaving = (who, note)

    def yield_to_plant(self, why: str, *, passing: bool) -> None:
        """`passing`: the cause can go away by itself."""
        resume = self.mode if passing and self.leaving is None else None
        self.switch(Mode.OBSERVE, GATEWAY, yielded=Yielded(why, resume))

    def lock_out(self, why: str) -> None:
        if self.lockout is None:
            self.lockout = why
            self._recorder.note(Kind.LOCK_OUT, level="error", why=why)
            self._alarms.set(Alarm.LOCKED_OUT, why)
            if self.mode is Mode.ACTIVE:
                self.switch(Mode.BACKUP, GATEWAY, "the agent is locked out")

    def rearm(self, who: str, note: str) -> None:
        self.lockout = None
        self._recorder.note(Kind.REARM, who=who, note=note)
        self._alarms.set(Alarm.LOCKED_OUT, None)
