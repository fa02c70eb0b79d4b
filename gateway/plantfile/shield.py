"""From a plant file to what the shield is told. This is where a user's backup code is loaded."""

import hashlib
import importlib
import importlib.util
import json
import sys
from collections.abc import Callable, Mapping
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any

from gateway.errors import UserError
from gateway.plantfile.tables import PlantFile
from gateway.shield import spec


def shield_spec(file: PlantFile) -> spec.ShieldSpec:
    return spec.ShieldSpec(
        sensors=tuple(spec.Signal(name, *each.range) for name, each in file.sensors.items()),
        actuators=tuple(spec.Actuator(name, *each.range, each.max_step) for name, each in file.actuators.items()),
        actions=file.changes,
        known_safe=file.safety.known_safe,
        backup=_backup(file),
        reward=file.safety.reward,
        threshold=file.safety.threshold,
        limits=tuple(file.safety.limits),
        handover=file.safety.handover,
        hold=file.backup.hold,
        held_steps=file.plant.held_steps,
        on_surprise=file.safety.on_surprise,
        estimator=file.safety.estimator,
    )


def backup_hash(file: PlantFile) -> str:
    """SHA-256 of the backup's settings and of its Python module or policy file. What that imports is left out."""
    settings = file.backup.model_dump(exclude={"hold"}, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps([settings, file.actions], sort_keys=True).encode())
    if file.backup.python:
        source = _module(file.backup.python, file.folder).__file__
        digest.update(Path(source).read_bytes() if source else b"")
    if file.backup.policy:
        digest.update(_policy_path(file.backup.policy, file.folder).read_bytes())
    return digest.hexdigest()


def _backup(file: PlantFile) -> spec.Backup:
    backup = file.backup
    if backup.rule:
        return spec.RuleBackup(backup.rule)
    if backup.plant:
        return spec.PlantBackup()
    if backup.python:
        return spec.FunctionBackup(_python(backup.python, file))
    if backup.policy:
        return spec.FunctionBackup(_policy(backup.policy, file))
    step = file.plant.seconds or 1.0
    pids = {
        name: spec.Pid(pid.sensor, pid.setpoint, pid.kp, pid.ki * step, pid.kd / step)
        for name, pid in backup.pid.items()
    }
    return spec.LoopBackup({**backup.change, **pids})


def _policy_path(name: str, folder: Path) -> Path:
    path = folder / name
    if not path.is_file():
        raise UserError(f"backup.policy: there is no file {path}. `gateway train backup` makes one")
    return path


def _policy(name: str, file: PlantFile) -> Callable[[spec.Floats], spec.Action]:
    from gateway.agents.policy import load_policy

    policy = load_policy(_policy_path(name, file.folder))
    policy.check(file.names, file.changes)
    return policy


def _module(reference: str, folder: Path) -> ModuleType:
    name = reference.partition(":")[0]
    # Last on the path, so that the module finds its neighbours but they hide no installed package.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    beside = folder / f"{name}.py"
    try:
        if not beside.is_file():
            return importlib.import_module(name)
        # Loaded by path, so that neither an installed module nor another plant's of the same name stands in for it.
        key = f"_backup_{hashlib.sha256(bytes(beside) + beside.read_bytes()).hexdigest()[:16]}"
        if key not in sys.modules:
            found = importlib.util.spec_from_file_location(key, beside)
            assert found and found.loader
            sys.modules[key] = importlib.util.module_from_spec(found)
            try:
                found.loader.exec_module(sys.modules[key])
            except BaseException:
                del sys.modules[key]
                raise
        return sys.modules[key]
    except (Exception, SystemExit) as error:
        raise UserError(
            f"backup.python: cannot load {name}, from {folder} or the installed packages: "
            f"{type(error).__name__}: {error}"
        ) from error


def _python(reference: str, file: PlantFile) -> Callable[[spec.Floats], spec.Action]:
    module_name, _, function_name = reference.partition(":")
    function = getattr(_module(reference, file.folder), function_name, None)
    if not callable(function):
        raise UserError(f"backup.python: {module_name} has no function {function_name}")
    names, actuators = file.names, file.actuators
    by_name = {name: index for index, name in enumerate(file.actions or ())}
    by_change = {change: index for index, change in enumerate((file.changes or {}).values())}

    def backup(state: spec.Floats) -> spec.Action:
        answer: Any = function(dict(zip(names, map(float, state), strict=True)))
        if isinstance(answer, str) and answer in by_name:
            return by_name[answer]
        if isinstance(answer, Mapping) and answer.keys() <= actuators.keys():
            change = tuple(float(answer.get(name, 0.0)) for name in actuators)
            return by_change.get(change, change)
        if isinstance(answer, Integral) and not isinstance(answer, bool) and 0 <= int(answer) < len(by_name):
            return int(answer)
        expected = f"one of {', '.join(by_name)}, its index, or " if by_name else ""
        raise ValueError(f"{reference} gave {answer!r}. Expected {expected}a dict of changes to {', '.join(actuators)}")

    return backup
