import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.shield.handover import Control, who_drives
from gateway.shield.verdicts import Assessment, Judgement, Reason, Verdict

VERDICTS = {"s": Verdict.SAFE, "x": Verdict.UNSAFE, "?": Verdict.UNKNOWN, "-": None}


def reasons(steps, on_veto=False, hold=1):
    """A step is the verdicts on the state's actions, a colon, and the verdict on the proposal."""
    control, found = Control(agent_drove=True), []
    for step in steps.split():
        state = Assessment(tuple(Judgement(VERDICTS[each]) for each in step[:-2]))
        reason, control = who_drives(control, state, VERDICTS[step[-1]], None, on_veto=on_veto, hold=hold)
        found.append(reason.value)
    return " ".join(found)


@pytest.mark.parametrize(
    ("steps", "options", "expected"),
    [
        ("ss:s s?:s s?:? ss:s", {}, "safe safe unknown safe"),
        ("sx:s sx:x ss:s", {}, "critical unsafe safe"),
        ("sx:s sx:x sx:s", {"on_veto": True, "hold": 5}, "safe unsafe safe"),
        ("??:s", {}, "no_safe_action"),
        ("sx:x ss:s ss:s ss:s", {"hold": 3}, "unsafe hold hold safe"),
        ("sx:x ss:s sx:s ss:s ss:s", {"hold": 2}, "unsafe hold critical hold safe"),
        ("ss:- ss:s", {}, "no_proposal safe"),
    ],
)
def test_control_passes_by_the_rules(steps, options, expected):
    assert reasons(steps, **options) == expected


@settings(derandomize=True, database=None)
@given(
    st.builds(Control, st.booleans(), st.integers(0, 5)),
    st.lists(st.sampled_from(Verdict), min_size=1, max_size=3),
    st.sampled_from([*Verdict, None]),
    st.sampled_from([None, Reason.LOCKED_OUT, Reason.FAULT]),
    st.booleans(),
)
def test_the_agent_never_drives_while_barred_or_without_a_safe_verdict(before, verdicts, proposal, barred, on_veto):
    state = Assessment(tuple(map(Judgement, verdicts)))
    _, after = who_drives(before, state, proposal, barred, on_veto=on_veto, hold=1)
    assert not after.agent_drove or (proposal is Verdict.SAFE and barred is None)
