"""Turns checked expressions into the machine's instructions."""

import ast
import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise

from gateway.shield.language.machine import Op
from gateway.shield.spec import Pid

_BINARY = {ast.Add: Op.ADD, ast.Sub: Op.SUB, ast.Mult: Op.MUL, ast.Div: Op.DIV, ast.Pow: Op.POW, ast.Mod: Op.MOD}
_HAIR = 1e-300
"""Taken off a strict comparison's margin, so that equality breaks it and no other margin changes."""


class Assembler:
    """Each method emits instructions and returns the register that will hold their result."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self.registers = [math.nan] * (len(names) + 1)
        self.instructions: list[tuple[int, int, int, int, int]] = []

    def constant(self, value: float) -> int:
        self.registers.append(float(value))
        return len(self.registers) - 1

    def emit(self, op: Op, a: int, b: int | None = None, c: int = 0) -> int:
        result = self.constant(math.nan)
        self.instructions.append((op, result, a, a if b is None else b, c))
        return result

    def value(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int() | float() as number):
                return self.constant(number)
            case ast.Name(id=name):
                return self._names.index(name)
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=2)):
                return self.emit(Op.MUL, self.value(node.left))
            case ast.BinOp():
                return self.emit(_BINARY[type(node.op)], self.value(node.left), self.value(node.right))
            case ast.UnaryOp(op=ast.UAdd()):
                return self.value(node.operand)
            case ast.UnaryOp(op=ast.USub()):
                return self.emit(Op.SUB, self.constant(0), self.value(node.operand))
            case ast.UnaryOp(op=ast.Not()):
                return self.emit(Op.EQ, self.constant(0), self.value(node.operand))
            case ast.BoolOp(op=ast.And()):
                return reduce(self._both, map(self.value, node.values))
            case ast.BoolOp(op=ast.Or()):
                return reduce(lambda a, b: self.emit(Op.SELECT, a, a, b), map(self.value, node.values))
            case ast.Compare():
                return reduce(self._both, self._links(node, self._truth))
            case ast.IfExp():
                return self._select(node, self.value)
            case ast.Call(func=ast.Name(id="min" | "max" as name)):
                return self._fold(Op[name.upper()], [self.value(part) for part in node.args])
            case ast.Call(func=ast.Name(id=name)):
                return self.emit(Op[name.upper()], self.value(node.args[0]))
        raise TypeError(f"unchecked expression: {ast.unparse(node)}")

    def margin(self, node: ast.expr) -> int:
        """How far a condition is from breaking: negative if, and only if, it is false."""
        match node:
            case ast.Compare():
                return self._fold(Op.MIN, self._links(node, self._slack))
            case ast.BoolOp():
                op = Op.MIN if isinstance(node.op, ast.And) else Op.MAX
                return self._fold(op, [self.margin(part) for part in node.values])
            case ast.UnaryOp():
                return self.emit(Op.SUB, self.constant(-_HAIR), self.margin(node.operand))
            case ast.IfExp():
                return self._select(node, self.margin)
        raise TypeError(f"unchecked limit: {ast.unparse(node)}")

    def choice(self, node: ast.expr, actions: Sequence[str]) -> int:
        match node:
            case ast.IfExp():
                return self._select(node, lambda branch: self.choice(branch, actions))
            case ast.Name(id=name) | ast.Constant(value=str() as name):
                return self.constant(actions.index(name))
        raise TypeError(f"unchecked rule: {ast.unparse(node)}")

    def pid(self, pid: Pid) -> int:
        """The velocity form. It keeps no integral, so it cannot wind up and takes over without a bump."""
        sensor = self._names.index(pid.sensor)
        parts = [self.constant(pid.ki * pid.target)]
        for lag, weight in enumerate((-pid.kp - pid.ki - pid.kd, pid.kp + 2 * pid.kd, -pid.kd)):
            parts.append(self.emit(Op.MUL, self.constant(weight), self.emit(Op.PAST, lag, sensor)))
        return self._fold(Op.ADD, parts)

    def _fold(self, op: Op, registers: list[int]) -> int:
        return reduce(lambda a, b: self.emit(op, a, b), registers)

    def _both(self, a: int, b: int) -> int:
        return self.emit(Op.SELECT, a, b, a)

    def _select(self, node: ast.IfExp, branch: Callable[[ast.expr], int]) -> int:
        return self.emit(Op.SELECT, self.value(node.test), branch(node.body), branch(node.orelse))

    def _links(self, node: ast.Compare, link: Callable[[ast.cmpop, int, int], int]) -> list[int]:
        sides = pairwise([self.value(side) for side in (node.left, *node.comparators)])
        return [
            link(op, b, a) if isinstance(op, ast.Gt | ast.GtE) else link(op, a, b)
            for op, (a, b) in zip(node.ops, sides, strict=True)
        ]

    def _truth(self, op: ast.cmpop, smaller: int, larger: int) -> int:
        if isinstance(op, ast.Eq | ast.NotEq):
            equal = self.emit(Op.EQ, smaller, larger)
            return equal if isinstance(op, ast.Eq) else self.emit(Op.EQ, self.constant(0), equal)
        return self.emit(Op.LT if isinstance(op, ast.Lt | ast.Gt) else Op.LE, smaller, larger)

    def _slack(self, op: ast.cmpop, smaller: int, larger: int) -> int:
        slack = self.emit(Op.SUB, larger, smaller)
        return self.emit(Op.SUB, slack, self.constant(_HAIR)) if isinstance(op, ast.Lt | ast.Gt) else slack
