"""Who drives this step, and why."""

from typing import NamedTuple

from gateway.shield.verdicts import Assessment, Reason, Verdict

PLAIN_REASONS = {
    Reason.NO_SAFE_ACTION: "no action is known to be safe here",
    Reason.HOLD: "the state has not yet been calm for long enough to hand back",
    Reason.NO_PROPOSAL: "no proposal came",
    Reason.OBSERVE_MODE: "the mode is observe",
    Reason.BACKUP_MODE: "the mode is backup",
    Reason.GOING_HOME: "the backup is taking the plant to known_safe before the gateway lets go",
    Reason.FAULT: "a fault keeps the agent off",
}
"""The reasons whose words never vary."""


class Control(NamedTuple):
    """What one step's decision hands on to the next."""

    agent_drove: bool = False
    calm: int = 0
    """For how many steps running, since the last hand-over, the state has been fit for the agent."""


def who_drives(
    before: Control,
    state: Assessment,
    proposal: Verdict | None,
    barred: Reason | None,
    *,
    on_veto: bool,
    hold: int,
) -> tuple[Reason, Control]:
    """The agent drives if, and only if, the reason is SAFE."""
    calm = before.calm + 1 if state.some_safe and not state.critical else 0

    if barred is not None:
        reason = barred
    elif proposal is None:
        reason = Reason.NO_PROPOSAL
    elif proposal is Verdict.UNSAFE:
        reason = Reason.UNSAFE
    elif proposal is not Verdict.SAFE:
        reason = Reason.UNKNOWN
    elif on_veto:
        reason = Reason.SAFE
    elif state.critical:
        reason = Reason.CRITICAL
    elif not state.some_safe:
        reason = Reason.NO_SAFE_ACTION
    elif not before.agent_drove and calm < hold:
        reason = Reason.HOLD
    else:
        reason = Reason.SAFE

    agent_drives = reason is Reason.SAFE
    handing_over = before.agent_drove and not agent_drives
    return reason, Control(agent_drives, 0 if handing_over else calm)
