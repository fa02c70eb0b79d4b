"""Where a plant is, and which node stands behind each tag."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gateway.plantfile.tables import Security
from plant_adapters.protocol import ACK, HEARTBEAT, MODE, PERMIT, REWARD, SEQUENCE, Role, Tag

Raw = Mapping[str, Any]
"""A table as TOML gives it. A key whose value has been found wrong holds None."""


class Wiring(NamedTuple):
    endpoint: str
    security: Security | None
    folder: Path
    tags: dict[str, Tag]
    seconds: float | None
    raw: Raw


def table(raw: Raw, *path: str) -> Raw:
    for key in path:
        raw = raw.get(key) or {}
    return raw


def tags(raw: Raw) -> Iterator[tuple[str, Tag]]:
    """Each tag that has a node: the signals in the order of the state, then the rest."""
    for kind, role in (("sensors", Role.READING), ("actuators", Role.SETPOINT)):
        for name in table(raw, kind):
            signal = table(raw, kind, name)
            if signal.get("node"):
                values = _setpoint_values(raw, name) if role is Role.SETPOINT else ()
                yield name, Tag(signal["node"].strip(), role, f"{kind}.{name}.node", values)
    for name, role, path, key in (
        (SEQUENCE, Role.COUNTER, ("plant",), "sequence_node"),
        (ACK, Role.READING, ("plant",), "ack_node"),
        (HEARTBEAT, Role.COUNTER, ("plant",), "heartbeat_node"),
        (PERMIT, Role.READING, ("plant",), "permit_node"),
        (REWARD, Role.READING, ("safety",), "reward_node"),
        (MODE, Role.SWITCH, ("backup", "plant"), "mode_node"),
    ):
        if node := table(raw, *path).get(key):
            values = _given(table(raw, *path).get(each) for each in ("remote", "local"))
            yield name, Tag(node.strip(), role, ".".join((*path, key)), values)


def _given(values: Iterable[float | None]) -> tuple[float, ...]:
    return tuple(float(value) for value in values if value is not None)


def _setpoint_values(raw: Raw, name: str) -> tuple[float, ...]:
    actuator = table(raw, "actuators", name)
    sizes = map(abs, _given(table(raw, "actions", action).get(name) for action in table(raw, "actions")))
    return _given([*(actuator.get("range") or ()), actuator.get("max_step"), actuator.get("fallback"), *sizes])


def wiring(raw: Raw, folder: Path) -> Wiring:
    """The endpoint and the security must have passed their checks. Other keys need not have."""
    plant = table(raw, "plant")
    security = Security.model_validate(plant["security"]) if plant.get("security") else None
    period = plant.get("period")
    seconds = None if isinstance(period, str) else period
    return Wiring(plant["endpoint"].strip(), security, folder, dict(tags(raw)), seconds, raw)
