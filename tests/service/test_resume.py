import shutil
import time

import numpy as np
import pytest
from structlog.testing import capture_logs

from gateway.errors import UserError
from gateway.journal import Event, Kind, Reader, Writer
from gateway.plantfile import parse
from gateway.service.control.resume import opening_mode
from gateway.service.status.authority import Mode
from simulator.plants import plant_file_text


def restart(serve, **options):
    with capture_logs() as logs:
        gateway = serve(**options)
    return gateway, next(each for each in logs if each["event"] == "recalled")


def test_a_snapshot_is_only_a_cache(serve):
    gateway = serve()
    gateway.run(150)
    gateway.stop()
    steps, snapshot, env = len(gateway.steps()), gateway.data / "experience.npz", gateway.plant.env
    gateway, recalled = restart(serve, env=env)
    assert (recalled["from_snapshot"], recalled["transitions"]) == (True, 0)
    expected = gateway.agent.state()
    assert expected["step"] == steps
    assert expected["verdicts"]["keep"]["min_reward"] is not None
    for spoil in (lambda: snapshot.write_bytes(snapshot.read_bytes()[:-999]), snapshot.unlink):
        gateway.stop()
        spoil()
        gateway, recalled = restart(serve, env=env)
        assert (recalled["from_snapshot"], recalled["transitions"]) == (False, steps)
        assert gateway.agent.state() == expected


def test_a_snapshot_is_ignored_after_an_exclusion_or_beside_another_journal(serve, tmp_path):
    gateway = serve()
    gateway.run(8)
    gateway.stop()
    with Writer(gateway.data) as journal:
        journal.append(Event(time.time(), Kind.EXCLUDE, {"first_step": 0, "last_step": 4}))
    gateway, recalled = restart(serve)
    assert (recalled["from_snapshot"], recalled["transitions"]) == (False, 3)
    gateway.stop()
    shutil.move(gateway.data / "journal.sqlite", tmp_path)
    assert restart(serve)[0].agent.status()["model_version"] == 0


def test_a_snapshot_outlasts_a_harmless_edit_of_the_plant_file_and_no_other(serve):
    serve().run(8)
    for edits, kept in (
        ({"# of the state": "# Of the state", "GT1.HUM.PV": "HUM"}, True),
        ({"threshold = -1": "threshold = -2", "fuel <= 0.4 else": "fuel <= 0.35 else"}, True),
        ({"range = [0, 8]": "range = [0, 9]"}, False),
    ):
        recalled = restart(serve, edits=edits)[1]
        assert (recalled["from_snapshot"], recalled["transitions"]) == (kept, 0 if kept else 8)


def test_a_snapshot_that_outlasts_new_rules_knows_what_the_journal_would_teach(serve):
    gateway = serve()
    gateway.run(150)
    env, edits = gateway.plant.env, {"threshold = -1": "threshold = 0", "humming <= 0.2": "humming <= 0.15"}
    gateway, recalled = restart(serve, env=env, edits=edits)
    from_snapshot = gateway.agent.state()["verdicts"]
    gateway.stop()
    (gateway.data / "experience.npz").unlink()
    assert recalled["from_snapshot"]
    assert serve(env=env, edits=edits).agent.state()["verdicts"] == from_snapshot


def test_a_snapshot_of_another_shield_is_ignored_whole(serve):
    gateway = serve()
    gateway.run(60)
    gateway.stop()
    env, path = gateway.plant.env, gateway.data / "experience.npz"
    with np.load(path) as stored:
        good = dict(stored)
    expected = serve(env=env).agent.state()
    for arrays in (
        good | {"made_by": f"{good['made_by']} with other code"},
        {name: array for name, array in good.items() if name != "history_depth"},
        good | {"windows": good["windows"][:, 1:]},
        good | {"counters": good["counters"][1:]},  # fails only after the samples have gone in
    ):
        serve(env=env).stop()
        np.savez(path, **arrays)
        gateway, recalled = restart(serve, env=env)
        assert (recalled["from_snapshot"], recalled["transitions"]) == (False, len(gateway.steps()))
        assert gateway.agent.state() == expected


def test_only_a_change_that_bears_on_safety_needs_rearming(serve):
    serve().run(8)
    assert serve(edits={"# of the state": "# Of the state"}).agent.status()["mode"] == "active"
    for _ in range(2):  # a second restart does not lift it either
        gateway = serve(edits={"threshold = -1": "threshold = -2"})
        status = gateway.agent.status()
        assert status["mode"] == "observe"
        assert "safety.threshold" in status["needs_rearming"]
    assert "+threshold = -2" in gateway.events("plant_file")[-1]["diff"]
    assert gateway.operator.mode("active")["model_version"] > 0


def test_a_plant_file_that_does_not_fit_the_plant_is_refused_and_leaves_no_trace(serve, plant_server, tmp_path):
    server, path = plant_server(edits={"s=Humming": "s=Huming"})
    with pytest.raises(UserError, match="Huming"):
        serve(path=path)
    with Reader(tmp_path / "data") as reader:
        assert reader.head.position == 0
    assert not server.controls.commands


ACTIVE, STOP = (Kind.MODE, {"mode": "active"}), (Kind.STOP, {})
LEAVING = (Kind.MODE, {"mode": "backup", "leaving": True})
YIELDED = (Kind.MODE, {"mode": "observe", "why": "moved by hand", "resume": None})


@pytest.mark.parametrize(
    ("takeover", "events", "asked", "mode", "resume"),
    [
        (0.3, [], None, "observe", None),
        (0.3, [], "active", "active", None),
        (0.3, [ACTIVE], "active", "observe", "active"),
        (0.3, [ACTIVE], "backup", "observe", "backup"),
        (0.3, [ACTIVE], "observe", "observe", None),
        (0.3, [ACTIVE, STOP], None, "observe", "active"),
        (0.3, [ACTIVE, STOP], "active", "active", None),
        ("never", [ACTIVE], None, "active", None),
        ("never", [ACTIVE, STOP], None, "observe", "active"),
        ("never", [ACTIVE, LEAVING], "active", "backup", None),
        ("never", [ACTIVE, YIELDED, STOP], "active", "observe", None),
    ],
)
def test_the_mode_after_a_restart(tmp_path, takeover, events, asked, mode, resume):
    with Writer(tmp_path) as journal:
        for kind, details in events:
            journal.append(Event(0.0, kind, details))
    file = parse(plant_file_text(period=0.1, takeover=takeover))
    with Reader(tmp_path) as reader:
        opening, yielded = opening_mode(reader, file, asked and Mode(asked), None)
    assert (opening, yielded and yielded.resume) == (mode, resume)
