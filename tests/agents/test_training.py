import itertools

import numpy as np
import pytest

from gateway.agents.problem import Problem
from gateway.agents.rules import rules_of
from gateway.agents.steps import Step, Steps
from gateway.agents.training import nfq
from gateway.agents.training.backup import train_backup
from gateway.agents.training.dp import train_dp
from gateway.agents.training.q import train_q
from gateway.agents.training.samples import MOST, Samples, gather
from gateway.errors import UserError
from gateway.reproduce.hans.experiments import teach
from gateway.reproduce.hans.truth import mean_reward


@pytest.fixture(scope="module")
def turbine(turbine_explored):
    return turbine_explored.problem, turbine_explored.samples()


def samples_of(problem, steps):
    return gather(problem, Steps.of(problem, steps))


def highest_fuel(policy, plant):
    return max(plant.step(policy(plant.state))[0][1] for _ in range(200))


def test_dp_is_near_optimal_after_5000_steps(turbine, setup):
    policy = train_dp(*turbine)
    assert mean_reward(policy, setup.make()) >= 1.16
    assert policy.file.settings["rehearsed_reward"] == pytest.approx(1.166, abs=0.01)


def test_q_beats_the_backup(turbine, setup):
    assert mean_reward(train_q(*turbine, gamma=0.97), setup.make()) > 1


@pytest.mark.parametrize("train", [train_dp, train_q])
def test_a_pessimist_keeps_to_lower_fuel(turbine, setup, train):
    fuel = [highest_fuel(train(*turbine, beta=beta, gamma=0.95), setup.make()) for beta in (0, 0.5)]
    assert fuel[0] > fuel[1]


def test_nfq_learns_and_goes_on_where_it_was_interrupted(turbine, setup, tmp_path, monkeypatch):
    for name, value in {"FEWEST_ITERATIONS": 30, "REHEARSALS": 3, "PATTERNS": 600, "FIT_STEPS": 40}.items():
        monkeypatch.setattr(nfq, name, value)

    def interrupt(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nfq.train_nfq(*turbine, gamma=0.95, checkpoint=tmp_path / "partial", progress=interrupt)
    shares = []
    resumed = nfq.train_nfq(*turbine, gamma=0.95, checkpoint=tmp_path / "partial", progress=shares.append)
    assert len(shares) == 15
    assert resumed.file == nfq.train_nfq(*turbine, gamma=0.95).file
    assert mean_reward(resumed, setup.make()) > 0.9
    assert not list(tmp_path.iterdir())


def test_dp_holds_a_tank_at_its_best_level(tank_explored, tank):
    policy = train_dp(tank_explored.problem, tank_explored.samples())
    assert mean_reward(policy, tank()) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_a_backup_from_324_transitions_gets_home_from_where_the_teacher_never_was(setup, seed):
    problem = Problem("burnsim", setup.spec)
    policy = train_backup(problem, teach(setup.make(), problem, seed))
    # Holding fuel 0.5 does no harm and pays well, so eq. 1 alone would stay there with any humming.
    for start in [(0.3, 0.5), (7.4, 0.5), (7.5, 0.1), (6.4, 0.6), (4.0, 0.7), (1.9, 0.8), (0.7, 0.9), (0.4, 0.95)]:
        plant = setup.make(start=start)
        home = [(plant.step(policy(plant.state)), plant.at_home())[1] for _ in range(40)]
        assert plant.fatal == 0, start
        assert all(home[-10:]), start


def test_a_backup_learned_from_any_journal_drains_a_tank_within_its_limit(tank_explored, tank):
    problem, rules = tank_explored.problem, rules_of(tank.SPEC)
    policy = train_backup(problem, tank_explored.samples())
    for start in itertools.product((105, 140, 180), (0, 30, 100)):
        plant = tank(start)
        home = [rules.at_home(plant.step(policy(plant.state))[0]) for _ in range(100)]
        assert plant.fatal == 0, start
        assert all(home[-10:]), start


def test_a_long_journal_is_thinned_and_keeps_its_rare_and_fatal_transitions(turbine):
    problem = turbine[0]
    rare = [Step([7, 0.9], (), 2, True, -5, True, [9, 0.95]), Step([5, 0.1], (), 0, True, 0, False, [1, 0.05])]
    common = [Step(state, (), 1, True, 1, False, state) for state in np.random.default_rng(0).random((30_000, 2)) / 2]
    samples = samples_of(problem, rare + common)
    assert MOST / 2 < len(samples.states) <= MOST
    assert samples.actions[:2].tolist() == [2, 0]


def test_thinning_keeps_enough_where_many_signals_move_little():
    rng = np.random.default_rng(0)
    states, flags = 0.5 + 0.004 * rng.normal(size=(3000, 30)).clip(-1, 1), np.zeros((3000, 1), bool)
    samples = Samples(states, np.zeros(3000, int), np.zeros(3000), flags[:, 0], states, ~flags, flags)
    assert 50 <= len(samples.thinned(100).states) <= 100


@pytest.mark.parametrize(
    ("change", "train", "message"),
    [
        (lambda steps: steps[:99], train_dp, "has 99 usable transitions"),
        (lambda steps: [step._replace(executed=-1) for step in steps], train_dp, "as no action moves them"),
        (lambda steps: [step._replace(reward=None) for step in steps], train_q, "no rewards"),
        (lambda steps: steps[:2] * 500, nfq.train_nfq, "nothing to choose from"),
    ],
)
def test_too_little_data_is_a_clear_error(turbine_explored, change, train, message):
    with pytest.raises(UserError, match=message):
        train(turbine_explored.problem, samples_of(turbine_explored.problem, change(turbine_explored.steps)))


def test_no_backup_is_learned_from_a_journal_that_never_comes_home(turbine_explored, setup):
    problem, rules = turbine_explored.problem, rules_of(setup.spec)
    away = [step for step in turbine_explored.steps if not rules.at_home(step.next_state)]
    with pytest.raises(UserError, match="coming back into known_safe"):
        train_backup(problem, samples_of(problem, away))
