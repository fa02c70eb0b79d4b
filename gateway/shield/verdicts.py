"""What the shield says: of an action, of a state, of who drives, and of an outcome."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple

from gateway.shield.spec import Action


class Verdict(StrEnum):
    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


class Judgement(NamedTuple):
    verdict: Verdict
    min_reward: float | None = None
    """The best estimate. None without a threshold, or with too little data."""
    bound: float | None = None
    """The lower bound on the min-reward."""
    margin: float | None = None
    """The lower bound on the smallest margin of any limit."""
    why: str = ""
    """For a person: what would cross what and how soon, or what is not known. Empty when safe."""


@dataclass(slots=True)
class Assessment:
    """The judgements of one state: of each action or, where actions are continuous, of each probe."""

    judgements: tuple[Judgement, ...]
    critical: bool
    """Some action is unsafe."""
    supercritical: bool
    """All are."""
    some_safe: bool
    all_safe: bool

    def __init__(self, judgements: tuple[Judgement, ...]) -> None:
        verdicts = [each.verdict for each in judgements]
        safe, unsafe = verdicts.count(Verdict.SAFE), verdicts.count(Verdict.UNSAFE)
        self.judgements = judgements
        self.some_safe, self.all_safe = safe > 0, safe == len(verdicts)
        self.critical, self.supercritical = unsafe > 0, unsafe == len(verdicts)


class Controller(StrEnum):
    AGENT = "agent"
    BACKUP = "backup"
    PLANT = "plant"


class Reason(StrEnum):
    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"
    CRITICAL = "critical"
    NO_SAFE_ACTION = "no_safe_action"
    HOLD = "hold"
    NO_PROPOSAL = "no_proposal"
    # What bars the agent whatever it proposes, as found by the shield:
    SURPRISED = "surprised"
    LOCKED_OUT = "locked_out"
    BACKUP_UNFIT = "backup_unfit"
    # ... and by the service:
    OBSERVE_MODE = "observe_mode"
    BACKUP_MODE = "backup_mode"
    GOING_HOME = "going_home"
    FAULT = "fault"


class Decision(NamedTuple):
    controller: Controller
    """AGENT or BACKUP."""
    reason: Reason
    why: str
    executed: Action | None
    """None where the backup is the plant's own controller."""
    command: tuple[float, ...] | None
    """The absolute setpoints, within each actuator's range and step. None where `executed` is."""
    judgement: Judgement | None
    """Of the proposal, if there was one."""
    handover: bool
    """The agent drove the step before, and the backup drives this one."""


class Surprise(IntEnum):
    """How an outcome compared with its prediction. The journal keeps it, since learning depends on it."""

    UNCHECKED = 0
    NONE = 1
    MISSED = 2
    """Outside the bounds, but by no more than new ground explains."""
    CONTRADICTED = 3
    FROZEN = 4
    """A sensor kept its exact value when it should have moved."""


class Outcome(NamedTuple):
    reward: float | None
    fatal: bool
    surprise: Surprise
    why: str
    """What was fatal or surprising. Empty otherwise."""
    relearning: bool
    """With this outcome, stale knowledge was dropped (`on_surprise = "relearn"`)."""
    margin: float | None = None
    """The smallest margin of any limit. None without limits, or where one of them cannot be computed."""


class BackupFailed(Exception):
    """The backup raised, or gave something that is not an action."""
