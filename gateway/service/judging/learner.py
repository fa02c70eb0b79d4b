"""Refits the shield's model aside, while the loop goes on with the model that it has."""

import time
from functools import partial

from gateway.service.host.worker import Job, Worker
from gateway.service.judging.guard import Guard
from gateway.service.status.alarms import Alarm, Alarms
from gateway.shield.learning.identification import fit_dynamics
from gateway.shield.lesson import Fit, Model

PATIENCE = 20.0
"""Seconds, some forty times the longest ordinary fit. After that the learner counts as hung."""
RETRY_SECONDS = 1.0
LEAD = 0.1
"""In lockstep, how far the agent may run ahead of a fit, as a share of the steps so far. From a cold start it could
otherwise spend thousands of steps being vetoed by a model that knows nothing."""
LONGEST_WAIT = 2.0
"""Seconds for which one lockstep step waits for the learner."""


class Learner:
    def __init__(self, guard: Guard, alarms: Alarms, *, lockstep: bool) -> None:
        self.fits = 0
        self.fit: Fit = fit_dynamics
        """Called on the learner's thread."""
        self._guard, self._alarms, self._lockstep = guard, alarms, lockstep
        self._worker = Worker("learner")
        self._fit: Job[Model] | None = None
        self._began = 0.0
        self._failed = False
        self._steps = self._steps_at_lesson = 0

    def fitting(self) -> bool:
        return self._worker.busy

    async def keep_up(self, version: int) -> None:
        """Call between steps. `version` is the journal's position, up to which the shield has been fed."""
        self._steps += 1
        self._collect()
        shield = self._guard.shield
        due = time.monotonic() > self._began + RETRY_SECONDS if self._failed else shield.refit_due
        if self._fit is None and due and not self._guard.busy:
            self._fit = self._worker.submit(partial(shield.lesson(version).fit, self.fit))
            self._began, self._steps_at_lesson = time.monotonic(), self._steps
        ahead = self._steps - self._steps_at_lesson + 1 > LEAD * self._steps
        if self._fit is not None and self._lockstep and ahead and not self._alarms.why(Alarm.LEARNER):
            await self._fit.wait(LONGEST_WAIT)
            self._collect()

    def _collect(self) -> None:
        if self._fit is None or self._guard.busy:
            return
        if not self._fit.done:
            if time.monotonic() > self._began + PATIENCE:
                self._alarms.set(Alarm.LEARNER, f"the learner has not finished a fit in {PATIENCE:g} s")
            return
        fit, self._fit = self._fit, None
        error = fit.error
        self._failed = error is not None
        self._alarms.set(Alarm.LEARNER, f"the learner failed: {error!r}" if error else None)
        if error is None:
            self._guard.shield.adopt(fit.result())
            self.fits += 1
