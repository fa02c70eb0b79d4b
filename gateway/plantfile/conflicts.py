"""The checks that span several keys.

They work on the raw tables, so that they run even when single values are wrong and one pass finds every problem.
"""

import difflib
import ipaddress
import keyword
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from gateway.plantfile.wiring import Raw, table, tags
from gateway.shield import expressions
from plant_adapters.protocol import Role, Tag

Problems = Iterator[str]

EXPORT_COLUMNS = ("step", "time", "proposed", "executed", "controller", "reason", "reward", "fatal")
MAX_SIGNALS = 64
MAX_ACTIONS = 256
MAX_LIMITS = 128
MAX_HELD_STEPS = 1000
"""Every roll-out starts with the held steps, so their number bounds the time that a verdict takes."""


def nearest(word: str, known: Iterable[str]) -> str:
    lowered = {each.lower(): each for each in known}
    close = difflib.get_close_matches(word.lower()[:100], lowered, n=1)
    return f"Did you mean {lowered[close[0]]}?" if close else f"Known here: {', '.join(lowered.values()) or 'none'}"


def conflicts(raw: Raw) -> Problems:
    counts = {
        "signals": (len(table(raw, "sensors")) + len(table(raw, "actuators")), MAX_SIGNALS),
        "actions": (len(table(raw, "actions")), MAX_ACTIONS),
        "limits": (len(table(raw, "safety").get("limits") or ()), MAX_LIMITS),
    }
    excess = [f"{count} {what} are too many: at most {most}" for what, (count, most) in counts.items() if count > most]
    yield from excess
    yield from security_conflicts(table(raw, "plant"))
    if not excess:
        for check in (_clock, _names, _nodes, _signals, _actions, _safety, _backup, _expressions):
            yield from check(raw)


def _on_loopback(endpoint: str) -> bool:
    host = urlsplit(endpoint.strip()).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def security_conflicts(plant: Raw) -> Problems:
    if "security" not in plant:
        if plant.get("endpoint") and not _on_loopback(plant["endpoint"]) and not plant.get("allow_insecure"):
            yield (
                "plant.endpoint: is not on this machine and has no security, so anyone on the network could forge "
                "readings or commands. Add [plant.security] (see `gateway certificate`), or set allow_insecure = true"
            )
        return
    security = table(plant, "security")
    if ("server_certificate" in security) == ("trusted" in security):
        yield "plant.security: needs either server_certificate or trusted, to tell the plant from an impostor"
    if ("user" in security) != ("password_env" in security) + ("password_file" in security):
        yield "plant.security: user goes with either password_env or password_file"
    if ("user_certificate" in security) != ("user_private_key" in security):
        yield "plant.security: user_certificate and user_private_key go together"
    if "user" in security and "user_certificate" in security:
        yield "plant.security: log in with user or with user_certificate, not both"


def _clock(raw: Raw) -> Problems:
    plant = table(raw, "plant")
    period, takeover = plant.get("period"), plant.get("takeover")
    if period == "lockstep":
        for key in ("sequence_node", "ack_node"):
            if key not in plant:
                yield f"plant.{key}: is required in lockstep, where it tells that a step has happened"
        return
    if "ack_node" in plant and "sequence_node" not in plant:
        yield "plant.ack_node: needs a sequence_node to acknowledge"
    if period is None:
        return
    if "takeover" not in plant:
        yield 'plant.takeover: is required with a period: seconds until the plant\'s watchdog acts, or "never"'
    elif takeover == "never":
        for name, actuator in table(raw, "actuators").items():
            if actuator and "fallback" not in actuator:
                yield f'actuators.{name}.fallback: is required with takeover = "never": where to go when blind'
    elif takeover is not None:
        if "heartbeat_node" not in plant:
            yield 'plant.heartbeat_node: is required for a watchdog to watch. Without one, set takeover = "never"'
        if takeover <= period:
            yield f"plant.takeover: must be longer than the period, {period:g} s, at which the heartbeat changes"
        elif takeover > MAX_HELD_STEPS * period:
            yield f"plant.takeover: must be at most {MAX_HELD_STEPS} periods"


def _names(raw: Raw) -> Problems:
    signals = [*table(raw, "sensors"), *table(raw, "actuators")]
    columns = {*EXPORT_COLUMNS, *(f"next_{name}" for name in signals)}
    taken = dict.fromkeys(expressions.FUNCTIONS, "a function in expressions")
    for kind, noun in (("sensors", "a sensor"), ("actuators", "an actuator"), ("actions", "an action")):
        for name in table(raw, kind):
            if not name.isidentifier() or name != unicodedata.normalize("NFKC", name) or len(name) > 64:
                yield f"{kind}: {name[:80]!r} must be at most 64 letters, digits and _, and not start with a digit"
            elif keyword.iskeyword(name):
                yield f"{kind}.{name}: the name is a reserved word in expressions"
            elif name in taken:
                yield f"{kind}.{name}: the name is taken by {taken[name]}"
            elif name in columns and kind != "actions":
                yield f"{kind}.{name}: the name is taken by a column of the export"
            taken.setdefault(name, noun)


def _nodes(raw: Raw) -> Problems:
    seen: dict[str, Tag] = {}
    for _, tag in tags(raw):
        first = seen.setdefault(tag.node, tag)
        if first is not tag and {first.role, tag.role} != {Role.READING}:
            yield f"{tag.key}: is the same node as {first.key}, and the gateway writes to it"


def _signals(raw: Raw) -> Problems:
    for name in table(raw, "actuators"):
        actuator = table(raw, "actuators", name)
        if actuator.get("range") and actuator.get("fallback") is not None:
            low, high = actuator["range"]
            if not low <= actuator["fallback"] <= high:
                yield f"actuators.{name}.fallback: {actuator['fallback']:g} is outside the range, {low:g} to {high:g}"


def _unknown(key: str, name: str, kind: str, raw: Raw) -> Problems:
    if name not in table(raw, kind):
        yield f"{key}: {name!r} is not among the {kind}. {nearest(name, table(raw, kind))}"


def _actions(raw: Raw) -> Problems:
    for action in table(raw, "actions"):
        for name, change in table(raw, "actions", action).items():
            yield from _unknown(f"actions.{action}", name, "actuators", raw)
            max_step = table(raw, "actuators", name).get("max_step")
            if change and max_step and abs(change) > max_step:
                yield f"actions.{action}.{name}: {change:g} is beyond the actuator's max_step, {max_step:g}"


def _safety(raw: Raw) -> Problems:
    safety = table(raw, "safety")
    if not safety:
        return
    if "reward" in safety and "reward_node" in safety:
        yield "safety: give reward or reward_node, not both"
    if "threshold" in safety and "reward" not in safety and "reward_node" not in safety:
        yield "safety.threshold: needs a reward or a reward_node to apply to"
    if "threshold" not in safety and safety.get("limits", []) == []:
        yield "safety: needs a threshold, limits or both. As it stands, nothing would count as fatal"
    if safety.get("estimator") == "local-quadratic" and not safety.get("accept_unsafe_estimator"):
        yield (
            'safety.estimator: "local-quadratic" is a baseline for experiments. It has no error bound, and agents that '
            "push against a limit drive it into fatal transitions. For a simulator, add accept_unsafe_estimator = true"
        )


def _backup(raw: Raw) -> Problems:
    if raw.get("backup") is None:
        return
    backup = table(raw, "backup")
    given = [key for key in ("rule", "pid", "change", "python", "policy", "plant") if backup.get(key, {}) != {}]
    if len(given) != 1 and given != ["pid", "change"]:
        found = " and ".join(given) or "none"
        yield f"backup: needs one of rule, pid and/or change, python, policy or plant, but has {found}"
    for key in ("rule", "policy"):
        if key in backup and "actions" not in raw:
            yield f"backup.{key}: picks from [actions], and there are none. Use [backup.pid] or [backup.change]"
    for name in table(backup, "change"):
        yield from _unknown("backup.change", name, "actuators", raw)
        if name in table(backup, "pid"):
            yield f"backup.change.{name}: this actuator has a PID too"
    for name in table(backup, "pid"):
        pid = table(backup, "pid", name)
        yield from _unknown("backup.pid", name, "actuators", raw)
        if pid.get("sensor"):
            yield from _unknown(f"backup.pid.{name}.sensor", pid["sensor"].strip(), "sensors", raw)
        gains = [pid.get(key, 0) for key in ("kp", "ki", "kd")]
        if "kp" in pid and None not in gains and len({gain > 0 for gain in gains if gain}) != 1:
            yield f"backup.pid.{name}: the gains must not all be 0, and must share a sign (negative for reverse action)"
    plant = table(backup, "plant")
    if plant.get("remote") is not None and plant["remote"] == plant.get("local"):
        yield "backup.plant: remote and local must differ"


def _expressions(raw: Raw) -> Problems:
    names = (*table(raw, "sensors"), *table(raw, "actuators"))
    safety, backup, actions = table(raw, "safety"), table(raw, "backup"), tuple(table(raw, "actions"))

    def checked(key: str, source: str | None, check: Callable[..., object], *more: Any) -> Problems:
        try:
            if source:
                check(source.strip(), names, *more)
        except expressions.ExpressionError as error:
            yield f"{key}: {error}"

    yield from checked("safety.reward", safety.get("reward"), expressions.check_number)
    yield from checked("safety.known_safe", safety.get("known_safe"), expressions.check_condition)
    for number, limit in enumerate(safety.get("limits") or (), start=1):
        yield from checked(f"safety.limits, item {number}", limit, expressions.check_limit)
    if actions:
        yield from checked("backup.rule", backup.get("rule"), expressions.check_rule, actions)
    for name, change in table(backup, "change").items():
        yield from checked(f"backup.change.{name}", change, expressions.check_number)
