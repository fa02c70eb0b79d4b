import asyncio
import contextlib
import os
import random
import signal
from dataclasses import replace

import psutil
import pytest

from benchmarks import rigs, zoo
from gateway.agents.running import drive, simple_proposer
from gateway.cli import launch
from gateway.client import Client
from gateway.service.judging import fitter as module
from gateway.service.judging.fitter import open_fitter
from gateway.service.judging.fitting_process import encode
from gateway.shield.shield import Shield


def lesson_of(make, steps=60):
    rig, choose = make(0, steps), random.Random(0)
    shield = Shield(rig.spec)
    shield.start(rig.restart())
    for _ in range(steps):
        command = [choose.uniform(each.low, (each.low + each.high) / 2) for each in rig.spec.actuators]
        state, reward, *_ = rig.drive(command)
        shield.observe(state, reward, by_plant=True)
    return shield.lesson(1)


def fit(fitter, lesson):
    return fitter.fit(lesson, until_lull=lambda: 0.0)


def content(model):
    return model.version, model.era, model.fitted and encode(model.fitted.dynamics)


@pytest.fixture
async def fitter(monkeypatch):
    monkeypatch.setattr(module, "LOOK_SECONDS", 60)  # other tests may keep every processor busy
    async with open_fitter() as fitter:
        yield fitter


async def test_the_child_fits_the_very_model_that_a_replay_would(fitter, monkeypatch):
    monkeypatch.setattr(module, "PIECE_BYTES", 5000)
    for lesson in (lesson_of(rigs.burnsim, 1), lesson_of(zoo.OwnController), lesson_of(rigs.learned_reward)):
        model = await fit(fitter, lesson)
        assert content(model) == content(lesson.fit())
    weights = model.fitted.dynamics.weights
    assert weights.flags.writeable and weights.flags.aligned  # or the kernels would compile anew


async def test_a_child_that_gets_no_processor_is_done_without_until_it_has_caught_up(fitter, monkeypatch):
    first, second = lesson_of(rigs.burnsim, 30), lesson_of(rigs.process_noise, 30)
    fitter.child.suspend()
    with monkeypatch.context() as quick:
        quick.setattr(module, "LOOK_SECONDS", 0.05)
        quick.setattr(module, "REST_SECONDS", 0.1)
        assert await fit(fitter, first) is None
    assert await fit(fitter, second) is None
    fitter.child.resume()
    while not fitter.free:
        await asyncio.sleep(0.01)
    assert content(await fit(fitter, second)) == content(second.fit())  # and not the answer that came late


@pytest.mark.parametrize("noticed", [False, True])
async def test_a_child_that_has_died_is_done_without(fitter, noticed):
    fitter.child.kill()
    await asyncio.sleep(0.2 * noticed)
    assert [await fit(fitter, lesson_of(rigs.burnsim)) for _ in range(2)] == [None, None]
    assert not fitter.free


async def test_a_fit_that_fails_and_the_other_estimator_are_left_to_the_gateway(fitter):
    lesson = lesson_of(rigs.burnsim)
    assert await fit(fitter, lesson._replace(now="never")) is None
    assert await fit(fitter, lesson._replace(spec=replace(lesson.spec, estimator="local-quadratic"))) is None
    assert (await fit(fitter, lesson)).fitted


async def test_a_system_that_allows_no_child_is_no_error(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.executable", str(tmp_path / "missing"))
    async with open_fitter() as fitter:
        assert fitter is None


def fit_again(data):
    with Client.from_data(data) as client:
        before = client.status()["fits"]
        for _ in drive(client, simple_proposer("reckless", client.spec(), 0)):
            if (status := client.status())["fits"] > before + 2:
                return status


def test_a_gateway_learns_on_without_its_child(plant_server, tmp_path):
    with launch.gateway(plant_server()[1], data := tmp_path / "data", "--mode=active") as process:
        fit_again(data)
        psutil.Process(process.pid).children()[0].kill()
        assert fit_again(data)["alarms"] == []
    assert process.returncode == 0
    assert "fitting_process_lost" in (data / "gateway.log").read_text()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_the_gateway(plant_server, tmp_path, ending):
    with launch.gateway(plant_server()[1], data := tmp_path / "data", "--mode=active") as process:
        fit_again(data)
        (child,) = psutil.Process(process.pid).children()
        (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)  # Ctrl-C reaches the whole group
        assert process.wait() == (0 if ending == signal.SIGINT else -ending)
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([child], 0.05)
    assert "fitting_process_lost" not in (data / "gateway.log").read_text()
