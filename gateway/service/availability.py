"""Whether the gateway has a state to tell, and whether it takes proposals."""

from gateway.service.parts import Parts
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import Mode


def why_no_state(parts: Parts) -> str | None:
    now = parts.perception.now
    if now is None or Alarm.PLANT_LOST in parts.alarms.raised:
        return f"The plant is out of reach: {parts.alarms.why(Alarm.PLANT_LOST)}"
    if now.readout.fault or (now.blind and not parts.lockstep):
        return f"The readings cannot be trusted: {now.blind}."
    return None


def why_no_proposals(parts: Parts) -> str | None:
    authority = parts.authority
    if why := why_no_state(parts):
        return why
    if authority.stopping:
        return "The gateway is stopping."
    if parts.lockstep and authority.mode is Mode.OBSERVE:
        cause = f" ({authority.yielded.why})" if authority.yielded else ""
        return f"The gateway is in observe mode{cause}, where a lockstep plant cannot move. Run `gateway mode active`."
    if parts.lockstep and parts.recorder.fault:
        return f"The plant waits until the journal can be written: {parts.recorder.fault}"
    return None
