"""What an operator can order. Each order takes effect at once, and is answered once it is in the journal."""

import asyncio
import time

from gateway.journal import Kind
from gateway.service.control.inbox import Refused
from gateway.service.parts import Parts
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import Mode

HOME_SECONDS = 5.0
"""For how long the answer to `observe` waits for the way home. After that it says that the way home goes on."""


async def set_mode(parts: Parts, mode: Mode, who: str, note: str) -> None:
    authority, shield = parts.authority, parts.guard.shield
    if mode is Mode.ACTIVE and not await parts.guard.pause():
        raise Refused("refused", "The backup has not answered its last call. Mend it, and restart the gateway.")
    if mode is not Mode.OBSERVE and authority.mode is Mode.OBSERVE:
        _check_plant(parts)
    if mode is Mode.ACTIVE:
        if authority.stopping:
            raise Refused("unavailable", "The gateway is stopping.")
        if shield.set_aside:
            advice = "Check the sensors, then run `gateway surprise accept` or `gateway surprise discard`."
            raise Refused("refused", f"{shield.set_aside} transitions are set aside after a surprise. {advice}")
        if authority.lockout or shield.lockout or shield.backup_fault:
            shield.rearm()
            authority.rearm(who, note)
            parts.alarms.set(Alarm.SHIELD, None)
            parts.perception.mirror_standing()
    if mode is Mode.OBSERVE and authority.mode is not Mode.OBSERVE and not parts.lockstep:
        authority.leave(who, note)
    else:
        authority.switch(mode, who, note)
    parts.inbox.ring()
    end = time.monotonic() + HOME_SECONDS
    while authority.leaving and time.monotonic() < end:
        await asyncio.sleep(0.01)
    await parts.recorder.commit()


def agent_admitted(parts: Parts) -> bool:
    """Whether the agent may drive, now or after an `auto_resume`, with no further word from an operator."""
    authority = parts.authority
    resume = authority.yielded.resume if authority.yielded and parts.file.plant.auto_resume else None
    return Mode.ACTIVE in (authority.mode, resume)


async def take_agent_off(parts: Parts, who: str, note: str) -> None:
    """Unlike the mode `backup`, this never takes the plant from its own controls, so it is safe to order unseen."""
    authority = parts.authority
    if authority.mode is Mode.ACTIVE:
        await set_mode(parts, Mode.BACKUP, who, note)
    elif authority.yielded and agent_admitted(parts):
        authority.switch(Mode.OBSERVE, who, note, authority.yielded._replace(resume=Mode.BACKUP))
        await parts.recorder.commit()


async def answer_surprise(parts: Parts, accept: bool, who: str, note: str) -> None:
    shield = parts.guard.shield
    if not await parts.guard.pause() or not shield.set_aside:
        raise Refused("refused", "No transitions are set aside.")
    count = shield.set_aside
    (shield.accept if accept else shield.discard)()
    parts.recorder.note(Kind.ACCEPT if accept else Kind.DISCARD, who=who, note=note, transitions=count)
    parts.perception.mirror_standing()
    parts.inbox.ring()
    await parts.recorder.commit()


def _check_plant(parts: Parts) -> None:
    """An order to take control is not kept for later: whoever gave it may no longer be watching by then."""
    now = parts.perception.now
    if parts.authority.stopping:
        raise Refused("unavailable", "The gateway is stopping.")
    if now is None or Alarm.PLANT_LOST in parts.alarms.raised:
        raise Refused("unavailable", f"The plant is out of reach: {parts.alarms.why(Alarm.PLANT_LOST)}")
    parts.commander.release()
    if obstacle := parts.tenure.obstacle(now):
        raise Refused("refused", f"The gateway cannot take control: {obstacle}.")
