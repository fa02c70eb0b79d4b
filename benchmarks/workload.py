"""The inputs that commands are timed on, at one size. Each is made when it is first asked for."""

import itertools
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

from benchmarks.dryer import NOISE, Dryer
from benchmarks.recording import EPOCH, prolong, record
from gateway.agents.simple import Choices, random_agent
from gateway.cli import launch
from gateway.client import Client
from gateway.journal import FILE_NAME, Reader
from gateway.journal.meaning import outline
from gateway.journal.transitions import transitions
from simulator.server import PlantServer

JUDGED_STEPS = 10_000
"""A longer journal repeats this many steps of a random agent behind the real shield."""


class Size(NamedTuple):
    journal: int
    """Steps in a journal, or ticks in a historian's export."""
    steps: int
    """That a command drives the plant for."""
    tags: int
    """On an OPC UA server."""
    signals: int
    """In a plant file that is checked."""
    tokens: int


SMALL = Size(journal=1000, steps=100, tags=8, signals=8, tokens=1)
LARGE = Size(journal=500_000, steps=10_000, tags=2000, signals=64, tokens=100)
"""Ten times the usual, except that a plant file holds 64 signals at most."""


class Service(NamedTuple):
    data: Path
    process: Popen[str]
    plant: Dryer
    operator: Client


class Workload(ExitStack):
    """Leaving it stops the servers that it started."""

    def __init__(self, folder: Path, size: Size) -> None:
        super().__init__()
        folder.mkdir()
        self.folder, self.size = folder, size

    @cached_property
    def judged(self) -> Path:
        """A journal whose every verdict the shield gave, so that it can be replayed."""
        plant, data = Dryer(), self.folder / "judged"
        agent = random_agent(Choices.of_shield(outline(plant.plant_file())), 0)
        record(data, plant.plant_file(), plant, itertools.islice(agent, min(self.size.journal, JUDGED_STEPS)))
        return data

    @cached_property
    def journal(self) -> Path:
        data = shutil.copytree(self.judged, self.folder / "journal")
        prolong(data, self.size.journal, blur=NOISE / 4)
        return data

    def copy_of_journal(self, name: str = "copy") -> Path:
        data = self.fresh(name)
        shutil.copy(self.journal / FILE_NAME, data)
        return data

    def fresh(self, name: str = "scratch") -> Path:
        """An empty folder, in place of the last one of that name."""
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(mode=0o700)
        return self.folder / name

    def history(self, *, row_per_tag: bool) -> Path:
        """The journal's states as a historian would export them, one second apart."""
        path, names = self.folder / "history.csv", outline(Dryer().plant_file()).names
        with Reader(self.journal) as reader, path.open("w") as file:
            file.write("VarName;TimeString;VarValue;Validity\n" if row_per_tag else f"time,{','.join(names)}\n")
            for each in transitions(reader):
                time, values = datetime.fromtimestamp(each.time, UTC), [f"{value:.6g}" for value in each.state]
                if row_per_tag:
                    stamp = f"{time:%d/%m/%Y %H:%M:%S}"
                    rows = (f'"{name}";"{stamp}";{value};1\n' for name, value in zip(names, values, strict=True))
                    file.write("".join(rows).replace(".", ","))
                else:
                    file.write(f"{time.isoformat()},{','.join(values)}\n")
        return path

    @property
    def halfway(self) -> str:
        """The time of the journal's middle step."""
        return datetime.fromtimestamp(EPOCH + self.size.journal / 2, UTC).isoformat()

    @cached_property
    def big_server(self) -> str:
        """The endpoint of a dryer with many gauges."""
        return self.enter_context(PlantServer(Dryer(signals=self.size.tags)).in_thread()).endpoint

    def plant_file(self, text: str, name: str = "plant") -> Path:
        (path := self.folder / f"{name}.toml").write_text(text, "utf-8")
        return path

    def served_plant(self, name: str) -> tuple[Dryer, Path]:
        """A dryer of its own on OPC UA, and its plant file."""
        plant = Dryer(seed=1)
        server = self.enter_context(PlantServer(plant).in_thread())
        return plant, self.plant_file(plant.plant_file(server.endpoint), name)

    @cached_property
    def service(self) -> Service:
        """A gateway in active mode on a copy of the journal, with named tokens."""
        (plant, file), data = self.served_plant("service"), self.copy_of_journal("service")
        process = self.enter_context(launch.gateway(file, data, "--mode=active"))
        operator = Client.from_data(data, operator=True)
        operator.active_state()
        for number in range(self.size.tokens):
            operator.request("POST", "/v1/tokens/issue", {"name": f"operator{number}"})
        return Service(data, process, plant, operator)
