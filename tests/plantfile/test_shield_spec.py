import numpy as np
import pytest

from gateway.agents.policy import PolicyFile, Table
from gateway.errors import UserError
from gateway.plantfile import MODE, load, parse
from gateway.plantfile.link import wiring_of
from gateway.plantfile.shield import backup_hash, shield_spec
from gateway.shield import spec
from simulator import reactor
from simulator.plants import plant_file_text

RULE = 'rule = "increase if fuel <= 0.4 else decrease"'


def with_backup(text, folder):
    return parse(plant_file_text().replace(RULE, text), folder)


def test_burnsim_is_told_to_the_shield_in_the_files_order():
    told = shield_spec(parse(plant_file_text()))
    assert told.signals == (spec.Signal("humming", 0, 8), spec.Actuator("fuel", 0, 0.95, 0.05))
    assert list(told.actions.items()) == [("decrease", (-0.05,)), ("keep", (0,)), ("increase", (0.05,))]
    assert (told.threshold, told.handover, told.on_surprise, told.estimator) == (
        -1,
        "on_critical",
        "lock_out",
        "rollout",
    )


@pytest.mark.parametrize(
    ("period", "takeover", "held"), [(None, None, 0), (0.1, "never", 1), (0.1, 0.3, 3), (0.7, 2.1, 3), (0.1, 0.31, 4)]
)
def test_held_steps_cover_the_takeover(period, takeover, held):
    assert shield_spec(parse(plant_file_text(period=period, takeover=takeover))).held_steps == held


@pytest.mark.parametrize("period", [None, 0.25, 2])
def test_pid_gains_become_gains_per_step(period):
    pid = shield_spec(parse(plant_file_text("reactor", period=period) + "kd = 3")).backup.loops["coolant"]
    assert (pid.target, pid.kp, pid.ki, pid.kd) == (reactor.TARGET, reactor.KP, reactor.KI, 3 / (period or 1))


def test_expressions_and_the_plants_own_controller_are_backups(tmp_path):
    assert shield_spec(with_backup('change.fuel = "0.4 - fuel"', tmp_path)).backup.loops == {"fuel": "0.4 - fuel"}
    file = with_backup('plant = { mode_node = "ns=2;s=Mode", remote = 1, local = 0 }', tmp_path)
    assert shield_spec(file).backup == spec.PlantBackup()
    assert wiring_of(file).tags[MODE].values == (1, 0)


@pytest.mark.parametrize(
    ("answer", "action"),
    [("'keep'", 1), ("2", 2), ("{'fuel': -0.05}", 0), ("{}", 1), ("'up'", None), ("3", None), ("True", None)],
)
def test_a_python_backup_beside_the_file_takes_signals_by_name(tmp_path, monkeypatch, answer, action):
    monkeypatch.setattr("sys.path", [])
    (tmp_path / "json.py").write_text(f"def act(s):\n    return {answer} if s == dict(humming=1, fuel=0.5) else 0")
    function = shield_spec(with_backup('python = "json:act"', tmp_path)).backup.function
    if action is None:
        with pytest.raises(ValueError, match="Expected one of decrease, keep, increase"):
            function(np.array([1, 0.5]))
    else:
        assert function(np.array([1, 0.5])) == action


def test_reading_runs_no_code_and_loading_names_the_cause(tmp_path, write_plant_file):
    (tmp_path / "broken.py").write_text("1 / 0")
    for backup, cause in {
        'python = "broken:act"': "ZeroDivisionError",
        'python = "absent:act"': "No module named 'absent'",
        'python = "math:act"': "has no function act",
        'policy = "absent.json"': "there is no file",
    }.items():
        file = load(write_plant_file(edits={RULE: backup}))
        with pytest.raises(UserError, match=cause):
            shield_spec(file)


def test_the_hash_follows_the_backup_and_nothing_else(tmp_path):
    hashes = [backup_hash(with_backup(rule, tmp_path)) for rule in (RULE, RULE.replace("0.4", "0.3"))]
    for content in ("act = 1", "act = 22"):
        (tmp_path / "mine.py").write_text(content)
        hashes += [backup_hash(with_backup(kind, tmp_path)) for kind in ('python = "mine:act"', 'policy = "mine.py"')]
    assert len(set(hashes)) == 6
    assert backup_hash(parse(plant_file_text(period=1))) == hashes[0]


def test_a_policy_beside_the_file_is_a_backup_for_its_own_plant_only(tmp_path):
    file = with_backup('policy = "backup.json"', tmp_path)
    signals = {name: each.range for name, each in file.signals.items()}
    rule = Table(states=[[0, 0], [0, 1]], choices=[2, 0])
    policy = PolicyFile(plant="burnsim", method="backup", signals=signals, actions=file.changes, rule=rule)
    (tmp_path / "backup.json").write_text(policy.model_dump_json())
    assert [shield_spec(file).backup.function(np.array([0, fuel])) for fuel in (0.1, 0.9)] == [2, 0]
    with pytest.raises(UserError, match="another plant"):
        shield_spec(parse(file.text.replace("{ fuel = 0.05 }", "{ fuel = 0.01 }"), tmp_path))
