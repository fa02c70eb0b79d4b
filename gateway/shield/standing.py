"""Whether the agent may drive at all, whatever it proposes, and why not."""

from collections.abc import Callable

from gateway.shield.backup_record import BackupRecord
from gateway.shield.constants import ACQUITTAL
from gateway.shield.learning.experience import Experience
from gateway.shield.monitor import Monitor
from gateway.shield.verdicts import Reason


class Standing:
    def __init__(self, experience: Experience, monitor: Monitor) -> None:
        self._experience, self._monitor = experience, monitor
        self.backup = BackupRecord()
        self.lockout: str | None = None
        self.surprise = ""
        """The latest outcome that defied its prediction, in words, until it is settled."""

    def take_in(self, harm: str, surprise: str) -> None:
        """Call once the experience has the transition. Each argument is empty if there was none."""
        if surprise or not self._experience.doubted:
            self.surprise = surprise
        if harm:
            self.lockout = f"a fatal transition: {harm}"
        elif self._experience.set_aside and self.lockout is None:
            self.lockout = f"the plant keeps defying its predictions, so a sensor may be broken: {self.surprise}"

    def bar(self, at_home: Callable[[], bool]) -> Reason | None:
        experience = self._experience
        if self.lockout is not None or experience.set_aside:
            return Reason.LOCKED_OUT
        if self.backup.fault is not None:
            return Reason.BACKUP_UNFIT
        if experience.frozen > ACQUITTAL and experience.stuck and self._monitor.frozen is None and at_home():
            return None  # An idle backup never settles whether a sensor is stuck. The agent's moves in known_safe do.
        return Reason.SURPRISED if self.surprise or experience.doubted else None

    def why(self, bar: Reason) -> str:
        """One of the reasons that `bar` gives, in words."""
        if bar is Reason.SURPRISED:
            return self.surprise or "a recent outcome defied its prediction"
        if bar is Reason.LOCKED_OUT:
            return self.lockout or "transitions are set aside until an operator accepts or discards them"
        return self.backup.fault or ""

    def rearm(self) -> None:
        if count := self._experience.set_aside:
            raise ValueError(f"{count} transitions are set aside: accept or discard them first")
        self.lockout = None
        self.backup.clear()
