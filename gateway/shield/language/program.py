"""What is known without learning: a plant's reward, limits, known_safe and backup, ready to run on any state."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gateway.shield.compiled import prepared
from gateway.shield.constants import HISTORY
from gateway.shield.expressions import check_condition, check_limit, check_number, check_rule, mentioned
from gateway.shield.language import machine
from gateway.shield.language.assembler import Assembler
from gateway.shield.language.callbacks import Call, Callbacks
from gateway.shield.language.machine import Op
from gateway.shield.spec import Action, Floats, FunctionBackup, LoopBackup, Pid, PlantBackup, RuleBackup, ShieldSpec
from gateway.shield.verdicts import BackupFailed


class Constraint(NamedTuple):
    text: str | None
    """The limit as the user wrote it. None for the reward's threshold."""
    signals: dict[int, str]
    """The columns that it depends on, with their names."""

    def describe(self, row: Sequence[float]) -> str:
        """As `fuel 0.6, humming 9.1`."""
        return ", ".join([f"{name} {row[column]:.4g}" for column, name in self.signals.items()])


def _fineness(step: float) -> float:
    """One over the precision of a setpoint: nine decimals, or more where that is coarse beside its step."""
    return float(10 ** max(9, 7 - math.floor(math.log10(step))))


class Program:
    """Has registers of its own, so each thread needs its own Program."""

    def __init__(self, spec: ShieldSpec) -> None:
        self.spec = spec
        self.constraints: list[Constraint] = []
        self._size = len(spec.signals)
        self._calls: list[Call] = []

        asm = Assembler(spec.names)
        reward = self._size if spec.reward is None else asm.value(check_number(spec.reward, spec.names))
        margins = self._assemble_margins(asm, reward)
        routines = [0, len(asm.instructions)]
        if isinstance(spec.known_safe, str):
            home = asm.value(check_condition(spec.known_safe, spec.names))
        else:
            home = self._assemble_call(asm, spec.known_safe)
        routines.append(len(asm.instructions))
        choice, self._changes = self._assemble_backup(asm)
        routines.append(len(asm.instructions))

        self._registers = np.array(asm.registers)
        self._callbacks = Callbacks(spec, self._calls, self._registers)
        self.take_failure = self._callbacks.take_failure
        self._margins = margins
        self._actions = list((spec.actions or {}).values())
        self.code = machine.Code(
            instructions=np.array(asm.instructions, np.int64).reshape(-1, 5),
            routines=np.array(routines, np.int64),
            registers=self._registers,
            margins=np.array(margins, np.int64),
            reward=reward,
            home=home,
            choice=choice,
            changes=np.array(self._changes, np.int64),
            actions=np.array(self._actions, float).reshape(-1, len(spec.actuators)),
            actuators=np.array(
                [(each.low, each.high, each.max_step, _fineness(each.max_step)) for each in spec.actuators], float
            ),
            sensors=len(spec.sensors),
            absolute=spec.absolute_actions,
            python=self._callbacks.call_id,
            failures=self._callbacks.failures_id,
        )
        self._path = np.zeros((HISTORY + 1, self._size + 1))
        self._evaluate = prepared(machine.evaluate, self.code, self._path)
        self._setpoint_after = prepared(machine.setpoint_after, self.code)

    def __deepcopy__(self, memo: dict[int, object]) -> "Program":
        return Program(self.spec)  # A copy must not call back into the original.

    def outcome(self, path: Floats, measured: float | None = None) -> tuple[float, list[float]]:
        """The reward of a path's last row, and each constraint's margin there. `measured` replaces the row's reward."""
        self._run(machine.MARGINS, path, measured)
        item = self._registers.item
        return item(self.code.reward), [item(register) for register in self._margins]

    def at_home(self, path: Floats) -> bool:
        self._run(machine.HOME, path)
        return bool(abs(self._registers.item(self.code.home)) > 0)

    def backup(self, path: Floats) -> Action | None:
        if isinstance(self.spec.backup, PlantBackup):
            return None
        self._run(machine.BACKUP, path)
        choice = self._registers.item(self.code.choice)
        if choice >= 0:
            return int(choice)
        changes = [self._registers.item(register) for register in self._changes]
        if math.isnan(choice) or any(map(math.isnan, changes)):
            raise BackupFailed("the backup gave NaN")
        if self.spec.absolute_actions:
            return tuple(changes)
        steps = [float(each.max_step) for each in self.spec.actuators]
        return tuple([min(max(change, -step), step) for change, step in zip(changes, steps, strict=True)])

    def changes(self, actions: Sequence[Action]) -> Floats:
        return np.array([self._actions[each] if isinstance(each, int) else each for each in actions], float)

    def command(self, path: Floats, action: Action) -> tuple[float, ...]:
        changes = self._actions[action] if isinstance(action, int) else action
        after, first = self._setpoint_after, self.code.sensors
        return tuple([after(i, path.item(-1, first + i), change) for i, change in enumerate(changes)])

    def _run(self, routine: int, path: Floats, measured: float | None = None) -> None:
        self._path[...] = path
        if measured is not None:
            self._path[-1, -1] = measured
        self._evaluate(routine)
        if self._calls and (failure := self.take_failure()) is not None:
            if routine == machine.BACKUP:
                raise BackupFailed(f"the backup raised {failure!r}") from failure
            raise failure

    def _assemble_call(self, asm: Assembler, function: Callable[[Floats], object], is_backup: bool = False) -> int:
        register = asm.emit(Op.PYTHON, len(self._calls))
        self._calls.append((function, register, is_backup))
        return register

    def _assemble_margins(self, asm: Assembler, reward: int) -> list[int]:
        spec, margins = self.spec, []
        sensors = dict(enumerate(each.name for each in spec.sensors))

        def columns(source: str) -> dict[int, str]:
            used = mentioned(check_number(source, spec.names))
            return {i: name for i, name in enumerate(spec.names) if name in used}

        if spec.threshold is not None:
            margins.append(asm.emit(Op.SUB, reward, asm.constant(spec.threshold)))
            self.constraints.append(Constraint(None, sensors if spec.reward is None else columns(spec.reward)))
        for limit in spec.limits:
            if isinstance(limit, str):
                margins.append(asm.margin(check_limit(limit, spec.names)))
                self.constraints.append(Constraint(" ".join(limit.split()), columns(limit)))
            else:
                margins.append(self._assemble_call(asm, limit))
                self.constraints.append(Constraint("margin >= 0", sensors))
        if not margins:
            raise ValueError("the shield has nothing to guard: give a threshold or a limit")
        return margins

    def _assemble_backup(self, asm: Assembler) -> tuple[int, list[int]]:
        spec = self.spec
        loops = spec.backup.loops if isinstance(spec.backup, LoopBackup) else {}
        if isinstance(spec.backup, RuleBackup):
            actions = list(spec.actions or {})
            choice = asm.choice(check_rule(spec.backup.rule, spec.names, actions), actions)
        elif isinstance(spec.backup, FunctionBackup):
            choice = self._assemble_call(asm, spec.backup.function, is_backup=True)
        else:
            choice = asm.constant(-1)
        changes = []
        for actuator in spec.actuators:
            loop = loops.get(actuator.name)
            if loop is None:
                changes.append(asm.constant(0))
            else:
                changes.append(asm.pid(loop) if isinstance(loop, Pid) else asm.value(check_number(loop, spec.names)))
        return choice, changes
