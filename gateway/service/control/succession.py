"""Who is fit to drive. The line of succession is agent, backup, the ramp to the fallback, and then nobody."""

import math
import time
from typing import NamedTuple

from gateway.plantfile import PlantFile
from gateway.service.judging.guard import Guard, ShieldFailed
from gateway.service.judging.perception import Perception, Situation
from gateway.service.plant.clocks import TOLERANCE
from gateway.service.plant.commander import Commander
from gateway.service.status.alarms import Alarm, Alarms
from gateway.service.status.authority import Authority, Mode
from gateway.shield.spec import Action
from gateway.shield.verdicts import Controller, Decision, Reason

MAX_AGE = 2.0
"""Periods. Each verdict allows for a command that lands one step late, and no later."""
MAX_OVERRUNS = 1
"""Steps in a row that may take too long. Beyond that, the backup would act more slowly than the verdicts assume."""
DIGITS = 12
"""Significant digits of a setpoint on the ramp, so that sums do not drift."""
BARRING = (Alarm.BLIND, Alarm.SHIELD, Alarm.JOURNAL, Alarm.WRITE, Alarm.LEARNER)
"""Alarms under which the agent does not drive."""


class Bar(NamedTuple):
    reason: Reason
    why: str


class Choice(NamedTuple):
    decision: Decision
    judged: bool
    """It rests on the shield's verdicts."""
    able: bool = True
    """The gateway can see and has a backup, which is what its heartbeat claims."""


class Succession:
    def __init__(
        self,
        file: PlantFile,
        guard: Guard,
        perception: Perception,
        authority: Authority,
        alarms: Alarms,
        commander: Commander,
    ) -> None:
        self.recovering = False
        """The plant ran on while nobody was fit to drive, so the backup takes it home before the agent returns."""
        self._overruns = 0
        self._file, self._guard, self._perception = file, guard, perception
        self._authority, self._alarms, self._commander = authority, alarms, commander
        self._period = file.plant.seconds
        self._has_ramp = file.plant.watchdog is None and all(
            each.fallback is not None for each in file.actuators.values()
        )

    def step_took(self, seconds: float) -> None:
        overran = self._period is not None and seconds > (1 + TOLERANCE) * self._period
        self._overruns = self._overruns + 1 if overran else 0

    def bar(self) -> Bar | None:
        """The service's reason why the agent may not drive. The shield has reasons of its own."""
        authority, now = self._authority, self._perception.now
        if authority.mode is Mode.OBSERVE:
            return Bar(Reason.OBSERVE_MODE, authority.yielded.why if authority.yielded else "the mode is observe")
        if authority.going_home:
            return Bar(Reason.GOING_HOME, "the backup is taking the plant to known_safe before the gateway lets go")
        if unfit := self._alarms.why(Alarm.BACKUP_UNFIT):
            return Bar(Reason.BACKUP_UNFIT, unfit)
        if authority.lockout:
            return Bar(Reason.LOCKED_OUT, authority.lockout)
        if why := self._alarms.why(*BARRING):
            return Bar(Reason.FAULT, why)
        if authority.mode is Mode.BACKUP:
            return Bar(Reason.BACKUP_MODE, "the mode is backup")
        if self.recovering:
            return Bar(Reason.FAULT, "after a fault, the backup first takes the plant to known_safe")
        if self._overruns > MAX_OVERRUNS:
            return Bar(Reason.FAULT, "the steps are taking longer than the period")
        if self._period and now and time.monotonic() - now.readout.asked > MAX_AGE * self._period:
            return Bar(Reason.FAULT, "the reading has grown too old for the verdicts to hold")
        return None

    async def choose(self, now: Situation, proposal: Action | None) -> Choice | None:
        """None: nobody here can drive."""
        shield, bar = self._guard.shield, self.bar()
        watching = self._authority.mode is Mode.OBSERVE
        if now.assessment is not None:
            try:
                decision = await self._guard.call(lambda: shield.decide(proposal, bar.reason if bar else None))
            except ShieldFailed as error:
                self._perception.shield_failed(error)
            else:
                self._alarms.set(Alarm.SHIELD, None)
                if watching:
                    decision = decision._replace(executed=None, command=None, handover=False)
                return Choice(_named(decision._replace(why=bar.why) if bar else decision), judged=True)
        if watching:
            return Choice(_unjudged(bar, None, None), judged=False) if now.readout.fault is None else None
        # A stuck sensor can only be seen to recover if the plant moves, which a lockstep plant does not by itself.
        if now.known and (not now.blind or (self._period is None and not self._has_ramp)):
            try:
                action, command = await self._guard.call(shield.backup) or (None, None)
                return Choice(_unjudged(self._fault(), action, command), judged=False)
            except ShieldFailed as error:
                self._perception.shield_failed(error)
        # A permit that cannot be read was not withdrawn, and with no watchdog nobody else would move the setpoints.
        permitted = self._commander.held if now.readout.permit is None else now.readout.permit
        if self._has_ramp and permitted and (command := self._ramp(now)):
            self.recovering = self._period is not None
            fault = self._fault()
            ramp = _unjudged(fault._replace(why=f"ramping to the fallback, because {fault.why}"), None, command)
            return Choice(ramp, judged=False, able=False)
        return None

    def _fault(self) -> Bar:
        return Bar(Reason.FAULT, self._alarms.why(Alarm.BLIND, Alarm.SHIELD) or "the state was not judged")

    def _ramp(self, now: Situation) -> tuple[float, ...] | None:
        """One step towards the fallback. None if some setpoint is not known, since a guess could be a jump."""
        command = []
        for (name, actuator), read in zip(self._file.actuators.items(), now.readout.setpoints, strict=True):
            present = self._commander.last(name) if math.isnan(read) else read
            if math.isnan(present) or actuator.fallback is None:
                return None
            target = min(max(actuator.fallback, present - actuator.max_step), present + actuator.max_step)
            command.append(float(f"{target:.{DIGITS}g}"))
        return tuple(command)


def _unjudged(bar: Bar | None, action: Action | None, command: tuple[float, ...] | None) -> Decision:
    reason, why = bar or (Reason.FAULT, "")
    return _named(Decision(Controller.BACKUP, reason, why, action, command, None, False))


def _named(decision: Decision) -> Decision:
    """With no setpoints from here, it is the plant that drives."""
    return decision._replace(controller=Controller.PLANT) if decision.command is None else decision
