"""The latest vetoes, each with the path that the shield predicted."""

import contextlib
import math
import time
from collections import deque

from gateway.journal import DecisionRecord
from gateway.service.judging.guard import Guard, ShieldFailed
from gateway.service.status.metrics import NO_VETO
from gateway.service.views import View, Views
from gateway.shield.spec import Action, Floats, FunctionBackup
from gateway.shield.verdicts import Judgement, Reason, Verdict

KEPT = 20
PATH_SHARE = 0.01
"""Of the control loop's time, at most, for predicting paths. Beyond it a veto is listed without one."""
PATH_BURST = 1.0
"""Seconds over which that share is averaged."""
PATH_STEPS = 120
"""A longer path is cut off here."""
WATCHED_SECONDS = 5.0
"""For how long after a console last asked it counts as open."""


class Vetoes:
    """Vetoes in a row with one reason make one entry, which tells of the first of them."""

    def __init__(self, guard: Guard, views: Views) -> None:
        self.count = 0
        """Of all vetoes so far. A console sends it back, to be given only the entries that have changed."""
        self._guard, self._views = guard, views
        self._entries: deque[View] = deque(maxlen=KEPT)
        self._asked = self._paid_until = -math.inf

    async def add(self, decision: DecisionRecord) -> None:
        """Call once the command has left, while the shield is still in the decision's state."""
        if decision.proposal is None or decision.reason in NO_VETO:
            return
        last = self._entries[-1] if self._entries else None
        if last and last["reason"] == decision.reason and last["step"] + last["steps"] == decision.step:
            self.count += 1
            last.update(steps=last["steps"] + 1, count=self.count)
            return
        action = self._at_issue(decision)
        path = None if action is None else await self._path(action)
        self.count += 1
        self._entries.append(
            {
                "count": self.count,
                "step": decision.step,
                "steps": 1,
                "time": decision.time,
                "state": decision.state,
                "proposed": self._views.action(decision.proposal),
                "executed": self._views.action(decision.executed),
                "reason": decision.reason,
                "why": decision.why,
                "path_of": self._views.action(action),
                "path": path,
            }
        )

    def after(self, count: int) -> list[View]:
        self._asked = time.monotonic()
        return [entry for entry in self._entries if entry["count"] > count]

    def _at_issue(self, decision: DecisionRecord) -> Action | None:
        """The action whose path explains the veto. None where the agent is barred whatever it proposes."""
        if decision.reason == Reason.CRITICAL:
            judged = zip(self._guard.shield.probes.values(), decision.verdicts, strict=True)
            return next(action for action, each in judged if Judgement(*each).verdict == Verdict.UNSAFE)
        if decision.proposal is None or decision.reason not in (Reason.UNSAFE, Reason.UNKNOWN, Reason.NO_SAFE_ACTION):
            return None
        return decision.proposal if isinstance(decision.proposal, int) else tuple(decision.proposal)

    async def _path(self, action: Action) -> Floats | None:
        shield, began = self._guard.shield, time.monotonic()
        unwatched = began > self._asked + WATCHED_SECONDS
        if began < self._paid_until or (unwatched and isinstance(shield.spec.backup, FunctionBackup)):
            return None
        path = None
        with contextlib.suppress(ShieldFailed):  # the loop's own next call of the shield raises the alarm
            path = await self._guard.call(lambda: shield.path(action)[:PATH_STEPS].copy())
        self._paid_until = max(self._paid_until, began - PATH_BURST) + (time.monotonic() - began) / PATH_SHARE
        return path
