import numpy as np
import pytest

from benchmarks.recording import EPOCH
from gateway.journal import Event, Head, Reader, Writer
from gateway.journal.experience import read_experience
from gateway.journal.recall import can_resume, recall
from gateway.plantfile import parse
from gateway.plantfile.shield import shield_spec
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Surprise
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text

BURNSIM = plant_file_text("burnsim")


class Listener(list):
    """Stands where the shield would, and notes each step that it is fed, and whether that follows."""

    def recall(self, state, next_state, reward, *, follows, by_plant, surprise, relearn):
        self.append((state[0], follows))

    def accept(self):
        self.append("accept")

    def discard(self):
        self.append("discard")


def fed(data, text=BURNSIM, **options):
    with Reader(data) as reader:
        recall(listener := Listener(), reader, parse(text), **options)
    return listener


def experience(data):
    with Reader(data) as reader:
        return read_experience(reader)


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k], equal_nan=True) for k in one)


def test_no_transition_follows_across_a_gap(script):
    script.start().steps(2).steps(1, outcome=None).steps(2).steps(1, outcome={"learnable": False})
    script.steps(1).steps(1, follows=False).start().steps(1)
    expected = [(0, False), (1, True), (3, False), (4, True), (6, False), (7, False), (8, False)]
    assert fed(script.data) == expected
    arrays = experience(script.data)
    assert list(zip(arrays.states[:, 0], arrays.follows, strict=True)) == expected


def test_recall_from_any_position_is_the_tail_of_a_full_recall(script):
    script.start().steps(3).event("discard").steps(1, outcome=None).steps(2).start().steps(2)
    for position in range(script.writer.position + 1):
        assert fed(script.data, upto=position) + fed(script.data, after=position) == fed(script.data)


def test_an_exclusion_takes_out_earlier_steps_and_outdates_a_snapshot(script):
    script.start().steps(5)
    head = script.writer.head
    script.event("exclude", first_step=2, last_step=3).event("exclude", first_step=5).steps(1)
    assert fed(script.data) == [(0, False), (1, True), (4, False), (5, True)]
    with Reader(script.data) as reader:
        assert not can_resume(reader, head)
        assert can_resume(reader, reader.head)
        assert not can_resume(reader, Head(reader.head.position, bytes(32)))


@pytest.mark.parametrize(("answer", "kept"), [("accept", [2, 3, 4, 5]), ("discard", [0, 1, 5]), ("nothing", [0, 1])])
def test_learners_get_set_aside_data_only_once_it_is_accepted(script, answer, kept):
    script.start().steps(4).steps(1, outcome={"set_aside": 3}).event(answer).steps(1)
    assert experience(script.data).states[:, 0].tolist() == kept


def test_learners_get_the_move_that_the_plant_made(script):
    script.start().steps(1, proposal=2, executed=0)
    script.steps(1, executed=2, outcome={"problem": "refused"})
    script.steps(1, controller="plant", executed=None, outcome={"next_state": (3, 0.45)})
    script.steps(1, controller="plant", executed=None, outcome={"next_state": (4, 0.42)})
    script.steps(1, outcome={"surprise": Surprise.FROZEN})
    assert experience(script.data).actions.tolist() == [0, 1, 2, -1]


def test_learners_get_the_verdicts_that_still_apply(script):
    judged = [(verdict, None, None, None) for verdict in ("unknown", "safe", "unsafe")]
    script.start(BURNSIM.replace("threshold = -1", "threshold = -2")).steps(1, verdicts=judged)
    script.start().steps(1, verdicts=judged).steps(1, verdicts=[]).steps(2, outcome={"set_aside": 1})
    assert experience(script.data).verdicts.tolist() == [[-1, -1, -1], [2, 0, 1], [-1, -1, -1]]


def test_many_exclusions_far_apart_each_take_out_their_own_steps(script):
    script.start().steps(5000)
    for step in (0, 999, 1000, 2500):
        script.event("exclude", first_step=step, last_step=step)
    script.event("exclude", since=EPOCH + 4700.2, until=EPOCH + 4701)
    assert set(range(5000)) - {state for state, _ in fed(script.data)} == {0, 999, 1000, 2500, 4700, 4701}


def test_old_data_is_used_only_where_it_means_the_same(script):
    script.start().steps(2)
    assert len(fed(script.data, BURNSIM.replace("threshold = -1", "threshold = -2"))) == 2
    assert fed(script.data, BURNSIM.replace("s=Humming", "s=Other")) == []


def test_old_data_follows_a_new_order_of_signals_and_a_new_reward(script):
    extra = '[sensors.heat]\nnode = "nsu=urn:burnsim;s=Heat"\nrange = [0, 1]\n'
    script.start(BURNSIM + extra).steps(1, state=(1, 2, 0.4), outcome={"next_state": (3, 4, 0.4)})
    script.start(
        BURNSIM.replace("[sensors.humming]", extra + "[sensors.humming]").replace('reward = "', 'reward = "-heat" # ')
    )
    arrays = experience(script.data)
    assert (arrays.states.tolist(), arrays.rewards.tolist(), arrays.fatal.tolist()) == ([[2, 1, 0.4]], [-4], [True])


@pytest.mark.parametrize("on_surprise", ["lock_out", "relearn"])
def test_a_recalled_shield_knows_exactly_what_the_live_one_did(tmp_path, drive, on_surprise):
    text = BURNSIM.replace('on_surprise = "lock_out"', f'on_surprise = "{on_surprise}"')
    drive(tmp_path, 300, text)
    live = drive(tmp_path, 100, text, BurnSim(sensor_noise=0.3, seed=0))
    recalled = Shield(shield_spec(parse(text)))
    with Reader(tmp_path) as reader:
        assert recall(recalled, reader, parse(text)) == 400
    assert same(live.snapshot(), recalled.snapshot())


@pytest.mark.parametrize(
    ("then", "answer", "now"),
    [("lock_out", "discard", "relearn"), ("lock_out", None, "relearn"), ("relearn", None, "lock_out")],
)
def test_a_surprise_stays_settled_as_it_was_when_on_surprise_is_changed(tmp_path, drive, then, answer, now):
    old, new = (BURNSIM.replace('on_surprise = "lock_out"', f'on_surprise = "{each}"') for each in (then, now))
    drive(tmp_path, 300, old)
    live = drive(tmp_path, 100, old, BurnSim(sensor_noise=0.3, seed=0))
    assert bool(live.set_aside) == (then == "lock_out")
    if answer:
        live.discard()
        with Writer(tmp_path) as writer:
            writer.write(Event(EPOCH + 400, answer, {}))
    recalled = Shield(shield_spec(parse(new)))
    with Reader(tmp_path) as reader:
        recall(recalled, reader, parse(new))
    assert recalled.set_aside == live.set_aside
    assert same(live.snapshot(), recalled.snapshot())
