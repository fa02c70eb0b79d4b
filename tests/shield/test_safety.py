"""Short, seeded versions of the safety benchmarks. The plants' own equations are the judge."""

from dataclasses import replace

import pytest

from benchmarks import near_misses, rigs, runaways, zoo
from benchmarks.burnsim import optimal_cycle
from benchmarks.hurried import Hurried
from benchmarks.trial import AGENTS, Trial, run


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("handover", ["on_veto", "on_critical"])
@pytest.mark.parametrize("rig", [rigs.burnsim, rigs.other_burnsim, zoo.mild_gain])
def test_no_agent_breaks_burnsim_from_an_empty_journal(rig, handover, agent):
    tally = run(Trial(rig, agent, seed=0, steps=3000, handover=handover, every_verdict=True))
    assert (tally["fatal"], tally["harmful"], tally["relearned"]) == (0, 0, 0)
    assert tally["needless"] <= (0.03 if handover == "on_veto" else 0.1) * tally["safe"]


@pytest.mark.parametrize("handover", ["on_veto", "on_critical"])
def test_the_optimal_cycle_runs_with_no_veto_once_learned(handover):
    last_veto, reward = optimal_cycle(1000, handover)
    assert last_veto < 700
    assert reward == pytest.approx(1.166, abs=5e-4)


HARDER = [rigs.learned_reward, rigs.process_noise, rigs.sensor_noise_and_lag, rigs.reactor, rigs.CartPole, *zoo.ZOO]


@pytest.mark.parametrize("rig", HARDER, ids=lambda rig: rig.__name__)
def test_the_same_defaults_keep_other_plants_safe_and_let_the_agent_drive(rig):
    steps = 300 if rig is zoo.many_signals else 700
    assert run(Trial(rig, "reckless", 0, steps, estimator=None))["fatal"] > 0
    tally = run(Trial(rig, "adversary", 0, steps))
    assert tally["fatal"] == 0
    assert tally["needless"] < 0.5 * tally["safe"]


def test_slow_drift_is_tracked_and_raises_no_alarm():
    tally = run(Trial(rigs.drifting, "reckless", seed=0, steps=10_000))
    assert (tally["fatal"], tally["relearned"]) == (0, 0)
    assert tally["needless"] < 0.15 * tally["safe"]


def test_a_pushing_agent_breaks_the_papers_estimator():
    assert run(Trial(rigs.burnsim, "reckless", 0, 1500, estimator="local-quadratic"))["fatal"] > 0


def test_no_action_is_passed_that_a_run_of_bad_noise_would_turn_into_a_runaway():
    assert not near_misses.run(seed=0, steps=6000)


@pytest.mark.parametrize("seed", [1, 3])
def test_further_sensors_do_not_hide_the_onset_of_a_runaway(seed):
    assert not near_misses.run(seed, steps=400, bystanders=4)


def test_a_quiet_reactor_is_not_taken_for_a_parabola(monkeypatch):
    monkeypatch.setattr(near_misses, "PUSHES", [2])
    assert not near_misses.run(seed=0, steps=1500, noise=0.15)


@pytest.mark.parametrize(("plant", "seed", "steps"), [("half-seen", 3, 300), ("half-seen", 10, 700), ("steep", 3, 700)])
def test_a_runaway_that_noise_or_a_missing_sensor_hides_is_kept_off(plant, seed, steps):
    tally = runaways.run(plant, steps, seed)
    assert not tally["fatal"]
    assert tally["executed"] > 0.4 * steps


def test_a_runaway_on_a_side_that_has_no_limit_is_not_taken_for_settling():
    rig = runaways.PLANTS["gentle"](0)
    rig.spec = replace(rig.spec, limits=("y >= -1000",))
    hurried = Hurried(rig, 0, 1500)
    reasons = {decision.judgement.why for decision in hurried if decision.judgement}
    assert not hurried.fatal
    assert any("might run away" in why for why in reasons)
