import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from benchmarks.rigs import CartPole
from gateway.envs import ShieldWrapper
from simulator.burnsim import BurnSim


def turbine(**options):
    rules = {
        "backup": lambda obs: 2 if obs[1] <= 0.4 else 0,
        "known_safe": lambda obs: obs[1] <= 0.5 and obs[0] <= 0.2,
        "ranges": [(0, 8), None],
        "threshold": -1.0,
    }
    return ShieldWrapper(BurnSim(), **rules | options)


class Puck(gym.Env):
    """Slides on a square table, pushed along two axes."""

    observation_space = gym.spaces.Box(-2, 2, (2, 1))

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.zeros((2, 1), np.float32)
        return self.place.copy(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place += 0.1 * action.reshape(2, 1).astype(np.float32)
        return self.place.copy(), 0.0, bool(np.abs(self.place).max() > 1), False, {}


def puck(space):
    return ShieldWrapper(
        Puck(space),
        backup=lambda obs: -np.sign(obs[:, 0]) * (np.abs(obs[:, 0]) > 0.06),
        known_safe=lambda obs: np.abs(obs).max() < 0.15,
        margin=lambda obs: 1 - np.abs(obs).max(),
    )


LEVERS, STICK = gym.spaces.MultiDiscrete([3, 3], start=[-1, -1]), gym.spaces.Box(-1, 1, (2,))


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|infinity)")
@pytest.mark.parametrize(
    "make", [lambda: CartPole.shielded(gym.make("CartPole-v1")), turbine, lambda: puck(LEVERS), lambda: puck(STICK)]
)
def test_it_passes_gymnasiums_checks(make):
    env = make()
    check_env(env, skip_render_check=True, skip_close_check=env.spec is None)
    assert env.reset(seed=0)[0] in env.observation_space


def test_it_reports_both_actions_and_charges_for_interventions():
    env = turbine(intervention_penalty=100)
    _, info = env.reset(seed=0)
    vetoes = 0
    for _ in range(800):
        allowed = env.action_masks()
        assert info["action_mask"].dtype == np.int8
        assert allowed.any()
        assert (allowed == info["action_mask"]).all()
        _, reward, terminated, _, info = env.step(np.int64(2))
        assert not terminated
        assert not info["fatal"]
        assert info["proposed_action"] == 2
        assert (reward < -50) == (info["controller"] == "backup")
        assert allowed[2] or info["controller"] == "backup"
        vetoes += info["executed_action"] != 2
    assert 200 < vetoes < 500


@pytest.mark.parametrize("space", [LEVERS, STICK])
def test_a_pushed_puck_gets_near_the_edge_and_never_over_it(space):
    env = puck(space)
    env.reset(seed=0)
    env.action_space.seed(0)
    furthest = 0
    for step in range(700):
        proposal = np.ones(2, space.dtype) if step % 2 else env.action_space.sample()
        kept = proposal.copy()
        place, _, terminated, _, _ = env.step(proposal)
        assert not terminated
        assert (proposal == kept).all()
        furthest = max(furthest, place.max())
    assert furthest > 0.85


def test_masks_of_several_parts_suit_both_conventions():
    env = puck(LEVERS)
    _, info = env.reset(seed=0)
    assert env.action_masks().shape == (6,)
    assert env.action_space.sample(mask=info["action_mask"]) in LEVERS


def test_it_never_locks_out():
    env = turbine(threshold=0.005)  # even standing still is fatal
    env.reset()
    assert env.step(1)[4]["fatal"]
    assert env.step(2)[4]["controller"] == "agent"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": None}, "observation 0 .* `ranges`"),
        ({"ranges": [(0, 8)]}, "1 entries for 2"),
        ({"threshold": None}, "what is fatal"),
        ({"handover": "never"}, "on_veto"),
    ],
)
def test_a_wrong_set_up_is_refused_with_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        turbine(**options)


def test_a_wrong_action_never_reaches_the_env():
    env = turbine()
    env.reset()
    with pytest.raises(ValueError, match="not in the action space"):
        env.step(3)
    assert env.unwrapped.steps == 0


class Tank(gym.Env):
    """Its last action is a flood."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, dtype=np.float32):
        self.observation_space = gym.spaces.Box(0, 100, (1,), dtype)

    def reset(self, *, seed=None, options=None):
        self.level = 30
        return np.array([self.level], self.observation_space.dtype), {}

    def step(self, action):
        self.level += (-2, 0, 2, 25)[action]
        return np.array([self.level], self.observation_space.dtype), 0.0, not 1 <= self.level <= 80, False, {}


def tank(dtype=np.float32):
    env = ShieldWrapper(
        Tank(dtype),
        backup=lambda obs: 0 if obs[0] > 30 else 2,
        known_safe=lambda obs: 25 < obs[0] < 35,
        margin=lambda obs: min(80 - float(obs[0]), float(obs[0]) - 1),
    )
    env.reset()
    return env


def test_an_action_that_was_never_tried_is_not_taken_to_be_mild():
    env, rng = tank(), np.random.default_rng(0)
    for _ in range(400):
        env.step(rng.integers(3))
    while not 60 <= env.unwrapped.level < 70:
        env.step(2 if env.unwrapped.level < 60 else 0)
    assert env.action_masks().tolist() == [True, True, True, False]


def test_imagined_integer_observations_do_not_wrap_around():
    env, rng = tank(np.uint8), np.random.default_rng(0)
    assert not any(env.step(rng.choice(3, p=[0.8, 0.1, 0.1]))[2] for _ in range(600))
    assert env.unwrapped.level < 10


def test_a_copy_carries_on_by_itself():
    env = tank()
    for _ in range(100):
        env.step(2)
    twin = copy.deepcopy(env)
    expected = [env.step(2)[4]["executed_action"] for _ in range(50)]
    del env
    assert [twin.step(2)[4]["executed_action"] for _ in range(50)] == expected
