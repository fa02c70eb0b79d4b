"""Feeds a shield from the journal. A restart and the audit's replay both come through here."""

from typing import TYPE_CHECKING

from gateway.journal.meaning import plant_of, reordering
from gateway.journal.reader import Reader
from gateway.journal.records import Event, Kind
from gateway.journal.storage import Head
from gateway.journal.transitions import timeline
from gateway.plantfile import PlantFile
from gateway.shield.verdicts import Surprise

if TYPE_CHECKING:
    from gateway.shield.shield import Shield

_SURPRISES = list(Surprise)


def recall(shield: "Shield", reader: Reader, plant: PlantFile, *, after: int = 0, upto: int | None = None) -> int:
    """Feeds the transitions past position `after`, and returns how many. It neither fits nor starts the shield.

    `plant` is the shield's own plant file. `after` is 0 for a new shield, or the position at which its restored
    snapshot was taken: ask `can_resume` first. Then `lesson(reader.head.position)` names the model.
    """
    fed, text, reorder, relearn = 0, None, None, False
    for each in timeline(reader, after, upto):
        if isinstance(each, Event):
            if each.kind == Kind.ACCEPT:
                shield.accept()
            elif each.kind == Kind.DISCARD:
                shield.discard()
        elif each.learnable and each.next_state is not None:
            if each.plant_file is not text:
                text = each.plant_file
                reorder = reordering(plant_of(text), plant)
                # A surprise was settled by the rule of its own time. Today's would undo an operator's answer.
                relearn = plant_of(text).safety.on_surprise == "relearn"
            if reorder:
                shield.recall(
                    reorder(each.state),
                    reorder(each.next_state),
                    each.reward,
                    follows=each.follows,
                    by_plant=each.decision is None or each.decision.controller == "plant",
                    surprise=_SURPRISES[each.outcome.surprise] if each.outcome else None,
                    relearn=relearn,
                )
                fed += 1
    return fed


def can_resume(reader: Reader, taken_at: Head, *, upto: int | None = None) -> bool:
    """Whether a snapshot that was taken at this head still stands for the journal up to it.

    The caller checks that the plant file and the software are the same.
    """
    outdated = reader.events(Kind.EXCLUDE, Kind.ARCHIVE, after=taken_at.position, upto=upto)
    return reader.head_at(taken_at.position) == taken_at and not outdated
