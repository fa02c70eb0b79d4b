"""What the journal holds, and when the control loop writes it.

A run is a `StartRecord`, a mode event, and then for each step:

1. `append(DecisionRecord(...))`, then `commit()`. Only then may the command leave. This is the step's one fsync.
   A step that the plant's own controls drive is written the same way, with `controller="plant"`. With no command to
   send it needs no sync.
2. `append(OutcomeRecord(...))` once the plant has been read. It rides along with the next commit. If none is about
   to come, `commit(sync=False)` shows it to readers and makes it outlive the process.

A decision with no outcome means that the outcome is unknown, and it is never learned from. Events may come anywhere,
also between a decision and its outcome. Records that are appended before one commit land together or not at all, so
append a lock-out along with the outcome that caused it.

Times are Unix seconds by the wall clock, and may jump. A state is the sensors, then the setpoints. A number that is
not finite is stored as None. A record is stored as the JSON array of its fields, so a new field goes last and has a
default. It is read back with lists for tuples and plain values for enums: compare with `==`.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from gateway.shield.verdicts import Assessment, Judgement, Verdict

StoredAction = int | Sequence[float]


class StartRecord(NamedTuple):
    """The service starts, with a new shield. Steps up to the next start are read with this plant file."""

    time: float
    plant_file: str
    software: str
    backup_hash: str


class DecisionRecord(NamedTuple):
    time: float
    step: int
    """Never used twice, unless the decision is withdrawn. A restart goes on from `Resumption.last_step + 1`."""
    mode: str
    state: Sequence[float]
    """NaN for a signal that could not be read, as on the way to the fallback."""
    proposal: StoredAction | None
    verdicts: Sequence[Sequence[Any]]
    """`assessment.judgements`, or empty if the state was not judged. Their `why` is not stored."""
    judgement: Sequence[Any] | None
    """The proposal's `Judgement`."""
    executed: StoredAction | None
    command: Sequence[float] | None
    """The absolute setpoints."""
    controller: str
    reason: str
    why: str
    handover: bool
    model_version: int
    follows: bool
    """The shield came to this state by `observe()` of the previous step's outcome, and not by `start()`."""
    sent: bool
    """A command is about to be written to the plant. If it then is not, say so with `Kind.WITHDRAWN`."""

    @property
    def assessment(self) -> Assessment:
        return Assessment(tuple(Judgement(Verdict(each[0]), *each[1:]) for each in self.verdicts))


class OutcomeRecord(NamedTuple):
    """What came of the latest decision. Write none if the plant could not be read."""

    time: float
    step: int
    """The decision's."""
    next_state: Sequence[float]
    """With the setpoints as they were read back."""
    reward: float | None
    fatal: bool
    surprise: int
    learnable: bool
    """It was given to `Shield.observe()`, with `by_plant` true just where the decision's controller is the plant."""
    why: str = ""
    """What was fatal or surprising."""
    problem: str = ""
    """What went wrong with the step: a write that was refused, clamped, half applied or timed out, or a late tick."""
    set_aside: int = 0
    """`Shield.set_aside` after this outcome."""
    relearning: bool = False
    margin: float | None = None
    """The smallest margin of the limits in `next_state`."""


class ImportedRecord(NamedTuple):
    """Consecutive states from a historian, read with the plant file of the latest `Kind.IMPORT` event."""

    time: float
    """Of the first state."""
    period: float
    states: Sequence[Sequence[float]]
    rewards: Sequence[float | None]
    """One for each transition, so one fewer than there are states."""
    fatal: Sequence[bool]
    follows: bool
    """The first state is the last one of the record before."""


class Kind(StrEnum):
    """The events that readers of the journal act on, each with its details. Any other name makes an event too.

    Where a person acted, add `who` and `note`. The audit shows these, `why`, and all other details.
    """

    MODE = "mode"
    """`mode`, `who`, `note`. Write one after each start too."""
    LOCK_OUT = "lock_out"
    """`why`. It stands until a re-arm."""
    REARM = "rearm"
    """`who`, `note`. Write it wherever `Shield.rearm()` is called."""
    ACCEPT = "accept"
    """`who`, `note`. Write it wherever `Shield.accept()` is called."""
    DISCARD = "discard"
    """`who`, `note`. Write it wherever `Shield.discard()` is called."""
    FAULT = "fault"
    """`why`."""
    FATAL = "fatal"
    """`why`, `state`: a fatal reading that is no step's outcome."""
    GAP = "gap"
    """`why`. The writer adds one itself, with `lost`, if it had to drop records."""
    WITHDRAWN = "withdrawn"
    """`step`, `why`: the latest decision's command never left, say because its commit failed or took too long."""
    PLANT_FILE = "plant_file"
    """`diff`."""
    TOKEN = "token"
    """`name`, `change`, `who`. Never the token."""
    STOP = "stop"
    """`why`."""
    IMPORT = "import"
    """`plant_file`, `files`, `transitions`, `spans`, `who`."""
    EXCLUDE = "exclude"
    """`since`, `until`, `first_step`, `last_step` (each may be None), `who`, `note`. It bears on earlier records."""
    ARCHIVE = "archive"
    """`head`, `kept`, `last_step`, `to`, `who`: the steps up to `head` were moved out."""


class Event(NamedTuple):
    time: float
    kind: str
    details: Mapping[str, Any]
    """Anything that JSON can hold. No secrets."""


Record = StartRecord | DecisionRecord | OutcomeRecord | ImportedRecord | Event
