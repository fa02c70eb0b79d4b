import time
from types import SimpleNamespace

import pytest

from gateway.service.plant import clocks


@pytest.mark.parametrize(
    ("period", "since_tick", "wait"),
    [(0.01, 0.001, 0.0035), (0.01, 0.005, 0), (0.01, 0.009, 0.0055), (0.01, -0.002, 0.0065), (0.1, 0.099, 0)],
)
def test_work_that_can_wait_is_put_midway_between_quick_ticks(monkeypatch, period, since_tick, wait):
    clock = clocks.Periodic(None, period, None, None)
    clock.restart(SimpleNamespace(asked=100.0))
    monkeypatch.setattr(clocks, "time", SimpleNamespace(monotonic=lambda: 100.0 + since_tick))
    assert clock.until_lull() == pytest.approx(wait)


async def test_a_scan_that_is_overdue_is_not_taken_for_a_plant_at_rest(monkeypatch):
    monkeypatch.setattr(clocks, "TOLERANCE", 1000)  # whatever the machine's load, no step is of irregular length

    async def read():
        return SimpleNamespace(asked=time.monotonic(), seen=time.monotonic(), sensors=(0.1,), fault=None, permit=True)

    clock = clocks.Periodic(SimpleNamespace(read=read), 0.01, None, lambda late: None)
    for _ in range(2):
        clock.restart(readout := await read())
        found = []
        for _ in range(3):
            readout, irregular, _ = await clock.step(readout, None)
            found.append(irregular)
        assert found == ["no scan of the plant was seen", "", ""]
