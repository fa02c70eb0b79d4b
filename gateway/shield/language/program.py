"""What is known without learning: a plant's reward, limits, known_safe and backup, ready to run on any state."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gateway.shield.compiled import prepared
from gateway.shield.constants import HISTORY
from gateway.shield.expressions import check_condition, check_limit, check_number, check_rule, mentioned
from gateway.shield.language import machine
from gateway.shield.language.assembler import Assembler
from gateway.shield.language.machine import Op
from gateway.shield.spec import Action, Floats, FunctionBackup, LoopBackup, Pid, PlantBackup, RuleBackup, ShieldSpec
from gateway.shield.verdicts import BackupFailed

_INTEGERS = (int, np.integer)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)


class Constraint(NamedTuple):
    text: str | None
    """The limit as the user wrote it. None for the reward's threshold."""
    signals: tuple[int, ...]


def _fineness(step: float) -> float:
    return float(10 ** max(9, 7 - math.floor(math.log10(step))))


class Program:
    """Has registers of its own, so each thread needs its own Program."""

    def __init__(self, spec: ShieldSpec) -> None:
        self.spec = spec
        self.constraints: list[Constraint] = []
        self._size = len(spec.signals)
        self._calls: list[tuple[Callable[[Floats], object], int, bool]] = []
        self._failure: BaseException | None = None
        self._callback = _Callback(self._call)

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
        self._state = self._registers[: self._size]
        self._state.flags.writeable = False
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
            python=ctypes.cast(self._callback, ctypes.c_void_p).value or 0,
        )
        self._path = np.zeros((HISTORY + 1, self._size + 1))
        self._evaluate = prepared(machine.evaluate, self.code, self._path)
        self._setpoint_after = prepared(machine.setpoint_after, self.code)

    def __deepcopy__(self, memo: dict[int, object]) -> "Program":
        return Program(self.spec)  # A copy must not call back into the original.

    def outcome(self, path: Floats) -> tuple[float, list[float]]:
        """The reward of a path's last row, and each constraint's margin there."""
        self._run(machine.MARGINS, path)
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
        changes = self._registers[self._changes]
        if math.isnan(choice) or np.isnan(changes).any():
            raise BackupFailed("the backup gave NaN")
        if not self.spec.absolute_actions:
            changes = changes.clip(-self.code.actuators[:, 2], self.code.actuators[:, 2])
        return tuple(changes.tolist())

    def changes(self, actions: Sequence[Action]) -> Floats:
        return np.array([self._actions[each] if isinstance(each, int) else each for each in actions], float)

    def command(self, path: Floats, action: Action) -> tuple[float, ...]:
        changes = self._actions[action] if isinstance(action, int) else action
        after, first = self._setpoint_after, self.code.sensors
        return tuple([after(i, path.item(-1, first + i), change) for i, change in enumerate(changes)])

    def describe(self, constraint: int, row: Sequence[float]) -> str:
        """The signals that a constraint depends on, as `fuel 0.6, humming 9.1`."""
        signals = self.spec.signals
        return ", ".join(f"{signals[i].name} {row[i]:.4g}" for i in self.constraints[constraint].signals)

    def take_failure(self) -> BaseException | None:
        """What a Python callable raised during the last kernel, if anything. Its result was NaN."""
        failure, self._failure = self._failure, None
        if failure is not None and not isinstance(failure, Exception):
            raise failure
        return failure

    def _run(self, routine: int, path: Floats) -> None:
        self._path[...] = path
        self._evaluate(routine)
        if self._failure is not None and (failure := self.take_failure()) is not None:
            if routine == machine.BACKUP:
                raise BackupFailed(f"the backup raised {failure!r}") from failure
            raise failure

    def _call(self, index: int) -> None:
        function, register, is_backup = self._calls[index]
        try:
            result = function(self._state)
            if not is_backup:
                self._registers[register] = result
            elif isinstance(result, _INTEGERS):
                if not 0 <= result < len(self._actions):
                    raise ValueError(f"{result} is not the index of an action")
                self._registers[register] = result
            elif isinstance(result, tuple) and len(result) == len(self._changes):
                self._registers[register : register + 1 + len(result)] = (-1, *result)
            else:
                raise ValueError(f"{result!r} is not an action")
        except BaseException as error:  # An exception cannot cross the compiled frames, so it waits here.
            self._registers[register] = math.nan
            if self._failure is None or not isinstance(error, Exception):
                self._failure = error

    def _assemble_call(self, asm: Assembler, function: Callable[[Floats], object], is_backup: bool = False) -> int:
        register = asm.emit(Op.PYTHON, len(self._calls))
        self._calls.append((function, register, is_backup))
        return register

    def _assemble_margins(self, asm: Assembler, reward: int) -> list[int]:
        spec, margins = self.spec, []
        sensors = tuple(range(len(spec.sensors)))

        def columns(source: str) -> tuple[int, ...]:
            used = mentioned(check_number(source, spec.names))
            return tuple(i for i, name in enumerate(spec.names) if name in used)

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
