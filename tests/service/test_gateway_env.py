import time

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from gateway.client import NotActive
from gateway.envs import GatewayEnv
from simulator.burnsim import BurnSim


@pytest.mark.parametrize("plant", ["burnsim", "reactor"])
def test_it_passes_gymnasiums_checks_and_keeps_its_token_to_itself(serve, plant):
    gateway = serve(plant)
    token = (gateway.data / "agent.token").read_text().strip()
    with GatewayEnv(gateway.agent.url, token=token) as env:
        check_env(env)
        assert token not in repr(env.spec)


def test_reset_only_observes_and_a_veto_shows_both_actions(serve):
    plant = BurnSim()
    with GatewayEnv(data=serve(env=plant).data, intervention_penalty=100, max_episode_steps=12) as env:
        env.reset()
        steps = [env.step(np.int64(2)) for _ in range(12)]
        observation, reward, terminated, truncated, info = steps[-1]
        assert (info["proposed_action"], info["executed_action"], info["controller"]) == (2, 0, "backup")
        assert (reward < -90, terminated, truncated, steps[-2][3]) == (True, False, True, False)
        assert env.action_masks().any()
        assert tuple(env.reset()[0]) == tuple(observation) == pytest.approx(plant.state)
        assert plant.steps == 12


def test_continuous_actions_are_shares_of_the_largest_step(serve):
    with GatewayEnv(data=serve("reactor", edits={"max_step = 1": "max_step = 0.5"}).data) as env:
        before, _ = env.reset()
        after, *_, info = env.step(np.array([-0.5], np.float32))
        assert after[-1] - before[-1] == pytest.approx(-0.25)
        assert info["executed_action"] == pytest.approx([-0.5])


def test_a_fatal_transition_terminates_and_the_lock_out_then_raises(serve):
    plant = BurnSim()
    with GatewayEnv(data=serve(env=plant).data) as env:
        env.reset()
        plant.gain, plant.hidden = 100, (5.0, 0.0, ())
        assert env.step(2)[2]
        plant.gain, plant.hidden = 2, (0.0, 0.0, ())
        with pytest.raises(NotActive, match="locked out"):
            env.reset()


def test_outside_active_it_raises_unless_asked_not_to(serve):
    data = serve(mode="backup").data
    with GatewayEnv(data=data) as env, pytest.raises(NotActive, match="gateway mode active"):
        env.reset()
    with GatewayEnv(data=data, require_active=False) as env:
        env.reset()
        assert env.step(0)[4]["controller"] == "backup"


def test_a_missed_tick_truncates(serve, plant_server):
    _, path = plant_server(period=0.1, takeover=2)
    with GatewayEnv(data=serve(path=path).data) as env:
        env.reset()
        time.sleep(0.5)
        *_, truncated, info = env.step(1)
        assert (truncated, info["gap"], info["executed_action"]) == (True, True, None)
