import threading
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from gateway.console import safe_area, vetoes
from gateway.service.status.authority import Mode, Yielded

TAKE_OFF = "/v1/console/take-off"


def feed(gateway, cursor=()):
    status, frame = gateway.http("GET", f"/v1/console/feed?{urlencode(cursor)}")
    assert status == 200
    return frame


def drawn_map(gateway, least_side=8):
    end = time.monotonic() + 60
    while time.monotonic() < end:
        area = gateway.http("GET", "/v1/console/map?x=1&y=0")[1]["map"]
        if area and area["side"] >= least_side:
            return area
        time.sleep(0.02)
    pytest.fail("no map came")


def test_the_page_is_open_to_all_but_the_plant_and_its_orders_are_not(serve):
    gateway = serve()
    with build_opener(ProxyHandler({})).open(gateway.agent.url) as page:
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        assert b"burnsim" not in page.read()
    for method, path in (("GET", "/v1/console/feed"), ("GET", "/v1/console/map?x=0&y=1"), ("POST", TAKE_OFF)):
        assert gateway.http(method, path, token=None)[0] == 401
        assert gateway.http(method, path, token="operator", Origin="http://elsewhere.example")[0] == 403
    assert gateway.http("POST", TAKE_OFF)[0] == 403
    assert gateway.agent.status()["mode"] == "active"
    assert gateway.http("GET", "/console/..%2Froutes.py")[0] == 404
    for query in ("x=0", "x=0&y=0", "x=0&y=2", "x=-1&y=0", "x=0&y=" + "9" * 5000):
        assert gateway.http("GET", f"/v1/console/map?{query}")[0] == 400


def test_the_feed_gives_each_step_once_and_starts_afresh_after_a_restart(serve):
    gateway = serve()
    gateway.run(5)
    first = feed(gateway)
    replies = gateway.run(3)
    second = feed(gateway, first["cursor"])
    rows = [dict(zip(first["columns"], row, strict=True)) for row in second["steps"]]
    assert [(row["step"] + 1, row["state"]) for row in rows] == [(r["step"], [*r["state"].values()]) for r in replies]
    assert (len(first["steps"]), "spec" in second, feed(gateway, second["cursor"])["steps"]) == (5, False, [])
    assert feed(serve(), second["cursor"])["spec"]["name"] == "burnsim"


def test_a_veto_comes_with_the_path_from_its_own_state_and_the_map_shows_what_was_learned(serve, monkeypatch):
    monkeypatch.setattr(vetoes, "PATH_SHARE", 1.0)
    monkeypatch.setattr(safe_area, "SHARE", 1.0)
    monkeypatch.setattr(safe_area, "MOST_CELLS", 16)
    gateway = serve()
    replies = gateway.run(300)
    frame = feed(gateway)
    assert frame["cursor"]["vetoes"] == sum(reply["controller"] != "agent" for reply in replies)
    explained = [veto for veto in frame["vetoes"] if veto["reason"] in ("unsafe", "critical")]
    assert explained
    for veto in explained:
        assert veto["why"] == replies[veto["step"]]["why"]
        change = frame["spec"]["actions"][veto["path_of"]].get("fuel", 0)
        assert veto["path"][0][1] == pytest.approx(min(veto["state"][1] + change, 0.95))
        assert min(4 * fuel**2 - ((humming - fuel / 5) / 5) ** 2 for humming, fuel in veto["path"]) < -1
    cells = drawn_map(gateway, 16)["cells"]
    assert cells[9] == "s"  # fuel 0.56, humming 0.25
    assert cells[-1] in "u?"  # both at their highest


def test_paths_beyond_their_share_of_the_loop_are_left_out(serve, monkeypatch):
    monkeypatch.setattr(vetoes, "PATH_SHARE", 1e-12)
    gateway = serve()
    gateway.run(60)
    paths = [veto["path"] for veto in feed(gateway)["vetoes"] if veto["path_of"]]
    assert len(paths) > 1
    assert paths[1:] == [None] * (len(paths) - 1)


def test_a_python_backup_is_asked_for_paths_only_while_a_console_is_open(serve, monkeypatch, tmp_path):
    monkeypatch.setattr(vetoes, "PATH_SHARE", 1.0)
    (tmp_path / "console_backup.py").write_text('def act(s):\n    return 2 if s["fuel"] <= 0.4 else 0\n')
    gateway = serve(edits={'rule = "increase if fuel <= 0.4 else decrease"': 'python = "console_backup:act"'})
    gateway.run(30)
    unwatched = feed(gateway)
    gateway.run(30)
    assert {veto["path"] for veto in unwatched["vetoes"]} == {None}
    assert any(veto["path"] for veto in feed(gateway, unwatched["cursor"])["vetoes"])
    assert "s" in drawn_map(gateway)["cells"]
    assert gateway.alarms() == {}


def test_maps_are_drawn_off_the_loop_once_for_all_and_never_unasked(serve, monkeypatch):
    monkeypatch.setattr(safe_area, "MOST_CELLS", 8)
    monkeypatch.setattr(safe_area, "IDLE_SECONDS", 0.01)
    gateway, threads = serve(), []
    shield = gateway.service.parts.guard.shield
    what_if = shield.what_if
    monkeypatch.setattr(shield, "what_if", lambda: threads.append(threading.current_thread().name) or what_if())
    feed(gateway)
    assert threads == []
    for _ in range(10):
        drawn_map(gateway)
        time.sleep(0.01)
    assert threads == ["safe-area"]


def test_taking_the_agent_off_never_takes_the_plant_from_its_own_controls(serve, monkeypatch):
    gateway = serve(mode="observe")
    assert gateway.http("POST", TAKE_OFF, token="operator")[1]["mode"] == "observe"

    parts = gateway.service.parts
    monkeypatch.setattr(parts.tenure, "obstacle", lambda now: "the permit is off")
    monkeypatch.setitem(vars(parts.file.plant), "auto_resume", True)
    parts.authority.yielded = Yielded("the permit is off", Mode.ACTIVE)
    assert feed(gateway)["admitted"]
    assert gateway.http("POST", TAKE_OFF, token="operator")[1]["mode"] == "observe"
    assert (feed(gateway)["admitted"], gateway.events("mode")[-1]["resume"]) == (False, "backup")
