import math
import random
import signal
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import rigs, zoo
from benchmarks.trial import Trial, run
from gateway.shield.constants import MEMORY
from gateway.shield.language import machine
from gateway.shield.rollout import kernels
from gateway.shield.shield import Shield
from gateway.shield.spec import FunctionBackup, RuleBackup
from gateway.shield.verdicts import BackupFailed, Controller, Reason, Surprise, Verdict
from simulator.burnsim import BurnSim

DECREASE, KEEP, INCREASE = range(3)


class Bench:
    """BurnSim behind a shield, with a sensor that can be tampered with."""

    def __init__(self, steps=0, **settings):
        self.env = BurnSim()
        self.shield = Shield(replace(rigs.burnsim(0, 0).spec, **{"handover": "on_veto"} | settings))
        self.shield.start(self.env.state)
        self.random, self.journal = random.Random(0), []
        self.state = self.env.state
        self.run(steps)

    def step(self, proposal, sensor=float):
        decision = self.shield.decide(proposal)
        (humming, fuel), _, _ = self.env.drive(decision.command)
        before, self.state = self.state, (sensor(humming), fuel)
        outcome = self.shield.observe(self.state)
        self.journal.append((before, self.state, outcome.surprise))
        self.shield.refit()
        return decision, outcome

    def run(self, steps, sensor=float):
        return [self.step(self.random.choice([0, 0, 1, 2, 2, 2]), sensor) for _ in range(steps)]

    def go_home(self):
        for _ in range(60):
            self.step(None)

    def verdicts(self, state):
        return self.shield.what_if()(state).judgements


def test_with_no_data_only_known_safe_is_safe():
    bench = Bench()
    assert {each.verdict for each in bench.verdicts((0.1, 0.5))} == {Verdict.SAFE}
    assert {each.verdict for each in bench.verdicts((0.11, 0.55))} == {Verdict.UNKNOWN}


@pytest.mark.parametrize("on_surprise", ["relearn", "lock_out"])
def test_a_shield_in_a_hurry_learns_the_same(on_surprise):
    calm, hurried = Bench(600, on_surprise=on_surprise), Bench(600, on_surprise=on_surprise)
    observe = hurried.shield.observe
    hurried.shield.observe = lambda state: observe(state, hurry=True)
    for bench in (calm, hurried):
        bench.shield.refit = lambda: None  # the one thing that a hurry may put off by a step
    for steps, sensor in [(50, float), (2, lambda x: x + 3), (80, float), (60, lambda x: x + 3), (1, float)]:
        assert hurried.run(steps, sensor) == calm.run(steps, sensor)
        np.testing.assert_equal(dict(hurried.shield.snapshot()), dict(calm.shield.snapshot()))
        assert hurried.shield.refit_due == calm.shield.refit_due


def test_the_min_reward_matches_the_equations_and_a_veto_explains_itself():
    bench = Bench(3000)
    keep, increase = bench.verdicts((1.6, 0.75))[KEEP:]
    assert keep.verdict is Verdict.SAFE
    assert keep.bound < keep.min_reward == pytest.approx(BurnSim(start=(1.6, 0.75)).true_min_reward(KEEP), abs=0.01)
    assert increase.verdict is Verdict.UNSAFE
    assert increase.min_reward == pytest.approx(BurnSim(start=(1.6, 0.75)).true_min_reward(INCREASE), abs=0.01)
    assert "the reward would fall to -2.33" in increase.why
    assert "in 7 steps" in increase.why
    assert "humming 9.2" in increase.why


@pytest.mark.parametrize(("held", "verdict"), [(1, Verdict.SAFE), (3, Verdict.UNSAFE)])
def test_an_action_must_stay_safe_while_it_is_held(held, verdict):
    assert Bench(3000, held_steps=held).verdicts((0.36, 0.75))[INCREASE].verdict is verdict


def test_evidence_wins_inside_known_safe():
    bench = Bench(1500)
    told_wrongly = Shield(replace(bench.shield.spec, known_safe="fuel <= 0.5 and humming <= 0.2 or humming > 6.9"))
    told_wrongly.restore(bench.shield.snapshot())
    told_wrongly.refit()
    assert told_wrongly.what_if()((7.0, 0.5)).judgements[INCREASE].verdict is Verdict.UNSAFE


def test_a_fatal_transition_locks_the_agent_out_until_it_is_rearmed():
    shield = Bench().shield
    assert shield.observe((9.0, 0.5)).fatal
    shield.start((0.08, 0.4))
    assert shield.decide(KEEP).reason is Reason.LOCKED_OUT
    shield.rearm()
    assert shield.decide(KEEP).controller is Controller.AGENT


def test_a_recalled_or_restored_shield_judges_exactly_as_the_original():
    bench = Bench(800)
    recalled, restored = Shield(bench.shield.spec), Shield(bench.shield.spec)
    for index, (state, reached, surprise) in enumerate(bench.journal):
        recalled.recall(state, reached, None, follows=index > 0, by_plant=False, surprise=surprise)
    restored.restore(bench.shield.snapshot())
    for each in (bench.shield, recalled, restored):
        each.adopt(each.lesson(1).fit())
        each.start((2.0, 0.6))
    assert bench.shield.assess().some_safe
    assert bench.shield.assess() == recalled.assess() == restored.assess()


def test_a_broken_sensor_is_set_aside_and_not_learned():
    bench = Bench(2000)
    while not 2 < bench.state[0] < 4 or bench.state[1] > 0.5:
        bench.run(1)
    known = bench.shield.snapshot()["windows"]
    steps = bench.run(40, sensor=lambda humming: humming + 1)
    assert {decision.controller for decision, _ in steps[1:]} == {Controller.BACKUP}
    assert bench.shield.set_aside == 40
    assert "humming is" in bench.shield.lockout
    with pytest.raises(ValueError, match="accept or discard"):
        bench.shield.rearm()
    bench.shield.discard()
    assert np.array_equal(bench.shield.snapshot()["windows"], known, equal_nan=True)


@pytest.mark.parametrize("on_surprise", ["lock_out", "relearn"])
def test_after_a_change_of_the_plant_the_safe_area_grows_anew(on_surprise):
    bench = Bench(1500, on_surprise=on_surprise)
    while bench.state[0] < 3:
        bench.step(INCREASE)
    bench.env.gain = 1.7
    outcomes = [outcome for _, outcome in bench.run(12)]
    assert outcomes[0].surprise is Surprise.CONTRADICTED
    if on_surprise == "lock_out":
        bench.shield.accept()
        bench.shield.rearm()
    assert {each.verdict for each in bench.verdicts((0.36, 0.75))} == {Verdict.UNKNOWN}
    bench.run(2000)
    assert bench.verdicts((1.6, 0.75))[INCREASE].verdict is Verdict.SAFE  # fatal at the old gain
    assert (bench.env.fatal, bench.shield.lockout) == (0, None)


def test_a_single_glitch_costs_the_agent_only_a_few_steps():
    bench = Bench(2000)
    bench.go_home()
    bench.step(KEEP, sensor=lambda humming: humming + 0.6)
    reasons = [bench.step(KEEP)[0].reason for _ in range(20)]
    assert (reasons[0], reasons[-1], bench.shield.lockout) == (Reason.SURPRISED, Reason.SAFE, None)


@pytest.mark.parametrize("fuel", [0.2, 0.45, 0.5, 0.55, 0.7])
@pytest.mark.parametrize("steps", [0, 20, 60, 300, 1500])
def test_a_stuck_sensor_is_noticed_before_it_does_harm_and_clears_when_it_moves(steps, fuel):
    bench = Bench(steps)
    bench.go_home()
    while bench.state[1] != fuel and bench.env.steps < steps + 100:
        bench.step(INCREASE if bench.state[1] < fuel else DECREASE)
    frozen = bench.state[0]
    for _ in range(100):
        bench.step(INCREASE, sensor=lambda _: frozen)
    assert (bench.shield.stuck, bench.env.fatal, bench.shield.set_aside) == ("humming", 0, 0)
    bench.step(None)
    assert bench.shield.stuck is None


def test_a_noisy_sensor_that_sticks_is_noticed_even_by_an_agent_that_creeps():
    rig = rigs.reactor(0, 0)
    shield, rng = Shield(replace(rig.spec, handover="on_veto")), random.Random(1)
    shield.start(state := rig.restart())
    for step in range(1400):
        proposal = rng.uniform(-1, 1) + 0.2 * (297 - state[2]) if step < 1000 else 0.05
        reading, *_ = rig.drive(shield.decide((max(-1, min(1, proposal)),)).command)
        state = reading if step < 1000 else (reading[0], state[1], reading[2])
        shield.observe(state)
        shield.refit()
        if shield.stuck or shield.lockout:
            break
    assert 1000 <= step < 1200
    assert rig.env.fatal == 0


def test_leaving_the_probes_unjudged_changes_no_decision():
    rig, rng = rigs.reactor(0, 0), random.Random(1)
    lazy, eager = (Shield(replace(rig.spec, handover="on_veto")) for _ in range(2))
    lazy.start(state := rig.restart())
    eager.start(state)
    for _ in range(80):
        eager.assess()
        decision = eager.decide(proposal := (rng.uniform(-0.5, 1),))
        assert lazy.decide(proposal) == decision
        state, *_ = rig.drive(decision.command)
        for each in (lazy, eager):
            each.refit()  # in the middle of a step, where the new model must wait
        assert lazy.observe(state) == eager.observe(state)


def test_a_long_steady_spell_is_no_stuck_sensor():
    bench = Bench(1000)
    bench.go_home()
    assert {bench.step(KEEP)[0].reason for _ in range(3000)} == {Reason.SAFE}


def test_the_bounds_cover_nearly_every_outcome():
    assert 0.99 <= Bench(1500).shield.coverage <= 1


def test_a_backup_that_does_harm_by_itself_keeps_the_agent_off():
    bench = Bench(backup=RuleBackup("increase"))
    while not bench.env.fatal:
        bench.step(None)
    assert "the backup alone" in bench.shield.backup_fault


def test_a_backup_that_never_gets_home_keeps_the_agent_off():
    bench = Bench(backup=RuleBackup("keep"), known_safe="0.2 < fuel < 0.3")
    decision, _ = bench.run(250)[-1]
    assert decision.reason is Reason.BACKUP_UNFIT
    assert "without bringing the plant to known_safe" in decision.why


def test_a_python_backup_judges_as_the_same_rule_does():
    function = Bench(600, backup=FunctionBackup(lambda state: INCREASE if state[1] <= 0.4 else DECREASE))
    assert function.journal == Bench(600).journal


def test_ctrl_c_is_never_lost_in_a_roll_out():
    shield = Bench(300, backup=FunctionBackup(lambda state: INCREASE if state[1] <= 0.4 else DECREASE)).shield
    assess, rung = shield.what_if(), []

    def interrupt(*_):
        rung.append(True)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        for _ in range(50):
            rung.clear()
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                while not rung:
                    assess((0.5, 0.7))
    finally:
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    "backup", [lambda state: 1 / 0, lambda state: 7, lambda state: None, lambda state: (math.nan,)]
)
def test_no_action_is_safe_behind_a_broken_backup(backup):
    shield = Bench(backup=FunctionBackup(backup)).shield
    assert not shield.assess().some_safe
    with pytest.raises(BackupFailed):
        shield.decide(KEEP)


@pytest.mark.parametrize(
    ("rig", "proposal"),
    [
        (rigs.burnsim, 3),
        (rigs.burnsim, -1),
        (rigs.burnsim, True),
        (rigs.reactor, (1.1,)),
        (rigs.reactor, (math.nan,)),
        (rigs.reactor, ()),
    ],
)
def test_what_is_no_action_is_refused(rig, proposal):
    with pytest.raises(ValueError, match=r"action|at most"):
        Shield(rig(0, 0).spec).decide(proposal)


def test_readings_from_a_wreck_do_not_spoil_the_model():
    bench = Bench(1500)
    bench.shield.recall((1e90, 0.9), (1e100, 0.9), None, follows=False, by_plant=False, surprise=Surprise.UNCHECKED)
    bench.shield.adopt(bench.shield.lesson(1).fit())
    bench.shield.start((1.0, 0.6))
    assert bench.shield.judge(KEEP).verdict is Verdict.SAFE


@pytest.mark.parametrize(("rig", "observed"), [(zoo.many_signals, 0), (zoo.dead_time, 0.4)])
def test_memory_stays_bounded_whoever_drove(rig, observed):
    shield, rng = Shield(rig(0, 0).spec), np.random.default_rng(0)
    for state in rng.uniform(0, 0.4, (2 * MEMORY, len(shield.spec.signals))):
        shield.recall(state, state, None, follows=True, by_plant=rng.random() < observed, surprise=Surprise.UNCHECKED)
    assert MEMORY / 3 < len(shield.lesson(1).samples) <= MEMORY


@pytest.mark.parametrize(("today", "then", "set_aside"), [("relearn", False, 5), ("lock_out", True, 0)])
def test_a_past_surprise_is_settled_by_the_setting_of_its_time(today, then, set_aside):
    shield = Bench(on_surprise=today).shield
    for _ in range(5):
        shield.recall((0, 0), (1, 0), None, follows=False, by_plant=False, surprise=Surprise.CONTRADICTED, relearn=then)
    assert shield.set_aside == set_aside


@pytest.mark.parametrize(
    ("limits", "margin"), [((), None), (("humming <= 7", "fuel <= 1"), 0.5), (("sqrt(-fuel) < 9", "fuel <= 1"), None)]
)
def test_an_outcome_has_the_smallest_margin_of_the_limits(limits, margin):
    assert Bench(limits=limits).shield.observe((0.1, 0.5)).margin == margin


def test_a_load_that_rests_and_jumps_is_no_stuck_sensor():
    rig, rng = zoo.load_steps(0, 0), random.Random(1)
    shield = Shield(replace(rig.spec, handover="on_veto"))
    shield.start(rig.restart())
    for _ in range(1500):
        shield.observe(rig.drive(shield.decide(rng.randrange(3)).command)[0])
        shield.refit()
        assert (shield.stuck, shield.lockout) == (None, None)


@pytest.mark.parametrize(
    ("settings", "reward", "fatal"),
    [
        ({"reward": None}, -math.inf, True),
        ({"reward": None}, None, False),
        ({"limits": ("sqrt(-fuel) < 9",)}, None, True),
    ],
)
def test_what_cannot_be_shown_to_hold_is_fatal_but_a_missing_reward_is_not(settings, reward, fatal):
    assert Bench(**settings).shield.observe((0.01, 0.05), reward).fatal is fatal


def test_a_signal_far_outside_its_range_is_named():
    shield = Bench().shield
    shield.start((8000.0, 0.1))
    assert "humming is 8000, far outside its range" in shield.judge(KEEP).why


def test_nothing_is_compiled_once_a_shield_exists():
    for rig in (rigs.learned_reward, rigs.reactor, rigs.CartPole, zoo.OwnController, zoo.load_steps):
        run(Trial(rig, "random", 0, 60))
    every_kernel = (kernels.judge, kernels.expect, machine.evaluate, machine.setpoint_after)
    assert {len(each.signatures) for each in every_kernel} == {1}


def test_a_reading_is_scored_apart_from_a_roll_out_that_is_under_way():
    seen, elsewhere = [], (7.0, 0.9)

    def backup(state):
        before = tuple(state)
        shield.outcome_of(elsewhere)  # as the control loop does while a slow backup is still running
        seen.append(tuple(state) == before)
        return 0

    shield = Shield(replace(rigs.burnsim(0, 0).spec, backup=FunctionBackup(backup)))
    shield.start((0.0, 0.0))
    shield.backup()
    assert seen == [True]
