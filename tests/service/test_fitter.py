import contextlib
import os
import random
import signal

import numpy as np
import psutil
import pytest

from benchmarks import rigs, zoo
from gateway.agents.running import drive, simple_proposer
from gateway.cli import launch
from gateway.client import Client
from gateway.service.judging import fitter as module
from gateway.service.judging.fitter import Fitter
from gateway.service.judging.fitting_process import encode
from gateway.shield.learning.identification import fit_dynamics
from gateway.shield.shield import Shield


def evidence_of(make, steps=60):
    rig, choose, seen = make(0, steps), random.Random(0), []
    shield = Shield(rig.spec)
    shield.start(rig.restart())
    for _ in range(steps):
        command = [choose.uniform(each.low, (each.low + each.high) / 2) for each in rig.spec.actuators]
        state, reward, *_ = rig.drive(command)
        shield.observe(state, reward, by_plant=True)
    shield.lesson(1).fit(seen.append)
    return seen[0]


@pytest.fixture
def fitter():
    with contextlib.closing(Fitter()) as fitter:
        yield fitter


@pytest.fixture
def fits_here(monkeypatch):
    made = []
    monkeypatch.setattr(module, "fit_dynamics", lambda evidence: made.append(1) or fit_dynamics(evidence))
    return made


def test_the_child_fits_the_very_model_that_a_replay_would(fitter, fits_here, monkeypatch):
    monkeypatch.setattr(module, "LEAST_SHARE", 0)  # other tests may keep every processor busy
    monkeypatch.setattr(module, "LOOK_SECONDS", 60)
    for evidence in (evidence_of(rigs.learned_reward), evidence_of(zoo.OwnController), evidence_of(rigs.burnsim, 30)):
        model = fitter.fit(evidence)
        assert encode(model) == encode(fit_dynamics(evidence))
        assert model.weights.flags.writeable and model.weights.flags.aligned  # or the kernels would compile anew
    assert fitter.fit(evidence_of(rigs.burnsim, 0)) is None
    assert not fits_here


def test_a_child_that_gets_no_processor_is_done_without_until_it_has_caught_up(fitter, fits_here, monkeypatch):
    first, second = evidence_of(rigs.burnsim, 30), evidence_of(rigs.process_noise, 30)
    fitter.child.suspend()
    assert [encode(fitter.fit(first)) for _ in range(2)] == [encode(fit_dynamics(first))] * 2
    assert len(fits_here) == 2
    monkeypatch.setattr(module, "LOOK_SECONDS", 60)
    fitter.child.resume()
    fitter._worker.submit(list).block(60)
    assert encode(fitter.fit(second)) == encode(fit_dynamics(second))  # and not the answer that came late
    assert len(fits_here) == 2


def test_fits_go_on_after_the_child_has_died(fitter):
    evidence = evidence_of(rigs.burnsim)
    fitter.child.kill()
    assert [encode(fitter.fit(evidence)) for _ in range(2)] == [encode(fit_dynamics(evidence))] * 2


def test_a_fit_that_fails_raises_its_own_error(fitter):
    with pytest.raises(ValueError, match="broadcast"):
        fitter.fit(evidence_of(rigs.burnsim)._replace(lows=np.zeros(7)))
    assert fitter.child.poll() is None


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_the_gateway(plant_server, tmp_path, ending):
    with launch.gateway(plant_server()[1], data := tmp_path / "data", "--mode=active") as process:
        with Client.from_data(data) as client:
            for _ in drive(client, simple_proposer("reckless", client.spec(), 0)):
                if client.status()["fits"] > 2:
                    break
        (child,) = psutil.Process(process.pid).children()
        (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)  # Ctrl-C reaches the whole group
        assert process.wait() == (0 if ending == signal.SIGINT else -ending)
    with contextlib.suppress(psutil.NoSuchProcess):
        while child.status() != psutil.STATUS_ZOMBIE:
            psutil.wait_procs([child], 0.05)
    assert "fitting_process_lost" not in (data / "gateway.log").read_text()
