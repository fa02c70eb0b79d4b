"""Derives the verdicts again, with the product's own shield, from the journal alone."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gateway.audit.findings import Findings
from gateway.errors import UserError
from gateway.journal import DecisionRecord, Event, Head, Kind, OutcomeRecord, Reader, StartRecord
from gateway.journal.recall import can_resume, recall
from gateway.journal.records import StoredAction
from gateway.journal.storage import GENESIS
from gateway.journal.transitions import Span
from gateway.plantfile import PlantFile, parse
from gateway.plantfile.shield import backup_hash, shield_spec
from gateway.shield.learning.memory import Arrays
from gateway.shield.lesson import Lesson
from gateway.shield.shield import Shield
from gateway.shield.spec import Action

RULE = "replay"


@dataclass
class Replay:
    """Counts of judged decisions."""

    same: int = 0
    different: int = 0
    not_replayed: Counter[str] = field(default_factory=Counter)
    """For each cause."""


class _CannotReplay(Exception):
    pass


def replay(reader: Reader, span: Span, findings: Findings, backup_folder: Path | None) -> Replay:
    replayer = _Replayer(reader, span, findings, backup_folder)
    for run in reader.runs():
        replayer.run(*run)
    return replayer.result


class _Replayer:
    def __init__(self, reader: Reader, span: Span, findings: Findings, backup_folder: Path | None) -> None:
        self.result = Replay()
        self._reader, self._span, self._findings, self._folder = reader, span, findings, backup_folder
        self._cache: tuple[str, Head, Arrays] | None = None
        """The experience at an earlier start, so that many restarts do not each recall the whole journal."""

    def run(self, start: StartRecord, begin: int, end: int) -> None:
        """One run of the service, from its start to the next."""
        count, last, versions = 0, 0, set()
        for position, record in self._reader.records(begin, end):
            if isinstance(record, DecisionRecord):
                versions.add(record.model_version)
                if self._wanted(record):
                    count, last = count + 1, position
        if not count:
            return
        before = self.result.same + self.result.different
        try:
            shield = self._shield(start, begin)
            self._follow(shield, begin, last, deque(sorted(versions - {0})))
        except (_CannotReplay, UserError, ValueError, TypeError, LookupError) as error:
            self.result.not_replayed[str(error)] += count - (self.result.same + self.result.different - before)

    def _wanted(self, decision: DecisionRecord) -> bool:
        return bool(decision.verdicts) and self._span.holds(decision.time, decision.step)

    def _shield(self, start: StartRecord, begin: int) -> Shield:
        reader = self._reader
        if start.software != version("safety-gateway"):
            raise _CannotReplay(f"decided by version {start.software}: install that version to replay them")
        if reader.events(Kind.ARCHIVE, after=begin):
            raise _CannotReplay("their models were learned from steps that have since been archived")
        plant = self._plant(start)
        shield, after = Shield(shield_spec(plant)), 0
        if self._cache and self._cache[0] == plant.text and can_resume(reader, self._cache[1], upto=begin):
            shield.restore(self._cache[2])
            after = self._cache[1].position
        recall(shield, reader, plant, after=after, upto=begin)
        arrays = {name: array.copy() for name, array in shield.snapshot().items()}
        self._cache = plant.text, reader.head_at(begin) or GENESIS, arrays
        return shield

    def _plant(self, start: StartRecord) -> PlantFile:
        plant = parse(start.plant_file, (self._folder or Path()).absolute())
        if (plant.backup.python or plant.backup.policy) and self._folder is None:
            raise _CannotReplay("the backup is a file outside the journal: give its folder with --backup-folder")
        if backup_hash(plant) != start.backup_hash:
            raise _CannotReplay("the backup has changed since")
        return plant

    def _follow(self, shield: Shield, begin: int, last: int, versions: deque[int]) -> None:
        """Repeats the service's calls. A model's version is the position at which its lesson was taken."""
        lessons: dict[int, Lesson] = {}
        decision: DecisionRecord | None = None
        for position, record in self._reader.records(begin, last):
            while versions and versions[0] < position:
                lesson = shield.lesson(versions.popleft())
                lessons[lesson.version] = lesson
            if isinstance(record, DecisionRecord):
                decision = record
                if not record.follows and None not in record.state:  # type: ignore[comparison-overlap, unused-ignore]
                    shield.start(record.state)
                if record.model_version in lessons:
                    shield.adopt(lessons[record.model_version].fit())
                    lessons = {each: lesson for each, lesson in lessons.items() if each > record.model_version}
                if self._wanted(record):
                    self._compare(shield, position, record)
            elif isinstance(record, OutcomeRecord) and record.learnable and decision:
                shield.observe(record.next_state, record.reward, by_plant=decision.controller == "plant")
            elif isinstance(record, Event):
                if record.kind == Kind.ACCEPT:
                    shield.accept()
                elif record.kind == Kind.DISCARD:
                    shield.discard()
                elif record.kind == Kind.GAP and record.details.get("lost"):
                    raise _CannotReplay("steps that the shield learned from could not be journaled")

    def _compare(self, shield: Shield, position: int, decision: DecisionRecord) -> None:
        journaled, derived = list(decision.verdicts), list(shield.assess().judgements)
        names = list(shield.probes)
        if decision.proposal is not None and decision.judgement:
            journaled.append(decision.judgement)
            derived.append(shield.judge(_action(decision.proposal)))
            names.append("the proposal")
        for name, then, now in zip(names, journaled, derived, strict=True):
            if then[0] != now.verdict or (now.verdict == "safe" and not all(map(_close, then[1:4], now[1:4]))):
                message = f"{name} was journaled as {_show(*then[:4])}, but replays as {_show(*now[:4])}"
                self._findings.add(RULE, message, position, decision.step)
                self.result.different += 1
                return
        self.result.same += 1


def _action(stored: StoredAction) -> Action:
    return stored if isinstance(stored, int) else tuple(stored)


def _close(then: float | None, now: float | None) -> bool:
    """Another processor or linear algebra library rounds differently."""
    return then == now if then is None or now is None else math.isclose(then, now, rel_tol=1e-3, abs_tol=1e-3)


def _show(verdict: Any, _estimate: Any, bound: Any, margin: Any) -> str:
    figures = [f"{name} {value:.4g}" for name, value in (("bound", bound), ("margin", margin)) if value is not None]
    return f"{verdict} ({', '.join(figures)})" if figures else str(verdict)
