"""The console in real Chromium. Screenshots are left in pytest's temporary folder."""

import asyncio
import re
import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from gateway.cli.launch import GATEWAY
from gateway.console import routes
from plant_adapters.protocol import PlantUnreachable

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)>"
SHARE_OF = """(canvas, colour) => {
    const bytes = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    const pixels = new Uint32Array(bytes.buffer), [wanted] = new Uint32Array(Uint8Array.of(...colour, 255).buffer);
    return pixels.filter((pixel) => pixel === wanted).length / pixels.length;
}"""


def readings(page):
    return page.locator(".reading b")


def confirm(page, note):
    page.fill("#note", note)
    page.click("#confirm-yes")


def test_an_operator_watches_takes_the_agent_off_and_lets_it_in_under_their_own_name(serve, console, tmp_path):
    gateway = serve()
    last = gateway.run(300)[-1]
    token = gateway.http("POST", "/v1/tokens/issue", {"name": "night shift"}, "operator")[1]["token"]
    page, urls = console(gateway, None), []
    page.on("request", lambda request: urls.append(request.url))
    page.fill("#token", "wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in-error")).to_contain_text("wrong")
    page.fill("#token", f" {token} ")
    page.keyboard.press("Enter")
    expect(page.locator("#controller")).to_have_text(last["controller"].title())
    expect(readings(page).nth(2)).to_have_text(f"{last['state']['fuel']:.3f}")
    page.locator(".veto", has_text=re.compile("Critical|Unsafe")).first.click()
    expect(page.locator("#path-why")).to_contain_text("below the threshold -1")
    expect(page.locator("#map-note")).to_contain_text("rested")
    assert page.locator("#map").evaluate(SHARE_OF, [255, 255, 255]) > 0.1  # safe
    assert page.locator("#map").evaluate(SHARE_OF, [127, 135, 143]) > 0.05  # unsafe
    page.screenshot(path=tmp_path / "normal.png")

    page.click("#take-off")
    expect(page.locator("#mode")).to_have_text("Backup")
    assert gateway.propose("keep")["reason"] == "backup_mode"
    page.click("#let-in")
    confirm(page, "  ")
    expect(page.locator("#confirm-error")).to_contain_text("Write a note")
    assert gateway.agent.status()["mode"] == "backup"
    confirm(page, MARKUP)
    expect(page.locator("#mode")).to_have_text("Active")
    off, back = gateway.events("mode")[-2:]
    assert (off["who"], back["who"], back["note"]) == ("night shift", "night shift", MARKUP)

    gateway.http("POST", "/v1/tokens/revoke", {"name": "night shift"}, "operator")
    expect(page.locator("#sign-in-error")).to_contain_text("revoked")
    assert "humming" not in page.content()
    assert not any(token in url for url in urls) and page.context.cookies() == []


def test_an_idle_plant_is_live_but_a_frozen_gateway_a_stalled_loop_and_a_lost_plant_are_not(
    serve, console, monkeypatch, tmp_path
):
    gateway = serve()
    gateway.run(60)
    page = console(gateway)
    expect(page.locator("#link-detail")).to_contain_text("waiting for a proposal")
    page.wait_for_timeout(2000)
    expect(page.locator("#dead")).to_be_hidden()
    assert "token" not in page.url

    thaw = threading.Event()
    gateway._loop.call_soon_threadsafe(thaw.wait, 60)
    expect(page.locator("#dead")).to_contain_text("FEED STOPPED")
    expect(readings(page)).to_have_text(["—"] * 3)
    expect(page.locator("#controller")).to_have_text("Unknown")
    expect(page.locator("#take-off")).to_be_enabled()
    expect(page.locator("#let-in")).to_be_disabled()
    assert "FEED STOPPED" in page.title()
    page.screenshot(path=tmp_path / "stopped.png")
    thaw.set()
    expect(page.locator("#dead")).to_be_hidden()

    async def hang_then_fail(deadline, **options):
        while thaw.is_set():
            await asyncio.sleep(0.01)
        raise PlantUnreachable(MARKUP)

    with monkeypatch.context() as patch:
        patch.setattr(routes, "STALE_SECONDS", 0.5)
        patch.setattr(gateway.plant, "read", hang_then_fail)
        try:
            expect(page.locator("#dead")).to_contain_text("has not read the plant")
        finally:
            thaw.clear()
        expect(page.locator("#link")).to_have_text("Lost")
        expect(page.locator("#alarms")).to_contain_text(MARKUP)
        expect(readings(page)).to_have_text(["—"] * 3)
    expect(page.locator("#link")).to_have_text("Good")


@pytest.mark.parametrize("answer", ["accept", "discard"])
def test_a_surprise_is_answered_before_the_agent_comes_back(serve, console, tmp_path, answer):
    gateway = serve()
    gateway.run(300, "random")
    env, sense = gateway.plant.env, gateway.plant.env._sense
    env._sense = lambda *arguments: (sense(*arguments)[0] + 0.9, sense(*arguments)[1])
    assert any(gateway.propose("keep")["locked_out"] for _ in range(500))
    page = console(gateway)
    expect(page.locator("#alarms")).to_contain_text("Model surprised")
    expect(page.locator("#let-in")).to_be_disabled()
    page.screenshot(path=tmp_path / "alarm.png")
    page.click(f"#{answer}")
    confirm(page, "checked on site")
    page.click("#let-in")
    expect(page.locator("#confirm-text")).to_contain_text("lifts the lock-out")
    page.screenshot(path=tmp_path / "confirm.png")
    confirm(page, "calm again")
    expect(page.locator("#alarm-count")).to_have_text("None")
    assert gateway.events(answer)[0]["note"] == "checked on site"


class Wide:
    """A plant with thirteen more sensors, which follow its second one."""

    def __init__(self, env):
        self._env, self.state = env, self._widen(env.state)

    def drive(self, setpoints):
        state, *rest = self._env.drive(setpoints)
        return self._widen(state), *rest

    def _widen(self, state):
        return (*state[:2], *(state[1] - drop for drop in range(13)), state[2])


def test_sixteen_signals_with_continuous_actions_no_threshold_and_markup_for_names(serve, console, tmp_path):
    from simulator.plants import PLANTS

    walls = "".join(f'[sensors.wall_{n}]\nnode = "ns=2;s=W{n}"\nrange = [290, 360]\n' for n in range(13))
    edits = {"[actuators.coolant]": f"{walls}[actuators.coolant]", '"reactor"': f'"{MARKUP}"', '"mol/L"': '"<b>"'}
    gateway = serve("reactor", env=Wide(PLANTS["reactor"](seed=0)), edits=edits)
    gateway.run(100)
    page = console(gateway, "agent")
    expect(page.locator("#plant")).to_have_text(MARKUP)
    expect(readings(page)).to_have_count(17)
    expect(page.locator(".reading").first).to_contain_text("Margin to limits")
    expect(page.locator(".reading").nth(1)).to_contain_text("<b>")
    expect(page.locator(".veto").first).to_contain_text(re.compile(r"coolant [+-]"))
    expect(page.locator("#take-off")).to_be_disabled()
    expect(page.locator("#map-note")).to_contain_text("concentration")
    page.screenshot(path=tmp_path / "wide.png", full_page=True)
    page.select_option("#map-x", "concentration")
    expect(page.locator("#map-note")).to_contain_text("coolant")
    assert page.locator("img").count() == 0


def test_the_demo_prints_a_link_that_signs_in_and_stays_open_until_interrupted(console):
    with subprocess.Popen([*GATEWAY, "demo", "--watch"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line.split()[-1] for line in demo.stdout if "console is at" in line)
            page = console(SimpleNamespace(agent=SimpleNamespace(url=link.split("/#")[0])), None)
            page.goto(link)
            page.click("#take-off")
            expect(page.locator(".veto").first).to_contain_text("Backup mode ×")  # noqa: RUF001
            demo.send_signal(signal.SIGINT)
            assert "Hand-overs to the backup" in demo.stdout.read()
            assert demo.wait() == 0
        finally:
            demo.terminate()
    expect(page.locator("#dead")).to_contain_text("FEED STOPPED")
