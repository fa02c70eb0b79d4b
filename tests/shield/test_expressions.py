import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.shield.expressions import ExpressionError, check_condition, check_limit, check_number, check_rule
from gateway.shield.language.program import Program
from gateway.shield.learning.history import at_rest
from gateway.shield.spec import Actuator, LoopBackup, Pid, ShieldSpec, Signal
from gateway.shield.verdicts import BackupFailed

NAMES = ("x", "u")
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def program(reward="x", limit="x <= 1", backup=None):
    spec = ShieldSpec(
        sensors=(Signal("x", 0, 1),),
        actuators=(Actuator("u", 0, 1, 0.25),),
        actions=None,
        known_safe="x < 1",
        backup=LoopBackup({"u": backup} if backup else {}),
        reward=reward,
        limits=(limit,),
    )
    return Program(spec)


def both(pairs, *operators):
    """Each expression is drawn as its text together with the value that Python gives it."""
    return st.builds(
        lambda a, op, b: (op[0].format(a[0], b[0]), op[1](a[1], b[1])), pairs, st.sampled_from(operators), pairs
    )


X, U = 0.5, 0.25
numbers = st.recursive(
    st.sampled_from([("x", X), ("u", U), ("2", 2), ("0.5", 0.5), ("(-x)", -X), ("sqrt(u)", 0.5), ("x**3", X**3)]),
    lambda inner: both(
        inner,
        ("({} + {})", lambda a, b: a + b),
        ("({} - {})", lambda a, b: a - b),
        ("({} * {})", lambda a, b: a * b),
        ("({} / (1 + abs({})))", lambda a, b: a / (1 + abs(b))),
        ("min({}, {}, 3)", lambda a, b: min(a, b, 3)),
        ("max({}, {})", max),
        ("({} if x > u else {})", lambda a, b: a),
        ("({}**2 % 2 + {})", lambda a, b: a**2 % 2 + b),
    ),
    max_leaves=6,
).map(lambda pair: (f"({pair[0]})", pair[1]))
conditions = st.recursive(
    both(
        numbers,
        ("{} < {}", lambda a, b: a < b),
        ("{} <= {}", lambda a, b: a <= b),
        ("{} > {}", lambda a, b: a > b),
        ("0.5 >= {} >= {}", lambda a, b: 0.5 >= a >= b),
    ),
    lambda inner: both(
        inner,
        ("({} and {})", lambda a, b: a and b),
        ("({} or {})", lambda a, b: a or b),
        ("(not ({}) or {})", lambda a, b: not a or b),
    ),
    max_leaves=3,
)


@quick
@given(conditions)
def test_a_condition_means_what_it_does_in_python_and_its_margin_is_negative_just_when_it_is_false(condition):
    text, truth = condition
    value, (margin,) = program(reward=text, limit=text).outcome(at_rest([X, U]))
    assert value == truth
    assert (margin >= 0) == truth


@pytest.mark.parametrize("text", ["log(-x) < 1", "not log(-x) < 1", "1 if sqrt(-x) > 0 else 2", "min(1, (0/0))"])
def test_an_undefined_value_is_neither_true_nor_false(text):
    assert math.isnan(program(reward=text).outcome(at_rest([X, U]))[0])


def test_a_guard_keeps_an_undefined_branch_out():
    assert program(reward="log(u) if u > 0 else -7").outcome(at_rest([X, 0]))[0] == -7


def test_a_backup_that_gives_nan_fails_and_commands_nothing():
    with pytest.raises(BackupFailed):
        program(backup="log(-x)").backup(at_rest([X, U]))


def test_commands_are_rounded_and_keep_to_step_and_range():
    each = program()
    assert each.command(at_rest([X, 0.35]), (0.05,)) == (0.4,)
    assert each.command(at_rest([X, 0.5]), (9.0,)) == (0.75,)
    assert each.command(at_rest([X, 0.1]), (-0.25,)) == (0.0,)


def test_a_pid_takes_over_without_a_bump_and_does_not_wind_up():
    pid = program(backup=Pid("x", target=0.9, kp=2, ki=0.1, kd=0.5))
    history = at_rest([0.5, 1.0])  # far from its target, with the actuator long at its stop
    assert pid.backup(history) == pytest.approx((0.04,))
    history[-1, 0] = 0.55
    assert pid.backup(history) == pytest.approx((0.035 - 0.1 - 0.025,))


@pytest.mark.parametrize(
    ("check", "text", "message"),
    [
        (check_number, "__import__('os')", "unknown function"),
        (check_number, "x.real", "not allowed"),
        (check_number, "[x for x in u]", "not allowed"),
        (check_number, "X + 1", "did you mean `x`"),
        (check_number, "x^2", r"\*\*"),
        (check_number, "x * 0,5", "decimals with a point"),
        (check_number, "x +", "cannot read"),
        (check_number, "x\0", "cannot read"),
        (check_number, "1e999", "too large"),
        (check_number, "min(x)", "two or more"),
        (check_number, "-" * 500 + "x", "nested"),
        (check_number, "x+" * 5000 + "x", "limit"),
        (check_condition, "x < 1 # low\n and u < 1", "comment"),
        (check_condition, "x + 1", "not a condition"),
        (check_limit, "x == 0", "no margin"),
    ],
)
def test_a_bad_expression_is_refused_with_its_cause(check, text, message):
    with pytest.raises(ExpressionError, match=message):
        check(text, NAMES)


def test_a_rule_must_end_in_actions():
    with pytest.raises(ExpressionError, match="did you mean `down`"):
        check_rule("up if x < 1 else dwon", NAMES, ["up", "down"])


@quick
@given(
    st.lists(
        st.sampled_from([*"xu()+-*/%<>=!,.'[]:09 ", "**", " if ", " else ", " and ", "not ", "min", "é"]), max_size=9
    )
)
def test_any_text_is_either_refused_or_runs(pieces):
    text = "".join(pieces)
    try:
        check_number(text, NAMES)
    except ExpressionError as error:
        assert str(error)
    else:
        assert isinstance(program(reward=text).outcome(at_rest([X, U]))[0], float)
