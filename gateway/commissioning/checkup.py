"""Everything that can be found wrong with a plant file and its plant without writing to the plant."""

import asyncio
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gateway.errors import UserError
from gateway.plantfile.link import credentials, wiring_of
from gateway.plantfile.reading import PlantFileError, load
from gateway.plantfile.shield import shield_spec
from gateway.plantfile.tables import PlantFile
from gateway.plantfile.wiring import Wiring, table
from gateway.shield.spec import FunctionBackup
from plant_adapters.opcua.plant import OpcUaPlant
from plant_adapters.opcua.session import CONNECT_SECONDS, Session
from plant_adapters.opcua.variables import Variable, survey
from plant_adapters.protocol import PERMIT, PlantMismatch, PlantUnreachable, Reading, Role

SETTLE_SECONDS = 3.0
"""Tags may read Bad for this long after connect, while the server starts to poll its device."""
TIMED_READS = 20
ROUND_TRIPS_PER_PERIOD = 4
"""A step takes a read, a write and a read back, and the agent needs time too."""


@dataclass
class Checkup:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variables: dict[str, Variable] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)
    round_trip: float | None = None
    """Seconds that nine in ten reads of all tags took at most."""


def check(path: Path, *, offline: bool = False) -> Checkup:
    found, file = Checkup(), None
    wired: Wiring | None
    try:
        file = load(path)
        wired = wiring_of(file)
    except PlantFileError as error:
        found.problems += error.problems
        wired = error.wiring
    if wired and not offline:
        try:
            asyncio.run(_visit(wired, found))
        except PlantMismatch as error:
            found.problems += error.problems
        except (PlantUnreachable, UserError) as error:
            found.problems.append(str(error))
        _judge_readings(wired, found)
    if file:
        _try_backup(file, found)
        _add_notes(file, found)
    return found


async def _visit(wired: Wiring, found: Checkup) -> None:
    session = Session(wired.endpoint, credentials(wired))
    async with session.opening():
        await session.open()
        found.variables, problems = await survey(session, wired.tags)
    found.problems += problems
    plant = OpcUaPlant(wired.endpoint, wired.tags)
    plant.attach(session, found.variables)
    try:
        settled = time.monotonic() + SETTLE_SECONDS
        while any(each.fault for each in (await plant.read(CONNECT_SECONDS)).values()) and time.monotonic() < settled:
            await asyncio.sleep(0.1)
        times = []
        for _ in range(TIMED_READS):
            start = time.perf_counter()
            found.readings = await plant.read(CONNECT_SECONDS)
            times.append(time.perf_counter() - start)
        found.round_trip = float(np.quantile(times, 0.9)) if found.readings else None
    finally:
        await plant.close()


def _judge_readings(wired: Wiring, found: Checkup) -> None:
    for name, (value, fault) in found.readings.items():
        tag = wired.tags[name]
        kind, key = ("actuators", "range") if tag.role is Role.SETPOINT else ("sensors", "valid")
        bounds = table(wired.raw, kind, name).get(key)
        if fault:
            found.problems.append(f"{tag.key}: {tag.node}: reads {fault}")
        elif bounds and not bounds[0] <= value <= bounds[1]:
            found.problems.append(
                f"{kind}.{name}.{key}: the tag reads {value:g}, outside {bounds[0]:g} to {bounds[1]:g}"
            )
    if wired.seconds and found.round_trip and wired.seconds < ROUND_TRIPS_PER_PERIOD * found.round_trip:
        found.problems.append(
            f"plant.period: {wired.seconds:g} s is too short. A round trip takes {found.round_trip * 1000:.2g} ms, "
            f"and a period needs {ROUND_TRIPS_PER_PERIOD} of them"
        )


def _try_backup(file: PlantFile, found: Checkup) -> None:
    try:
        backup = shield_spec(file).backup
    except UserError as error:
        found.problems.append(str(error))
        return
    readings = [found.readings.get(name) for name in file.names]
    state = [each.value for each in readings if each and not each.fault]
    if isinstance(backup, FunctionBackup) and len(state) == len(readings):
        try:
            backup.function(np.array(state))
        except Exception as error:
            found.problems.append(f"backup: fails on the plant's present state: {type(error).__name__}: {error}")


def _add_notes(file: PlantFile, found: Checkup) -> None:
    if file.plant.seconds and not file.plant.watchdog:
        found.notes.append("There is no watchdog. If the gateway dies, its last setpoints stand until somebody acts.")
    if file.plant.allow_insecure and not file.plant.security:
        found.notes.append("The link has no security.")
    if PERMIT in found.readings and found.readings[PERMIT].value == 0:
        found.notes.append("The plant does not permit remote control at present.")
