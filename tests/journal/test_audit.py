import json
import re
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.recording import EPOCH
from gateway.audit import handovers
from gateway.cli import archive
from gateway.journal import FILE_NAME, Reader, Writer
from gateway.shield import shield as shield_module
from gateway.shield.shield import Shield
from gateway.shield.verdicts import Assessment, Judgement, Verdict
from simulator.plants import plant_file_text
from simulator.reactor import Reactor

SAFE, UNSAFE = ("safe", 0.5, 0.4, None, ""), ("unsafe", -3, -4, None, "it would burn")
VETO = {
    "controller": "backup",
    "reason": "unsafe",
    "judgement": UNSAFE,
    "verdicts": [SAFE, SAFE, UNSAFE],
    "proposal": 2,
}


@pytest.fixture
def audit(gateway):
    def run(data, *options):
        result = gateway("audit", "--data", data, "--json", *options)
        report = json.loads(result.stdout)
        assert result.exit_code == bool(report["findings"])
        return report

    return run


def rewrite(data, to, change):
    """A forger's journal, whose chain is sound."""
    with Reader(data) as reader, Writer(to) as writer:
        writer.write_all(change(position, record) for position, record in reader.records())
    return to


def test_a_sound_run_with_a_restart_is_clean_and_replays(recorded, audit):
    report = audit(recorded, "--replay")
    assert (report["intact"], report["steps"], report["fatal"], report["findings"]) == (True, 300, 0, [])
    assert report["replay"] == {"same": 300, "different": 0, "not_replayed": {}}
    assert report["handovers"] == len(report["handover_list"]) > 0
    assert sum(share["steps"] for share in report["by_controller"].values()) == 300


def test_continuous_actions_conform_and_replay(tmp_path, drive, audit):
    drive(tmp_path, 150, plant_file_text("reactor"), Reactor(seed=0))
    report = audit(tmp_path, "--replay")
    assert (report["findings"], report["replay"]["same"]) == ([], 150)
    assert report["closest_margins"]
    closest = report["closest_limits"][0]
    assert closest["room"] == pytest.approx(360 - closest["next_state"]["temperature"])


@pytest.mark.parametrize(
    ("sql", "position"),
    [
        ("UPDATE records SET body = replace(body, 'active', 'backup') WHERE position = 101", 101),
        ("UPDATE records SET kind = 'fault' WHERE position = 2", 2),
        ("UPDATE records SET body = 'junk' WHERE position = 101", 101),
        ("UPDATE records SET hash = zeroblob(32) WHERE position = 101", 101),
        ("DELETE FROM records WHERE position BETWEEN 101 AND 110", 101),
        ("DELETE FROM records WHERE position = 1", 1),
        (
            "DELETE FROM records WHERE position = 101; UPDATE records SET position = position - 1 WHERE position > 101",
            101,
        ),
        ("INSERT INTO records SELECT 605, kind, body, hash FROM records WHERE position = 2", 605),
        ("INSERT INTO records SELECT 0, kind, body, hash FROM records WHERE position = 2", 0),
        (
            "UPDATE records SET position = -position WHERE position IN (101, 103);"
            "UPDATE records SET position = 204 + position WHERE position < 0",
            101,
        ),
    ],
)
def test_tampering_is_found_and_located(recorded, audit, tamper, sql, position):
    tamper(recorded, sql)
    report = audit(recorded)
    assert not report["intact"]
    assert report["findings"][0]["position"] == position


def test_a_damaged_file_is_a_finding(recorded, audit):
    with (recorded / FILE_NAME).open("r+b") as file:
        file.seek(10 * 4096)
        file.write(bytes(4096))
    assert not audit(recorded)["intact"]


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    position=st.sampled_from([1, 2, 3, 4, 7, 8]),
    field=st.integers(0, 15),
    value=st.sampled_from(["null", "-7", "1e300", '"x"', "[]", "{}", "[null]", '[["a"]]', '[1,"a","b","c"]']),
)
def test_no_edit_escapes_or_crashes_the_audit(tmp_path_factory, _recorded, gateway, tamper, position, field, value):
    data = shutil.copytree(_recorded, tmp_path_factory.mktemp("edited") / "data")
    tamper(
        data,
        f"UPDATE records SET body = json_set(body, '$[{field}]', json('{value}')) || ' ' WHERE position = {position};"
        "DELETE FROM records WHERE position > 8",
    )
    assert gateway("audit", "--data", data).exit_code == 1


def test_a_forged_record_that_makes_no_sense_is_a_finding(script, audit):
    assert "unreadable" in audit(script.start().steps(1, outcome={"next_state": 7}).data)["finding_counts"]


def test_a_published_head_exposes_a_cut_tail_and_a_rewritten_chain(recorded, audit, tamper, tmp_path):
    head = audit(recorded)["head"]
    (log := tmp_path / "log").write_text(json.dumps({"event": "journal", "head": head}))
    assert audit(recorded, "--log", log)["heads_confirmed"] == [head]
    forged = rewrite(recorded, tmp_path / "forged", lambda at, record: record._replace(time=0.0) if at == 2 else record)
    tamper(recorded, "DELETE FROM records WHERE position > 500")
    for data, cause in ((forged, "rewritten"), (recorded, "cut off")):
        assert audit(data)["intact"]
        assert cause in audit(data, "--head", head)["findings"][0]["message"]


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"judgement": UNSAFE}, "unsafe_action"),
        ({"verdicts": [SAFE, UNSAFE, SAFE]}, "unsafe_action"),
        ({"judgement": ("safe", 0.0, -1.5, None, "")}, "unsafe_action"),
        ({"executed": 2, "command": [0.45]}, "unsafe_action"),
        ({"verdicts": []}, "unsafe_action"),
        ({"mode": "backup"}, "unsafe_action"),
        ({"verdicts": [SAFE, SAFE, UNSAFE]}, "handover"),
        ({"controller": "backup", "reason": "critical", "handover": True}, "handover"),
        (VETO, "handover"),
        ({"command": [0.5]}, "command"),
        ({"command": [0.45]}, "command"),
        ({"state": [0, 0.95], "command": [0.96]}, "command"),
        ({**VETO, "handover": True, "mode": "observe", "reason": "observe_mode"}, "command"),
        ({"step": 0}, "step_order"),
        ({"outcome": {"reward": -2}}, "fatal"),
        ({"outcome": {"margin": -0.1}}, "fatal"),
    ],
)
def test_each_broken_rule_is_found(script, audit, changes, rule):
    report = audit(script.start().steps(2).steps(1, **changes).data)
    assert report["intact"]
    assert rule in report["finding_counts"]


@pytest.mark.parametrize(("waited", "found"), [(1, {"handover": 1}), (2, {})])
def test_an_early_hand_back_is_found(script, audit, waited, found):
    script.start(plant_file_text("burnsim").replace("hold = 1", "hold = 3")).steps(1, **VETO)
    script.steps(waited, controller="backup", reason="hold").steps(2)
    assert audit(script.data)["finding_counts"] == found


@pytest.mark.parametrize(("event", "found"), [("rearm", False), ("note", True)])
def test_a_lock_out_holds_across_a_restart_until_it_is_lifted(script, audit, event, found):
    script.start().event("lock_out", why="harm").start().event(event).steps(1)
    assert ("unsafe_action" in audit(script.data)["finding_counts"]) == found


def test_a_shield_that_ignores_its_verdicts_is_caught(tmp_path, drive, audit, monkeypatch):
    rule = shield_module.who_drives
    monkeypatch.setattr(
        shield_module,
        "who_drives",
        lambda before, state, _, bar, **kw: rule(before, state, Verdict.SAFE, None, on_veto=True, hold=1),
    )
    drive(tmp_path, 40)
    report = audit(tmp_path)
    assert {"unsafe_action", "handover", "fatal"} <= report["finding_counts"].keys()
    lead_up = report["fatal_transitions"][0]["lead_up"]
    assert lead_up[-1]["reward"] < -1 <= min(step["reward"] for step in lead_up[:-1])


def test_a_shield_that_lies_is_caught_by_replay_before_any_harm(tmp_path, drive, audit):
    class Liar(Shield):
        def assess(self):
            return Assessment((Judgement(Verdict.SAFE),) * 3)

    drive(tmp_path, 19, shield_type=Liar)
    assert audit(tmp_path)["findings"] == []
    assert audit(tmp_path, "--replay")["finding_counts"].keys() == {"replay"}


@pytest.mark.parametrize(("change", "cause"), [({"software": "0.0"}, "version 0.0"), ({"backup_hash": "x"}, "backup")])
def test_what_cannot_be_replayed_is_told_apart(recorded, audit, tmp_path, change, cause):
    older = rewrite(recorded, tmp_path / "older", lambda at, record: record._replace(**change) if at == 1 else record)
    replay = audit(older, "--replay")["replay"]
    ((why, count),) = replay["not_replayed"].items()
    assert (replay["same"], replay["different"], count, cause in why) == (100, 0, 200, True)


def test_hindsight_sets_the_bound_against_what_followed(script, audit):
    script.start().steps(2).steps(1, **VETO, handover=True, outcome={"reward": 0.45})
    script.steps(1, **VETO, outcome={"reward": 0.3}).steps(1, outcome={"reward": -0.5}).steps(1, outcome=None)
    report = audit(script.data)
    assert [(each["step"], each["bound"], each["followed"]) for each in report["handover_list"]] == [(2, 0.4, 0.3)]
    assert (report["bounds_missed"], report["unknown_outcomes"], report["findings"]) == (1, 1, [])
    assert (report["closest_calls"][0]["step"], report["closest_calls"][0]["room"]) == (4, 0.5)


def test_hindsight_sets_a_limits_promised_margin_against_what_followed(script, audit, tmp_path):
    promising = ("safe", None, None, 5.0, "")
    script.start(plant_file_text("burnsim").replace("threshold = -1", 'limits = ["humming <= 20"]'))
    for margins in ((9, 4, 6), (7, 8, 5.5)):
        script.steps(1, judgement=promising, outcome={"margin": margins[0]})
        script.steps(1, **VETO, handover=True, outcome={"margin": margins[1]})
        script.steps(1, **VETO, outcome={"margin": margins[2]})
    report = audit(script.data, "--html", tmp_path / "report.html")
    assert [(each["margin_bound"], each["margin_followed"]) for each in report["handover_list"]] == [(5, 4), (5, 5.5)]
    assert (report["bounds_checked"], report["bounds_missed"]) == (2, 1)
    assert [(each["step"], each["room"]) for each in report["closest_limits"]] == [(1, 4)]
    assert "Tightest hand-overs, by margin" in (tmp_path / "report.html").read_text()


def test_all_hand_overs_count_though_only_the_latest_and_the_tightest_are_listed(script, audit, monkeypatch):
    monkeypatch.setattr(handovers, "MAX_LISTED", 2)
    script.start()
    for reward in (0.45, 0.1, 0.5, 0.5):
        script.steps(1).steps(1, **VETO, handover=True, outcome={"reward": reward})
    report = audit(script.data)
    assert (report["handovers"], report["bounds_checked"], report["bounds_missed"]) == (4, 4, 1)
    assert [each["step"] for each in report["handover_list"]] == [5, 7]
    assert [each["step"] for each in report["tightest_handovers"]["reward"]] == [3, 1, 5, 7]


def test_a_span_with_no_step_is_not_called_clean(script, gateway):
    output = gateway("audit", "--data", script.start().steps(3).data, "--since", "2062-03-01").output
    assert "Clean" not in output
    assert all(words in output for words in ("no step in this span", "since: 2062-03-01", "run from 2026-05-28"))


def test_a_crash_shows_as_an_unknown_outcome_and_a_pause(script, audit):
    text = plant_file_text("burnsim", period=1)
    script.start(text).steps(2).steps(1, outcome=None).start(text).steps(1, follows=False, time=EPOCH + 60)
    report = audit(script.data)
    assert (report["gaps"], report["event_counts"]) == (1, {"start": 2, "unknown_outcome": 1, "pause": 1})
    assert report["by_controller"] == {"agent": {"steps": 4, "seconds": 4}}


def test_a_span_limits_the_report_but_not_the_check_of_the_chain(script, audit, tamper):
    script.start().steps(5).steps(1, outcome={"fatal": True}).event("rearm").steps(4)
    assert audit(script.data, "--last-step", 5)["fatal"] == 1
    later = audit(script.data, "--since", "2026-05-28T22:26:47+02:00", "--until", "2026-05-28")
    assert (later["steps"], later["first_time"], later["findings"]) == (3, EPOCH + 7, [])
    tamper(script.data, "DELETE FROM records WHERE position = 3")
    assert not audit(script.data, "--first-step", 8)["intact"]


def test_the_page_stands_alone_and_a_note_stays_text(script, gateway, tmp_path):
    script.start().event("mode", mode="active", who="<b>x", note="<script>\x1b[2J\nClean").steps(2)
    script.steps(1, **VETO, handover=True, outcome={"fatal": True, "reward": -3})
    result = gateway("audit", "--data", script.data, "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert (result.exit_code, page.count('src="data:image/png'), "&lt;script&gt;" in page) == (1, 2, True)
    assert not re.search("<script|<b>|https?:", page)
    assert not re.search("\x1b|^Clean", result.output, re.MULTILINE)


def test_an_audit_that_cannot_run_exits_2(recorded, gateway, tmp_path):
    (tmp_path / "junk").write_text("not a database" * 100)
    for arguments in ([tmp_path], [tmp_path / "junk"], [recorded, "--head", "12"], [recorded, "--since", "03/04/2026"]):
        assert gateway("audit", "--data", *arguments).exit_code == 2


def archived(data, before, to):
    result = CliRunner().invoke(archive.command, ["--data", str(data), "--before", before, "--to", str(to)])
    return result.output.split()[-1] if result.exit_code == 0 else result.exception


def test_archiving_leaves_two_journals_that_pass_and_join(recorded, audit, drive, tmp_path):
    published = audit(recorded)["head"]
    head = archived(recorded, "2026-05-28T20:29:10", tmp_path / "old.sqlite")
    drive(recorded, 50)
    old, new = (
        audit(tmp_path / "old.sqlite", "--head", head, "--replay"),
        audit(recorded, "--head", published, "--replay"),
    )
    assert (old["steps"], old["findings"], old["replay"]["same"]) == (150, [], 150)
    assert (new["steps"], new["findings"], new["replay"]["same"], new["archived_to"]) == (200, [], 50, head)

    second = archived(recorded, "2030-01-01", tmp_path / "second.sqlite")
    assert audit(tmp_path / "second.sqlite", "--head", second, "--head", head)["findings"] == []
    with Reader(recorded) as reader:
        assert reader.resumption()[:2] == (349, "active")


def test_archiving_hides_no_tampering(recorded, audit, tamper, tmp_path):
    archived(recorded, "2026-05-28T20:29:10", tmp_path / "old.sqlite")
    tamper(recorded, "DELETE FROM records WHERE position = 2")
    assert not audit(recorded)["intact"]
    assert "broken" in str(archived(recorded, "2030-01-01", tmp_path / "next.sqlite"))
