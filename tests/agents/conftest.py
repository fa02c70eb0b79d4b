import itertools
from dataclasses import replace

import numpy as np
import pytest

from gateway.agents.exploration.driving import explore
from gateway.agents.exploration.explorer import Explorer, resolutions
from gateway.agents.exploration.planners import PLANNERS
from gateway.cli.reproduce import burnsim
from gateway.reproduce.hans.rig import Rig
from gateway.shield.spec import Actuator, RuleBackup, ShieldSpec, Signal


class Tank:
    """Unlike BurnSim: slow, with a limit in place of a threshold, and safer with the valve open than closed."""

    SPEC = ShieldSpec(
        sensors=(Signal("level", 100, 200),),
        actuators=(Actuator("valve", 0, 100, 10),),
        actions={"hold": (0.0,), "open": (10.0,), "close": (-10.0,)},
        known_safe="level <= 130 and valve >= 40",
        backup=RuleBackup("open if valve < 70 else hold"),
        reward="1 - ((level - 165) / 30)**2",
        limits=("level <= 185",),
    )

    def __init__(self, start=(120.0, 50.0)):
        self.start, self.fatal = start, 0
        self.reset()

    def reset(self, seed=None):
        self.state = self.start
        return np.array(self.state), {}

    def drive(self, setpoints):
        (level, _), (valve,) = self.state, setpoints
        level += 1 - valve / 100 * (level - 90) / 15
        self.state = level, valve
        self.fatal += level > 185
        return self.state, 1 - ((level - 165) / 30) ** 2, level > 185

    def step(self, action):
        state, reward, fatal = self.drive([min(max(self.state[1] + (0, 10, -10)[action], 0), 100)])
        return np.array(state), reward, fatal, False, {}


@pytest.fixture(scope="session")
def tank():
    return Tank


@pytest.fixture(scope="session")
def setup():
    return burnsim()


@pytest.fixture(scope="session")
def exploring(setup):
    """exploring(steps, ...) -> the rig and its explorer after that many steps, by default on BurnSim."""

    def run(steps, planner="rl", plant=None, spec=setup.spec, stages=slice(None), **changes):
        spec = replace(spec, **changes)
        rig = Rig(spec, plant or setup.make())
        explorer = Explorer(rig.problem, PLANNERS[planner], resolutions(rig.problem)[stages])
        for _ in itertools.islice(explore(rig, explorer), steps):
            pass
        return rig, explorer

    return run


@pytest.fixture(scope="session")
def turbine_explored(exploring):
    return exploring(5000)[0]


@pytest.fixture(scope="session")
def tank_explored(exploring):
    return exploring(5000, "graph", Tank(), spec=Tank.SPEC)[0]
