import pytest
from click.testing import CliRunner

from gateway.agents.online import Learner
from gateway.agents.policy import load_policy
from gateway.agents.running import Tally
from gateway.agents.steps import read_steps
from gateway.agents.updates import Rule
from gateway.cli import launch
from gateway.cli.main import main
from gateway.envs import GatewayEnv


def gateway(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == status, result.output or result.exception
    return result.output


def test_explore_train_and_run_through_the_service(plant_server, tmp_path):
    _, file = plant_server()
    data, policy = tmp_path / "data", tmp_path / "policy.json"
    with launch.gateway(file, data, "--mode=backup"):
        assert "gateway mode active" in gateway("explore", "--data", data, status=2)
        assert "Too little data" in gateway("train", "dp", "--data", data, "--out", policy, status=2)
        gateway("mode", "active", "--data", data)
        assert "200 steps, 0 of them fatal" in gateway("explore", "--data", data, "--steps", 200)
        assert "level 0" not in gateway("explore", "--data", data, "--steps", 100, "--planner", "graph")
        gateway("train", "dp", "--data", data, "--out", policy, "--beta", 0.1)
        assert load_policy(policy).file.settings["beta"] == 0.1
        summary = gateway("run", policy, "--data", data, "--steps", 100)
        assert float(summary.split("0 fatal, mean reward ")[1].split()[0]) > 0.8

        with GatewayEnv(data=data) as env:
            learner = Learner(env, Rule.BETA_PESSIMISTIC, seed=0)
            before = env.reset()[0]
            learner.learn(30)
            assert learner.values(before).any()

    gateway("train", "backup", "--data", data, "--out", policy)
    assert load_policy(policy)([2.0, 0.5]) == 0
    assert all(len(step.verdicts) == 3 for step in read_steps(data)[1].one_by_one())
    assert "is not a policy" in gateway("train", "dp", "--data", data, "--out", data / "journal.sqlite", status=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "dp", "--out", "p"], "no journal"),
        (["train", "dp", "--out", "nowhere/p"], "not a folder"),
        (["train", "dp", "--out", "p", "--beta", "1.5"], "--beta"),
        (["train", "dp", "--out", "p", "--beta", "nan"], "not a number"),
        (["train", "backup", "--out", "p", "--beta", "0.1"], "takes no --beta"),
        (["explore"], "No gateway is running"),
    ],
)
def test_mistakes_get_a_plain_message(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in gateway(*words, "--data", ".", status=2)
    assert not list(tmp_path.iterdir())


def test_reproduce_prints_both_tables_and_draws_the_figures(tmp_path, monkeypatch):
    for name, value in {"FEWEST_ITERATIONS": 2, "REHEARSALS": 1, "FIT_STEPS": 5}.items():
        monkeypatch.setattr(f"gateway.agents.training.nfq.{name}", value)
    monkeypatch.setattr("gateway.agents.training.dp.CAUTIONS", (10,))
    output = gateway("reproduce", "--out", tmp_path, "--steps", 150, "--runs", 2, "--attempts", 100)
    assert all(words in output for words in ("1.132", "2,310", "local-quadratic", "random transitions"))
    assert [path.suffix for path in tmp_path.iterdir()] == [".png"] * 3


def test_a_late_proposal_is_not_counted_as_a_veto():
    tally = Tally()
    for controller, reason, late in (
        ("backup", "no_proposal", True),
        ("agent", "safe", False),
        ("backup", "unsafe", False),
    ):
        tally.add({"controller": controller, "reason": reason, "late": late, "why": "", "fatal": False, "reward": 1})
    assert tally.summary().startswith("3 steps: 1 executed, 1 vetoed, 1 late, 1 hand-overs")
