"""When the gateway lets go of the plant, and when it may take it again."""

import time

from gateway.plantfile import PlantFile
from gateway.service.judging.perception import Situation
from gateway.service.plant.commander import Commander
from gateway.service.status.alarms import Alarm, Alarms
from gateway.service.status.authority import GATEWAY, Authority, Mode
from gateway.shield.constants import BACKUP_PATIENCE, HORIZON

RECONNECT_SECONDS = 30.0
"""For how long the way home waits for a lost plant that has no watchdog."""


class Tenure:
    def __init__(self, file: PlantFile, authority: Authority, alarms: Alarms, commander: Commander) -> None:
        self.over = False
        """The service was told to stop, and has let go."""
        self._plant, self._authority, self._alarms, self._commander = file.plant, authority, alarms, commander
        self._fallback = tuple(each.fallback for each in file.actuators.values())
        self._homeward: tuple[int, float] | None = None

    def review(self, now: Situation) -> None:
        """Call before each decision and before each write."""
        authority, commander = self._authority, self._commander
        if authority.mode is not Mode.OBSERVE:
            if outranked := commander.outranked(now.readout):
                authority.yield_to_plant(outranked.why, passing=outranked.passing)
            elif authority.going_home:
                self._review_way_home(now)
            else:
                self._homeward = None
        elif self._plant.auto_resume and authority.yielded and authority.yielded.resume and not authority.stopping:
            commander.release()
            if now.home and now.assessment and not self.obstacle(now):
                authority.switch(authority.yielded.resume, GATEWAY, "auto_resume")
        self._settle()

    def review_while_lost(self, last: Situation | None) -> None:
        authority = self._authority
        if authority.mode is not Mode.OBSERVE and (lapsed := self._commander.lapsed()):
            authority.yield_to_plant(lapsed.why, passing=True)
        elif authority.going_home:
            waited = self._homeward_for(last.step if last else 0)[1]
            if last is None or (last.home and self._commander.seen_through and self._commander.handed_over):
                self._let_go(None)
            elif self._plant.takeover != "never" or waited > RECONNECT_SECONDS:
                self._let_go("the plant is out of reach, and is not known to be in known_safe")
        self._settle()

    def nobody_can_drive(self, why: str, *, passing: bool) -> None:
        """The heartbeat stands still from here. A gateway that came and went would only keep the watchdog off."""
        if self._authority.mode is Mode.OBSERVE:
            return
        if self._authority.going_home and (self._commander.held or self._plant.watchdog is None):
            self._let_go(f"nobody can take the plant to known_safe, because {why}")
        elif self._authority.going_home:
            self._let_go(None)
        elif self._plant.watchdog is not None and self._commander.held:
            self._authority.yield_to_plant(f"left to the plant's watchdog, because {why}", passing=passing)
        self._settle()

    def obstacle(self, now: Situation) -> str | None:
        """Why control cannot be taken now."""
        outranked = self._commander.outranked(now.readout)
        return now.blind or (outranked.why if outranked else None)

    def _review_way_home(self, now: Situation) -> None:
        # A slow plant is given longer while the model sees a way home.
        allowed = HORIZON if now.assessment and now.assessment.some_safe else BACKUP_PATIENCE
        if now.home and self._commander.handed_over:
            self._let_go(None)
        elif self._lost_at_fallback(now):
            self._let_go("the plant is at its fallback, but cannot be seen to be in known_safe")
        elif self._homeward_for(now.step)[0] >= allowed:
            self._let_go(f"the backup did not reach known_safe in {allowed} steps")

    def _lost_at_fallback(self, now: Situation) -> bool:
        unsure = now.blind is not None or not now.known
        return unsure and self._plant.watchdog is None and now.readout.setpoints == self._fallback

    def _homeward_for(self, step: int) -> tuple[int, float]:
        """Steps and seconds since the way home began."""
        self._homeward = self._homeward or (step, time.monotonic())
        return step - self._homeward[0], time.monotonic() - self._homeward[1]

    def _let_go(self, trouble: str | None) -> None:
        self._homeward = None
        self._alarms.set(Alarm.NOT_HOME, trouble)
        self.over = self._authority.stopping
        if self._authority.leaving:
            self._authority.switch(Mode.OBSERVE, *self._authority.leaving)

    def _settle(self) -> None:
        if self._authority.mode is Mode.OBSERVE:
            self._commander.release()
            self._homeward = None
            self.over = self._authority.stopping
        self._alarms.set(Alarm.WRITE, self._commander.problem)
