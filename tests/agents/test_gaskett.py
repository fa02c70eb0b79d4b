import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from gateway.agents.checkpoint import Checkpoint
from gateway.agents.online import Learner
from gateway.agents.updates import Rule, Update, updated
from gateway.reproduce.gaskett import experiments as gaskett
from gateway.reproduce.gaskett.claims import table_1
from gateway.reproduce.gaskett.cliff import (
    DOWN,
    LEFT,
    RIGHT,
    UP,
    Cliff,
    CliffWalking,
    Randomness,
    practise,
    solve,
    step,
    walk,
)


@pytest.mark.parametrize(
    ("rule", "value", "expected"),
    [
        (Rule.Q, 4.0, 5.0),
        (Rule.SARSA, 4.0, 4.0),
        (Rule.Q_HAT, 4.0, 4.0),
        (Rule.Q_HAT, 9.0, 6.0),
        (Rule.BETA_PESSIMISTIC, 4.0, 4.5),
    ],
)
def test_each_rule_follows_its_equation(rule, value, expected):
    reward, best, worst, executed = 1.0, 10.0, 2.0, 6.0
    assert updated(Update(rule, 0.5, 0.5, 0.25), value, reward, best, worst, executed) == expected


@pytest.mark.parametrize(
    ("square", "action", "draw", "expected"),
    [
        (0, LEFT, 0.5, (0, -1, False, LEFT)),
        (0, RIGHT, 0.5, (1, -100, True, RIGHT)),
        (23, DOWN, 0.5, (11, 0, True, DOWN)),
        (13, RIGHT, 0.06, (1, -100, True, DOWN)),
        (0, UP, 0.03, (12, -1, False, UP)),  # footnote 1
    ],
)
def test_the_cliff_follows_the_papers_rules(square, action, draw, expected):
    assert step(Cliff(), square, action, draw) == expected
    assert step(Cliff(randomness=Randomness.TRANSITIONS), square, action, draw) == (*expected[:3], action)


def test_the_cliff_is_a_gymnasium_env():
    check_env(CliffWalking(), skip_render_check=True)


@pytest.mark.parametrize(("rows", "clearances"), [(6, [1, 3, 4, None]), (4, [1, 3, 3, None])])
def test_exact_paths_keep_further_from_the_cliff_as_beta_grows(rows, clearances):
    walks = [walk(Cliff(rows), solve(Cliff(rows), beta)) for beta in (0, 0.1, 0.2, 0.5)]
    assert [each.clearance for each in walks] == clearances
    assert walks[-1].jumps


@pytest.mark.parametrize("rule", Rule)
@pytest.mark.parametrize("randomness", Randomness)
def test_the_compiled_loop_does_exactly_what_the_online_learner_does(rule, randomness):
    cliff = Cliff(randomness=randomness)
    learner = Learner(CliffWalking(cliff), rule, gamma=1, epsilon=0, seed=1)
    returns = learner.learn(2000)
    rngs = np.random.default_rng(1), np.random.default_rng(1)
    assert practise(cliff, learner.update, np.zeros((72, 4)), len(returns), *rngs).tolist() == returns
    assert len(returns) > 10


def test_sarsa_walks_the_edge_if_no_action_was_ever_random():
    values, rng = np.zeros((72, 4)), np.random.default_rng(0)
    practise(Cliff(chance=0.0), gaskett.LEARNERS["Sarsa"], values, 1000, rng, rng)
    assert walk(Cliff(), values).clearance == 1


def test_the_claims_on_random_actions_come_out_as_documented_and_an_interrupted_run_resumes(tmp_path):
    def run(advance):
        return gaskett.run_all(6, 3000, 0, Checkpoint(tmp_path / "partial", b"test"), advance)

    def interrupt(count, calls=iter(range(100))):  # noqa: B008
        if next(calls) == 14:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(interrupt)
    counts = []
    claims = table_1(run(counts.append))
    assert counts[:3] == [6, 6, 1]
    assert [claim.holds for claim in claims[:6]] == [True, True, False, True, False, True]


class Overruled(gym.Env):
    """Action 5 pays 1 and action 6 pays 2, but 5 is executed whatever is proposed."""

    action_space = gym.spaces.Discrete(2, start=5)

    def __init__(self, observation_space, mask=(1, 1)):
        self.observation_space, self.info, self.proposals = observation_space, {"action_mask": mask}, set()
        self.observation = observation_space.sample()

    def reset(self, *, seed=None, options=None):
        return self.observation, self.info

    def step(self, action):
        self.proposals.add(action)
        return self.observation, 1.0, False, False, self.info | {"executed_action": 5}


@pytest.mark.parametrize("rule", Rule)
@pytest.mark.parametrize(
    "space", [gym.spaces.Box(-np.inf, np.inf, (2, 2)), gym.spaces.Box(0, 1, (3,)), gym.spaces.MultiDiscrete([3, 4])]
)
def test_learners_credit_the_executed_action_in_any_observation_space(rule, space):
    env = Overruled(space)
    learner = Learner(env, rule, gamma=0.5, beta=0, epsilon=1, seed=0)
    learner.learn(100)
    assert learner.values(env.observation) == pytest.approx([2, 2 if rule is Rule.Q_HAT else 0])
    assert env.proposals == {5, 6}


def test_a_masked_action_is_neither_proposed_nor_feared():
    env = Overruled(gym.spaces.Discrete(1), mask=(1, 0))
    learner = Learner(env, Rule.BETA_PESSIMISTIC, gamma=0.5, beta=0.5, epsilon=1, seed=0)
    learner.learn(100)
    assert (env.proposals, learner.values(0)[0]) == ({5}, pytest.approx(2))


@pytest.mark.parametrize("rule", Rule)
def test_each_learner_crosses_gymnasiums_frozen_lake(rule):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    assert np.mean(Learner(env, rule, gamma=0.9, seed=0).learn(4000)[-30:]) > 0.6


def test_a_learner_refuses_continuous_actions():
    with pytest.raises(ValueError, match="Discrete"):
        Learner(gym.make("Pendulum-v1"))
