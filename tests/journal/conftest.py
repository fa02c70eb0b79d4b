"""Journals for the tests: written record by record, or recorded from the real shield."""

import itertools
import shutil
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from benchmarks.recording import EPOCH, record
from gateway.agents.simple import Choices, reckless_agent
from gateway.cli.main import main
from gateway.journal import FILE_NAME, DecisionRecord, Event, OutcomeRecord, StartRecord, Writer
from gateway.journal.meaning import outline
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text

BURNSIM = plant_file_text("burnsim")
SAFE = ("safe", 0.5, 0.4, None, "")


class Script:
    """Writes steps in which the agent keeps the fuel at 0.4, and the humming counts the steps."""

    def __init__(self, data):
        self.data, self.writer, self.next = data, Writer(data), 0

    def start(self, text=BURNSIM):
        self.writer.write(StartRecord(EPOCH + self.next, text, "0", "hash"))
        return self

    def event(self, kind, **details):
        self.writer.write(Event(EPOCH + self.next, kind, details))
        return self

    def steps(self, count=1, outcome=(), **changes):
        for step in range(self.next, self.next + count):
            decision = DecisionRecord(
                *(EPOCH + step, step, "active", (step, 0.4), 1, [SAFE] * 3, SAFE, 1, (0.4,)),
                *("agent", "safe", "", False, 0, True, True),
            )
            self.writer.append(decision._replace(**changes))
            if outcome is not None:
                usual = OutcomeRecord(EPOCH + step + 0.5, step, (step + 1, 0.4), 0.5, False, 1, True)
                self.writer.append(usual._replace(**dict(outcome)))
        self.next += count
        self.writer.commit(sync=False)
        return self


@pytest.fixture
def script(tmp_path):
    written = Script(tmp_path / "scripted")
    yield written
    written.writer.close()


@pytest.fixture(scope="session")
def drive():
    def run(data, steps, text=BURNSIM, env=None, **options):
        agent = reckless_agent(Choices.of_shield(outline(text)), 0)
        return record(data, text, env or BurnSim(), itertools.islice(agent, steps), **options)

    return run


@pytest.fixture(scope="session")
def _recorded(tmp_path_factory, drive):
    data = tmp_path_factory.mktemp("recorded")
    drive(data, 200)
    drive(data, 100)
    return data


@pytest.fixture
def recorded(_recorded, tmp_path):
    """A reckless agent behind the real shield: 200 steps, a restart, and 100 more."""
    return shutil.copytree(_recorded, tmp_path / "recorded")


@pytest.fixture
def gateway():
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def tamper():
    def run(data, sql):
        with closing(sqlite3.connect(data / FILE_NAME)) as connection:
            connection.executescript(f"DROP TRIGGER IF EXISTS no_update; DROP TRIGGER IF EXISTS no_delete; {sql}")

    return run
