import json
from datetime import UTC, datetime
from functools import partial

import pytest

from benchmarks import history
from gateway.journal import Reader, Writer
from gateway.journal.experience import read_experience
from gateway.journal.meaning import outline
from gateway.journal.recall import recall
from gateway.journal.transitions import transitions
from gateway.plantfile import parse
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Surprise
from simulator.plants import plant_file_text

PERIODIC = plant_file_text("burnsim", period=10)
NOON = datetime(2026, 3, 13, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def bring(gateway, tmp_path):
    """Imports the samples with these numbers, 10 s apart."""

    def run(numbers, *options, text=PERIODIC, data=tmp_path / "data", start=NOON, humming=lambda n: n / 10_000):
        (tmp_path / "plant.toml").write_text(text)
        rows = [f"{start + 10 * n},0.400000006,{humming(n)},0.25\n" for n in numbers]
        (tmp_path / "export.csv").write_text("time,fuel,humming,reward\n" + "".join(rows))
        return gateway("import", tmp_path / "plant.toml", tmp_path / "export.csv", "--data", data, *options)

    return run


def learned(data):
    with Reader(data) as reader:
        return read_experience(reader)


def test_imported_rows_are_marked_scored_and_unbroken_but_for_gaps(bring, gateway, tmp_path):
    result = bring([*range(2500), *range(3000, 3011)], humming=lambda n: 20 if n == 3010 else 0.08)
    assert "Imported 2,509 transitions, 1 of them fatal" in result.output
    assert "1 x gap" in result.output
    arrays = learned(tmp_path / "data")
    assert (~arrays.follows).nonzero()[0].tolist() == [0, 2499]
    assert arrays.states[0].tolist() == [0.08, 0.4]
    assert arrays.rewards[0] == pytest.approx(0.64)
    gateway("export", "--data", tmp_path / "data", "--out", tmp_path / "out.jsonl")
    row = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[1])
    assert [row[key] for key in ("reason", "executed", "step", "time")] == [
        "imported",
        "keep",
        None,
        "2026-03-13T12:00:10Z",
    ]
    audit = gateway("audit", "--data", tmp_path / "data", "--json")
    assert (audit.exit_code, json.loads(audit.stdout)["imported"]) == (0, 2509)


def test_no_moment_is_imported_twice(bring, tmp_path):
    bring(range(10, 21))
    before = (tmp_path / "data/journal.sqlite").read_bytes()
    assert "Imported 0 " in bring(range(10, 21)).output
    assert (tmp_path / "data/journal.sqlite").read_bytes() == before
    assert "Imported 20 " in bring(range(31)).output
    assert sorted(learned(tmp_path / "data").states[:, 0]) == [n / 10_000 for n in range(30)]


def test_what_the_gateway_journaled_itself_is_not_imported(bring, script):
    script.start(PERIODIC).steps(41).writer.close()
    assert "Imported 5 " in bring(range(11), data=script.data, start=1_780_000_000).output


def test_an_import_after_live_steps_leaves_the_standing_alone(bring, script):
    script.start(PERIODIC).steps(3).writer.close()
    assert "would not be used" in bring(range(5), data=script.data, text=PERIODIC.replace("s=Humming", "s=X")).output
    with Reader(script.data) as reader:
        assert (reader.resumption().last_step, reader.resumption().start.plant_file) == (2, PERIODIC)


def test_a_measured_reward_comes_from_its_column(bring, tmp_path):
    bring(range(3), text=PERIODIC.replace('reward = "', 'reward_node = "nsu=urn:burnsim;s=Reward" # '))
    assert learned(tmp_path / "data").rewards.tolist() == [0.25, 0.25]


def test_lockstep_needs_a_period_and_a_failed_import_makes_nothing(bring, tmp_path):
    assert "--period" in bring(range(5), text=plant_file_text("burnsim")).output
    assert bring(range(5), "--period", 5).exit_code == bring([1]).exit_code == 2
    assert not (tmp_path / "data").exists()
    assert "Imported 4 " in bring(range(5), "--period", 10, text=plant_file_text("burnsim")).output


@pytest.mark.parametrize(("event", "waits"), [("note", True), ("discard", False)])
@pytest.mark.parametrize("blind_steps", [0, 1500])
def test_history_waits_while_data_is_set_aside(bring, script, blind_steps, event, waits):
    script.start(PERIODIC).steps(3, outcome={"set_aside": 2}).event(event)
    script.steps(blind_steps, outcome=None).writer.close()
    assert ("gateway surprise" in bring(range(5), data=script.data).output) == waits


def test_history_neither_settles_a_surprise_that_was_still_open_nor_shares_its_fate(bring, script):
    script.start(PERIODIC).steps(3).steps(1, outcome={"surprise": Surprise.CONTRADICTED}).writer.close()
    assert "Imported 300 " in bring(range(301), data=script.data).output
    shield = Shield(outline(PERIODIC))
    with Reader(script.data) as reader:
        recall(shield, reader, parse(PERIODIC))
    assert shield.set_aside == 0
    assert len(shield.lesson(1).samples) > 3
    shield.start((0.0, 0.0))
    assert shield.decide(1).reason == "surprised"


def test_a_running_service_has_to_be_stopped_first(bring, gateway, tmp_path):
    bring(range(5))
    exclusion = ("exclude", "--data", tmp_path / "data", "--since", "2026-01-01", "--note", "why")
    with Writer(tmp_path / "data"):
        for result in (bring(range(9)), gateway(*exclusion)):
            assert (result.exit_code, "Stop the service" in result.output) == (2, True)
        assert "4 transitions would be" in gateway(*exclusion, "--dry-run").output


def test_an_exclusion_is_journaled_and_is_not_undone_by_importing_again(bring, gateway, tmp_path):
    bring(range(11))
    span = ("--since", "2026-03-13 12:00:25", "--until", "2026-03-13 12:00:35")
    assert "Excluded 2 " in gateway("exclude", "--data", tmp_path / "data", *span, "--note", "recalibrated").output
    assert "recalibrated" in gateway("audit", "--data", tmp_path / "data").output
    bring(range(11))
    assert len(learned(tmp_path / "data").states) == 8
    with Reader(tmp_path / "data") as reader:
        assert len(list(transitions(reader))) == 10
    assert "Imported 2 " in bring(range(11), "--replace-excluded").output
    assert len(learned(tmp_path / "data").states) == 10


@pytest.mark.parametrize("span", [(), ("--first-step", 9, "--last-step", 1), ("--since", "2040-01-01")])
def test_a_span_that_is_missing_or_empty_excludes_nothing(recorded, gateway, span):
    assert gateway("exclude", "--data", recorded, *span, "--note", "why").exit_code == 2


def test_the_next_start_learns_without_the_excluded_steps_and_replays(recorded, gateway, drive):
    gateway("exclude", "--data", recorded, "--first-step", 0, "--note", "all of it")
    assert drive(recorded, 1).model_version == 0
    assert json.loads(gateway("audit", "--data", recorded, "--replay", "--json").stdout)["replay"]["same"] == 301


def test_a_warm_start_spares_live_steps(tmp_path):
    (tmp_path / "warm").mkdir()
    history.warm_start(tmp_path / "warm", history.BURNSIM, history.operated(0, 2000, 0.8))
    assert history.steps_to_full_load(tmp_path / "warm", 0, 100) < history.steps_to_full_load(tmp_path / "cold", 0, 100)


def test_a_history_in_which_power_seems_to_cool_leads_to_no_fatal_transition():
    misleading = partial(history.controlled, rows=2000, controller=lambda plant, _: 0.4 - 1.5 * plant.draught)
    fatal, _ = history.live(history.HEATER, misleading, partial(history.Heater, windy=0.1), seeds=1, steps=300)
    assert fatal == "0 of 2"
