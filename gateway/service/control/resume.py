"""What a start takes over from the runs before: the mode, and whether it needs re-arming."""

import difflib
from typing import NamedTuple

from gateway.errors import UserError
from gateway.journal import Kind, Reader, StartRecord
from gateway.plantfile import PlantFile, parse, safety_changes
from gateway.service.status.authority import Mode, Yielded


class Change(NamedTuple):
    """How the plant file differs from the last run's."""

    diff: str
    safety: list[str]
    endpoint: bool


def change_since(last: StartRecord | None, file: PlantFile, backup_hash: str) -> Change | None:
    if last is None or (last.plant_file == file.text and last.backup_hash == backup_hash):
        return None
    try:
        before = parse(last.plant_file)
        safety, endpoint = safety_changes(before, file), before.plant.endpoint != file.plant.endpoint
    except UserError:
        safety, endpoint = ["this release cannot read the last run's plant file"], False
    if not safety and last.backup_hash != backup_hash:
        safety = ["the backup's own file changed"]
    lines = difflib.unified_diff(last.plant_file.splitlines(), file.text.splitlines(), "before", "now", lineterm="")
    return Change("\n".join(lines), safety, endpoint)


def left_unfinished(reader: Reader) -> tuple[str, str] | None:
    """Who asked for observe, and their note, if the last run ended while it took the plant home for that."""
    last = reader.last_event(Kind.MODE)
    return (last.details["who"], last.details["note"]) if last and last.details.get("leaving") else None


def opening_mode(
    reader: Reader, file: PlantFile, asked: Mode | None, change: Change | None
) -> tuple[Mode, Yielded | None]:
    """`asked` is the --mode option. It may stand in a unit file, so it re-arms nothing."""
    if change and change.safety:
        return Mode.OBSERVE, Yielded(f"the plant file changed: {'; '.join(change.safety)}", None)
    last = reader.last_event(Kind.MODE)
    if last is None:
        return asked or Mode.OBSERVE, None
    mode, resume = Mode(last.details["mode"]), last.details.get("resume")
    ending = reader.last_event(Kind.MODE, Kind.STOP)
    stopped = ending is not None and ending.kind == Kind.STOP
    if "why" in last.details:
        why, resume = last.details["why"], resume and Mode(resume)
    elif last.details.get("leaving"):
        return Mode.OBSERVE if stopped or file.plant.watchdog else Mode.BACKUP, None
    elif asked is None and mode is not Mode.OBSERVE and change and change.endpoint:
        why, resume = "the endpoint changed, so this may be another plant", None
    elif asked is None and mode is not Mode.OBSERVE and stopped and file.plant.takeover == "never":
        why, resume = "the gateway was stopped, and someone else may have taken the plant since", mode
    elif mode is Mode.OBSERVE or file.plant.watchdog is None or (stopped and asked):
        return asked or mode, None
    else:
        why = f"the gateway {'was stopped' if stopped else 'died'}, so the plant's watchdog took over"
        resume = mode
    if resume and asked:
        resume = None if asked is Mode.OBSERVE else Mode.BACKUP if Mode.BACKUP in (asked, resume) else resume
    return Mode.OBSERVE, Yielded(why, resume)
