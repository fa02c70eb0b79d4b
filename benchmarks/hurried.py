"""A reckless agent behind a shield whose models arrive late, as in a service that is driven at full speed."""

import random
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.trial import Rig
from gateway.agents.simple import Choices
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Decision

LAG = (10, 30)
"""Steps that a fit takes."""


class Hurried:
    """Yields each decision before the plant moves, and ends at the first fatal transition."""

    def __init__(self, rig: Rig, seed: int, steps: int) -> None:
        self._rig, self._steps, self._choose = rig, steps, random.Random(seed)
        self.shield = Shield(replace(rig.spec, handover="on_veto", on_surprise="lock_out"))
        self.fatal = False

    def __iter__(self) -> Iterator[Decision]:
        shield, choose, choices = self.shield, self._choose, Choices.of_shield(self._rig.spec)
        shield.start(self._rig.restart())
        model, ready = None, 0
        for step in range(self._steps):
            if model and step >= ready:
                shield.adopt(model)
                model = None
            if not model and shield.refit_due:
                model, ready = shield.lesson(step).fit(), step + min(choose.randint(*LAG), step // 10)
            decision = shield.decide(choices.highest() if choose.random() < 0.95 else choices.any(choose))
            yield decision
            state, reward, self.fatal = self._rig.drive(decision.command)
            if self.fatal:
                return
            shield.observe(state, reward)
