"""A first plant file, from the tags of a server. What only the plant's owner can know is left for `gateway check`."""

import asyncio
import json
import keyword
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asyncua import ua

from gateway.errors import UserError
from gateway.plantfile.conflicts import EXPORT_COLUMNS, MAX_SIGNALS
from gateway.plantfile.link import PATHS, credentials
from gateway.plantfile.reading import PlantFileError, bears_on_link, parse_toml, read_text, validate
from gateway.plantfile.values import checked_endpoint
from gateway.plantfile.wiring import Wiring, wiring
from gateway.shield.expressions import FUNCTIONS
from plant_adapters.opcua.browse import Found, browse
from plant_adapters.opcua.session import Session
from plant_adapters.protocol import PlantMismatch, PlantUnreachable

HANDSHAKE = {
    "sequence": "an integer that the gateway raises with each command",
    "ack": "the plant copies the sequence here once the command has taken effect",
    "heartbeat": "an integer that the gateway changes while it is able to control",
    "permit": "the plant allows remote control while this is true",
}
ENDING = """
# Without this table, an action is any change up to max_step.
# [actions]
# down = {{ {actuator} = -1 }}
# keep = {{}}
# up = {{ {actuator} = 1 }}

[safety]
# TODO: what is fatal. Give limits, or a threshold on a reward, or both.
# limits = ["{sensor} <= 100"]
# reward = "{sensor}"  # or reward_node = "..."
# threshold = 0
# TODO: where you vouch that any one action, followed by the backup, does no harm.
# known_safe = "abs({sensor} - 50) <= 1"

[backup]
# TODO: what brings the plant back to known_safe: a rule, a PID, or another kind from docs/plant-file.md.
# rule = "down if {sensor} > 50 else up"
# [backup.pid.{actuator}]
# sensor = "{sensor}"
# setpoint = 50
# kp = 1
# ki = 0.1
"""


def toml(value: Any) -> str:
    """A server's text stays on one line and inside its quotes."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def draft(
    endpoint: str,
    under: str | None = None,
    security_file: Path | None = None,
    allow_insecure: bool = False,
    period: float | None = None,
    takeover: float | str | None = None,
) -> str:
    wired = _way_in(checked_endpoint(endpoint), security_file, allow_insecure)
    try:
        found = asyncio.run(_browse(wired, under))
    except (PlantMismatch, PlantUnreachable) as error:
        raise UserError(str(error)) from error
    if not found:
        raise UserError(f"{wired.endpoint} shows no variable that holds a number{f' below {under}' if under else ''}.")
    return "\n".join(_lines(wired, found, allow_insecure, period, takeover))


def _way_in(endpoint: str, security_file: Path | None, allow_insecure: bool) -> Wiring:
    """By the same rules as a whole plant file."""
    plant: dict[str, Any] = {"endpoint": endpoint, "allow_insecure": allow_insecure}
    if security_file:
        given = parse_toml(read_text(security_file), str(security_file)).get("plant")
        if not isinstance(given, dict) or "security" not in given:
            raise UserError(f"{security_file} has no [plant.security] table.")
        plant["security"] = given["security"]
    _, problems = validate({"plant": plant}, "The link")
    if problems := [each for each in problems if bears_on_link(each)]:
        options = [each.replace("set allow_insecure = true", "give --allow-insecure") for each in problems]
        raise PlantFileError("The link", options)
    return wiring({"plant": plant}, security_file.absolute().parent if security_file else Path())


async def _browse(wired: Wiring, under: str | None) -> list[Found]:
    session = Session(wired.endpoint, credentials(wired))
    async with session.opening():
        await session.open()
    try:
        return await browse(session, under)
    finally:
        await session.close()


def _names(found: list[Found]) -> dict[str, Found]:
    """The shortest end of each path that no other tag shares, as a name that expressions can use."""

    def name(each: Found, depth: int) -> str:
        text = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", "_".join(each.path[-depth:]))
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        text = re.sub(r"[\W_]+", "_", text.lower())[-50:].strip("_")
        reserved = keyword.iskeyword(text) or text in (*FUNCTIONS, *EXPORT_COLUMNS) or text.startswith("next_")
        return text if text.isidentifier() and not reserved else f"tag_{text}"

    users: dict[str, set[str]] = {}
    for each in found:
        for depth in range(1, len(each.path) + 1):
            users.setdefault(name(each, depth), set()).add(each.node)
    names: dict[str, Found] = {}
    for number, each in enumerate(found, start=1):
        choices = (name(each, depth) for depth in range(1, len(each.path) + 1))
        names[next((one for one in choices if len(users[one]) == 1), f"{name(each, 1)}__{number}")] = each
    return names


def _lines(
    wired: Wiring, found: list[Found], allow_insecure: bool, period: float | None, takeover: float | str | None
) -> Iterator[str]:
    names = _names(found)
    yield "# Drafted from the server's tags. Delete the needless ones, fill in each TODO, and run `gateway check`."
    yield f"name = {toml(re.sub(r'[^ -~]', '_', found[0].path[0])[:64].strip() or 'plant')}\n\n[plant]"
    yield f"endpoint = {toml(wired.endpoint)}"
    if allow_insecure:
        yield "allow_insecure = true  # anyone on the network can forge readings and commands"
    yield f"period = {period}" if period else '# period = 1.0  # TODO: seconds per step, or "lockstep" for a simulator'
    hint = 'seconds until the plant\'s watchdog acts on a still heartbeat, or "never"'
    yield f"takeover = {toml(takeover)}" if takeover else f'# takeover = "never"  # TODO: {hint}'
    for word, meaning in HANDSHAKE.items():
        # Only ever suggested: a tag of this name may well belong to another client.
        node = names.pop(word).node if word in names else "..."
        yield f"# {word}_node = {toml(node)}  # {meaning}"
    if wired.security:
        yield "\n[plant.security]"
        for key, value in wired.security.model_dump(exclude_none=True).items():
            yield f"{key} = {toml(str(wired.folder / value) if key in (*PATHS, 'password_file') else value)}"
    analog = (ua.VariantType.Float, ua.VariantType.Double)
    likely = [name for name, each in names.items() if each.range or each.variable.kind in analog]
    chosen = likely if len(likely) <= MAX_SIGNALS else []
    yield "\n# A tag that can be written is listed as an actuator. If the gateway must not move it, make it a sensor."
    for name, each in sorted(names.items(), key=lambda item: (item[0] not in chosen, item[1].variable.writable)):
        yield (
            "\n".join(line if name in chosen or line[0] == "#" else f"# {line}" for line in _signal(name, each)) + "\n"
        )
    first = {names[name].variable.writable: name for name in reversed(likely)}
    yield ENDING.format(sensor=first.get(False, "SENSOR"), actuator=first.get(True, "ACTUATOR")).lstrip()


def _signal(name: str, each: Found) -> Iterator[str]:
    variable = each.variable
    kind = variable.kind.name if variable.kind else "unknown type"
    now = variable.reading.fault or f"{variable.reading.value:g}"
    yield f"[{'actuators' if variable.writable else 'sensors'}.{name}]  # {kind}, now {now}"
    yield f"node = {toml(each.node)}"
    if each.unit and each.unit.strip() and each.unit.isprintable():
        yield f"unit = {toml(each.unit)}"
    if each.range and math.isfinite(each.range[1] - each.range[0]):
        yield f"range = [{each.range[0]:.7g}, {each.range[1]:.7g}]"
    else:
        yield "# range = [0, 100]  # TODO: the working range"
    if variable.writable:
        yield "# max_step = 1  # TODO: the largest change in one step"
        yield '# fallback = 0  # with takeover = "never": where to go when the sensors cannot be trusted'
