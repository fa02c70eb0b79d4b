"""The plant file's expression language: parsed with Python's grammar, checked here, and never run by Python."""

import ast
import difflib
import math
import warnings
from collections.abc import Collection

MAX_LENGTH = 4000
MAX_DEPTH = 100

FUNCTIONS = {"abs": 1, "sqrt": 1, "exp": 1, "log": 1, "min": None, "max": None}
"""Each function's number of arguments. None is two or more."""

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class ExpressionError(ValueError):
    pass


def check_number(source: str, names: Collection[str]) -> ast.expr:
    tree = _parse(source)
    _check_value(tree, names)
    return tree


def check_condition(source: str, names: Collection[str]) -> ast.expr:
    tree = check_number(source, names)
    negation = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    if not (negation or isinstance(tree, ast.Compare | ast.BoolOp | ast.IfExp)):
        raise ExpressionError(f"`{ast.unparse(tree)}` is not a condition: compare a signal with something")
    return tree


def check_limit(source: str, names: Collection[str]) -> ast.expr:
    tree = check_number(source, names)
    _check_has_margin(tree)
    return tree


def check_rule(source: str, names: Collection[str], actions: Collection[str]) -> ast.expr:
    tree = _parse(source)
    _check_choice(tree, names, actions)
    return tree


def mentioned(tree: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _parse(source: str) -> ast.expr:
    if len(source) > MAX_LENGTH:
        raise ExpressionError(f"the expression has {len(source)} characters; the limit is {MAX_LENGTH}")
    if "#" in source:  # Once its lines are joined, a comment would swallow the rest of the expression.
        raise ExpressionError("`#` cannot stand inside an expression: put the comment after the closing quote")
    text = " ".join(source.split())
    too_deep = ExpressionError(f"the expression is nested more than {MAX_DEPTH} deep")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (RecursionError, MemoryError):
        raise too_deep from None
    except (SyntaxError, ValueError) as error:
        raise ExpressionError(f"cannot read `{text[:80]}`: {getattr(error, 'msg', error)}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


def _check_value(node: ast.expr, names: Collection[str]) -> None:
    parts: list[ast.expr] = []
    match node:
        case ast.Constant(value=int() | float() as value):
            if not abs(value) < 1e300 or not math.isfinite(value):
                raise ExpressionError("a number in the expression is too large")
        case ast.Name(id=name):
            _check_known(name, names, "signal")
        case ast.BinOp(op=ast.BitXor()):
            raise ExpressionError("write a power as `**`, not `^`")
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            raise ExpressionError("write `and` and `or`, not `&` and `|`")
        case ast.BinOp() if isinstance(node.op, _ARITHMETIC):
            parts = [node.left, node.right]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
            parts = [node.operand]
        case ast.BoolOp():
            parts = node.values
        case ast.Compare() if all(isinstance(op, (*_ORDERINGS, ast.Eq, ast.NotEq)) for op in node.ops):
            parts = [node.left, *node.comparators]
        case ast.IfExp():
            parts = [node.test, node.body, node.orelse]
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            _check_known(name, FUNCTIONS, "function")
            if len(node.args) < 2 if FUNCTIONS[name] is None else len(node.args) != 1:
                raise ExpressionError(f"`{name}` takes {'one argument' if FUNCTIONS[name] else 'two or more'}")
            parts = node.args
        case ast.Tuple():
            raise ExpressionError("a comma is out of place: write decimals with a point, and join conditions by `and`")
        case _:
            raise ExpressionError(
                f"`{ast.unparse(node)[:80]}` is not allowed: use arithmetic, comparisons, and/or/not, "
                f"`x if c else y` and {', '.join(FUNCTIONS)}"
            )
    for part in parts:
        _check_value(part, names)


def _check_has_margin(node: ast.expr) -> None:
    match node:
        case ast.Compare() if all(isinstance(op, _ORDERINGS) for op in node.ops):
            pass
        case ast.BoolOp():
            for part in node.values:
                _check_has_margin(part)
        case ast.UnaryOp(op=ast.Not()):
            _check_has_margin(node.operand)
        case ast.IfExp():
            _check_has_margin(node.body)
            _check_has_margin(node.orelse)
        case _:
            raise ExpressionError(
                f"`{ast.unparse(node)}` has no margin to judge: a limit compares with <, <=, > or >=, "
                "as in `pressure <= 2950` or `tripped < 0.5`"
            )


def _check_choice(node: ast.expr, names: Collection[str], actions: Collection[str]) -> None:
    match node:
        case ast.Name(id=name) | ast.Constant(value=str() as name):
            _check_known(name, actions, "action")
        case ast.IfExp():
            _check_value(node.test, names)
            _check_choice(node.body, names, actions)
            _check_choice(node.orelse, names, actions)
        case _:
            raise ExpressionError(f"`{ast.unparse(node)[:80]}` names no action; the actions are {', '.join(actions)}")


def _check_known(name: str, known: Collection[str], kind: str) -> None:
    if name not in known:
        near = difflib.get_close_matches(name.lower(), list(known), n=1)
        hint = f"did you mean `{near[0]}`?" if near else f"the {kind}s are {', '.join(known) or 'none'}"
        raise ExpressionError(f"unknown {kind} `{name}`; {hint}")
