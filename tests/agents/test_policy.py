import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.agents.policy import Layer, Network, Policy, PolicyFile, Table, load_policy
from gateway.errors import UserError

ACTIONS = {"close": (-1.0,), "open": (1.0,)}
TABLE = Table(states=[[0.1, 0.5], [0.9, 0.5]], choices=[1, 0])
NETWORK = Network(
    layers=[Layer(weights=[[1.0], [0.0]], biases=[-0.5]), Layer(weights=[[1.0, -1.0]], biases=[0.0, 0.0])]
)
SHARED = Network(
    layers=[
        Layer(weights=[[1.0, -1.0], [0.0, 0.0]], biases=[-0.5, 0.5]),
        Layer(weights=[[1.0], [1.0]], biases=[0.0]),
    ],
    offsets=[[0.0, 99.0], [99.0, 0.0]],
)


def tank_policy(rule=TABLE):
    signals = {"level": (100, 200), "valve": (0, 10)}
    return Policy(PolicyFile(plant="tank", method="dp", signals=signals, actions=ACTIONS, rule=rule))


@pytest.fixture
def saved(tmp_path):
    tank_policy().save(tmp_path / "policy.json")
    return tmp_path / "policy.json"


@pytest.mark.parametrize("rule", [TABLE, NETWORK, SHARED])
def test_a_saved_policy_acts_the_same_and_leaves_no_other_file(tmp_path, rule):
    tank_policy(rule).save(tmp_path / "p")
    policy = load_policy(tmp_path / "p")
    assert [policy([140, 3]), policy((160, 3)), policy(np.array([900.0, 3]))] == [1, 0, 0]
    assert [path.name for path in tmp_path.iterdir()] == ["p"]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 1000))
def test_a_table_answers_for_the_nearest_state(seed):
    rng = np.random.default_rng(seed)
    states, choices, query = rng.random((50, 2)), rng.integers(2, size=50), rng.normal(size=2)
    policy = tank_policy(Table(states=states.tolist(), choices=choices.tolist()))
    assert policy(query * [100, 10] + [100, 0]) == choices[np.linalg.norm(states - query, axis=1).argmin()]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_saved_again_by_an_editor_still_loads(saved, encoding):
    saved.write_text(json.dumps(json.loads(saved.read_text()), indent=1), encoding=encoding, newline="\r\n")
    assert load_policy(saved).file == tank_policy().file


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:40], "cut short"),
        (lambda text: pickle.dumps({}), "not a policy file"),
        (lambda text: b"[]", "not a policy file"),
        (lambda text: b"[" * 100_000, "not a policy file"),
        (lambda text: text.replace(b'"version":1', b'"version":2'), "version 2"),
        (lambda text: text.replace(b"[1,0]", b"[1,2]"), "does not fit"),
        (lambda text: text.replace(b"0.9", b"NaN"), "finite"),
    ],
)
def test_a_spoilt_file_is_refused_with_the_cause(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(UserError, match=message):
        load_policy(saved)


@pytest.mark.parametrize(
    ("signals", "actions", "message"),
    [
        (["valve", "level"], ACTIONS, "its signals are level, valve.*order counts"),
        (["level", "valve"], dict(reversed(ACTIONS.items())), "its actions are close, open"),
        (["level", "valve"], {"close": (-2.0,), "open": (1.0,)}, "'close' changes"),
        (["level", "valve"], None, "continuous"),
    ],
)
def test_a_policy_for_another_plant_is_refused(signals, actions, message):
    tank_policy().check(["level", "valve"], ACTIONS)
    with pytest.raises(UserError, match=f"another plant.*{message}"):
        tank_policy().check(signals, actions)


def test_a_net_with_offsets_must_have_a_row_for_each_action():
    with pytest.raises(ValueError, match="does not fit"):
        tank_policy(SHARED.model_copy(update={"offsets": [[0.0]]}))
