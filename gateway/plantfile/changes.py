"""What an edit of the plant file means for safety, and for the data journaled before it."""

from collections.abc import Iterator
from typing import Any

from gateway.plantfile.tables import PlantFile

_LABELS = {"__all__": {"unit", "historian_tag"}}
_HARMLESS: dict[str, Any] = {
    "text": True,
    "folder": True,
    "name": True,
    "plant": {"endpoint", "security"},
    "sensors": _LABELS,
    "actuators": _LABELS,
}
"""Everything else bears on safety, so a new key does until it is listed here."""


def safety_changes(old: PlantFile, new: PlantFile) -> list[str]:
    """One line for each difference that bears on safety, such as `safety.threshold: -1.0 -> -2.0`.

    An edit inside a backup's own Python or policy file shows in `backup_hash`, not here.
    """
    return _differences(_settings(old), _settings(new))


def data_conflict(old: PlantFile, new: PlantFile) -> str | None:
    """Why transitions journaled under `old` mean something else under `new`, or None if they mean the same.

    The order of the signals may differ, so match them by name.
    """
    before, after = _meaning(old), _meaning(new)
    for name in old.signals.keys() & new.signals.keys():
        if old.signals[name].unit and new.signals[name].unit:  # to add a unit is only to name it
            before[f"unit of {name}"], after[f"unit of {name}"] = old.signals[name].unit, new.signals[name].unit
    return "; ".join(_differences(before, after)) or None


def _meaning(file: PlantFile) -> dict[str, Any]:
    return {
        "plant.period": file.plant.period,
        "safety.reward_node": file.safety.reward_node,
        **{f"sensors.{name}.node": sensor.node for name, sensor in file.sensors.items()},
        **{f"actuators.{name}.node": actuator.node for name, actuator in file.actuators.items()},
    }


def _settings(file: PlantFile) -> dict[str, Any]:
    return dict(_flat(file.model_dump(exclude=_HARMLESS))) | {
        "actions": file.actions and list(file.actions),  # agents, policies and backups pick them by index
        "safety.limits": sorted(file.safety.limits),
    }


def _flat(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, list(value) if isinstance(value, tuple) else value


def _differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    def show(value: Any) -> str:
        return "not set" if value is None else repr(value)

    keys = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return [f"{key}: {show(before.get(key))} -> {show(after.get(key))}" for key in keys]
