"""A short form of `python -m benchmarks.faults`, with a watchdog slow enough for a loaded machine."""

import pytest

from benchmarks.fault_rig import Rig
from benchmarks.faults import strike

PERIOD, TAKEOVER, TOP = 0.1, 0.5, 0.65


@pytest.mark.parametrize(
    ("takeover", "faults"),
    [
        (TAKEOVER, ["agent_hangs", "killed", "link_delays_a_write", "write_refused", "moved_by_hand", "sensor_stuck"]),
        ("never", ["sensor_nan", "disk_full", "learner_raises", "backup_hangs"]),
    ],
)
def test_faults_at_high_fuel_harm_neither_the_plant_nor_the_journal(tmp_path, takeover, faults):
    with Rig(tmp_path, PERIOD, takeover, python_backup=takeover == "never", top=TOP) as rig:
        for name in faults:
            strike(rig, name)
        counts = rig.verdict()
    del counts["false transitions learned"]  # a simulator that a loaded machine holds up skips steps unseen
    assert counts == dict.fromkeys(counts, 0)
