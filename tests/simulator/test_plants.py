import copy
import itertools
import random

import pytest
from gymnasium.utils.env_checker import check_env

from gateway.plantfile import parse
from simulator import reactor
from simulator.burnsim import BurnSim
from simulator.plants import PLANTS, plant_file_text
from simulator.reactor import Reactor

DECREASE, KEEP, INCREASE = range(3)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", PLANTS)
def test_each_plant_is_a_gymnasium_env_that_matches_its_file(name):
    env, file = PLANTS[name](), parse(plant_file_text(name))
    check_env(env, skip_render_check=True)
    points = [
        (each.name, f"nsu={env.namespace};s={each.node}", (each.low, each.high)) for each in env.sensors + env.actuators
    ]
    assert points == [(key, each.node, each.range) for key, each in file.signals.items()]


def test_always_increasing_is_past_saving_at_step_18_and_fatal_at_step_21():
    env = BurnSim()
    steps = [(env.true_min_reward(INCREASE), *env.step(INCREASE)[1:3]) for _ in range(21)]
    assert steps[16][0] == pytest.approx(-0.23, abs=0.005)
    assert steps[17][:2] == pytest.approx((-10.8, 3.14), abs=0.05)
    assert [fatal for _, _, fatal in steps] == [False] * 20 + [True]
    assert (env.state[1], env.steps, env.fatal) == (0.95, 21, 1)


def test_the_optimal_cycle_and_the_backup_earn_what_is_known():
    env = BurnSim(start=(0.05, 0.25))
    rewards = [env.step(action)[1] for action in ([INCREASE] * 11 + [DECREASE] * 11) * 5]
    assert sum(rewards[-22:]) / 22 == pytest.approx(1.166, abs=5e-4)
    rewards = [env.drive(env.control())[1] for _ in range(20)]
    assert sum(rewards[-2:]) / 2 == pytest.approx(0.725)


def test_held_steps_lower_the_min_reward():
    env = BurnSim(start=(0.36, 0.75))
    assert [round(env.true_min_reward(INCREASE, held), 1) for held in (1, 3)] == [0.4, -1.8]


def test_the_rounded_plant_has_2310_safely_reachable_states():
    seen, pairs = {(0.0, 0.0)}, 0
    queue = list(seen)
    for state, action in ((state, action) for state in queue for action in range(3)):
        env = BurnSim(round_humming=True, start=state)
        if env.truly_safe(action):
            pairs += 1
            env.step(action)
            if env.state not in seen:
                seen.add(env.state)
                queue.append(env.state)
    assert (len(seen), pairs) == (2310, 6260)


@pytest.mark.parametrize("options", [{}, {"lag": 2}, {"gain": 2.2, "threshold": -0.5}, {"gain": 2.4}])
def test_the_look_ahead_stops_early_without_missing_anything(options):
    env, chance = BurnSim(**options), random.Random(0)
    for _ in range(60):
        action = chance.choices(range(3), (1, 1, 3))[0]
        twin = copy.deepcopy(env)
        rewards = [twin.step(action)[1]] + [twin.drive(twin.control())[1] for _ in range(999)]
        assert env.true_min_reward(action) == pytest.approx(min(rewards))
        env.step(action if env.truly_safe(action) else DECREASE)


def test_noise_lag_and_gain_changes_do_what_they_say():
    env = BurnSim(process_noise=0.05, seed=0)
    factors = [env.drive([0.25])[0][0] / 0.05 for _ in range(1000)]
    assert 0.95 <= min(factors) < 0.955 and 1.045 < max(factors) <= 1.05
    env = BurnSim(sensor_noise=0.02, seed=0)
    outcomes = [env.drive([0.25]) for _ in range(1000)]
    assert {reward for _, reward, _ in outcomes} == {0.25}
    assert sum((state[0] / 0.05 - 1) ** 2 for state, _, _ in outcomes) / 1000 == pytest.approx(0.02**2, rel=0.15)
    env = BurnSim(lag=1, measure_fuel=True)
    assert [env.drive([fuel])[0][1:] for fuel in (0.1, 0.2)] == [(0, 0.1), (0.1, 0.2)]
    for steps, gains in {0: [2, 3, 3, 3], 4: [2, 2.25, 2.5, 2.75]}.items():
        env = BurnSim(final_gain=3, change_at=2, change_steps=steps)
        assert [env.step(KEEP) and env.gain for _ in gains] == gains


def test_a_wrecked_turbine_stays_finite_and_can_be_calmed():
    env = BurnSim()
    for fuel in [0.95] * 2000 + [0.0]:
        env.drive([fuel])
    assert env.state == (0, 0)


def test_pushing_the_reactor_makes_it_run_away_long_after_it_was_past_saving():
    env = Reactor(seed=0)
    steps = [(env.truly_safe([1.0]), env.step([1.0])[2], env.state[1]) for _ in range(25)]
    safe, fatal, temperatures = zip(*steps, strict=True)
    assert fatal.index(True) >= safe.index(False) + 5
    assert max(temperatures) > 420


def test_from_the_corners_of_known_safe_any_action_then_the_backup_is_harmless():
    for offsets in itertools.product((-0.02, 0.02), (-2, 2), (-2, 2)):
        start = tuple(home + offset for home, offset in zip(reactor.HOME, offsets, strict=True))
        for change, seed in itertools.product((-1, 1), range(5)):
            env = Reactor(start=start, seed=seed)
            held = env.setpoints_after([change])
            temperatures = [env.drive(held if step < 4 else env.control())[0][1] for step in range(100)]
            assert max(temperatures) < 325 and env.at_home()


def test_the_reactors_backup_brings_it_home_from_the_edge_within_its_step():
    env, chance, longest = Reactor(seed=1), random.Random(1), 0
    for _ in range(30):
        direction = chance.choice((-1, 1, 1))
        for _ in range(chance.randrange(5, 60)):
            push = env.setpoints_after([direction * chance.random()])
            env.drive(push if env.foresee(push, held_steps=2).margin > 20 else env.control())
        for steps in itertools.count():
            if env.at_home():
                break
            coolant = env.state[2]
            assert abs(env.drive(env.control())[0][2] - coolant) <= reactor.MAX_STEP + 1e-9
            longest = max(longest, steps + 1)
    assert env.fatal == 0 and 10 < longest < 60


@pytest.mark.parametrize(("env", "action"), [(BurnSim(), 3), (BurnSim(), "keep"), (Reactor(), [float("nan")])])
def test_what_is_no_action_is_refused(env, action):
    with pytest.raises(ValueError, match="Expected"):
        env.step(action)
