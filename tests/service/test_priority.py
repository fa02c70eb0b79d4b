import json
import os
import sys

import pytest

from gateway.cli import launch
from gateway.client import Client


@pytest.mark.skipif(sys.platform != "linux", reason="priorities are set on Linux alone")
@pytest.mark.parametrize(("period", "before"), [(0.02, ()), (0.02, ("nice",)), (None, ())])
def test_a_short_period_asks_for_real_time_priority_and_logs_the_answer(plant_server, tmp_path, period, before):
    file, data = plant_server(period=period, takeover=period and 1)[1], tmp_path / "data"
    with launch.gateway(file, data, program=(*before, *launch.GATEWAY)) as process:
        Client.from_data(data).status()
        has_it = bool(os.sched_getscheduler(process.pid) & os.SCHED_RR)
    logs = map(json.loads, (data / "gateway.log").read_text().splitlines())
    assert [each["took_priority"] for each in logs if each["event"] == "short_period"] == [has_it] * bool(period)
    assert not (has_it and (before or not period))
