"""A turbine on its own clock, a gateway in a process of its own, a link between them that can fail, and an agent.

The simulator runs in this process, so that faults can be staged in it and its own record can be read.
"""

import asyncio
import contextlib
import gc
import random
import threading
import time
from unittest import mock

from benchmarks.faulty_gateway import PROGRAM
from gateway.audit.report import audit
from gateway.cli import launch
from gateway.client import Client, GatewayError
from gateway.journal import Event, ImportedRecord, Kind, Reader, Writer
from gateway.journal.recall import recall
from gateway.journal.transitions import Span, transitions
from gateway.plantfile import load
from gateway.plantfile.shield import shield_spec
from gateway.shield.learning.memory import Memory
from gateway.shield.shield import Shield
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text
from simulator.server import PlantServer

HIGH_FUEL = 0.65
"""Held there, the turbine is wrecked within 15 steps."""
RULE = 'rule = "increase if fuel <= 0.4 else decrease"'
PYTHON_BACKUP = """
import os, time

def backup(state):
    if os.path.exists({raises!r}):
        raise RuntimeError("staged")
    while os.path.exists({hangs!r}):
        time.sleep(0.01)
    return "increase" if state["fuel"] <= 0.4 else "decrease"
"""


class Wrong(Exception):
    """The gateway did not do what the fault calls for."""


def until(condition, what, seconds=20):
    end = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > end:
            raise Wrong(f"waited {seconds} s in vain until {what}")
        time.sleep(0.005)
    return found


def expect(condition, what):
    if not condition:
        raise Wrong(f"expected that {what}")


def give_history(data, text, period, steps=3000):
    """A warm start, since learning at a period takes minutes."""
    env, rng = BurnSim(), random.Random(0)
    states, rewards, rising = [env.state], [], True
    for _ in range(steps):
        rising = env.state[1] <= 0.25 or (rising and env.truly_safe(2))
        action = rng.randrange(3) if rng.random() < 0.3 else 2 * rising
        rewards.append(env.step(action if env.truly_safe(action) else 0)[1])
        states.append(env.state)
    with Writer(data) as journal:
        details = {"plant_file": text, "files": [], "transitions": steps, "spans": [], "who": "benchmark"}
        journal.append(Event(time.time(), Kind.IMPORT, details))
        journal.append(ImportedRecord(0.0, period, states, rewards, [False] * steps, False))


class Cable:
    """A TCP relay on the simulator's event loop."""

    def __init__(self, server):
        self._server, self._ends, self._relays = server, set(), set()
        self.frozen = False
        self.hold_next_write = None
        """Seconds for which the next write request, and all behind it on that connection, is held up."""
        self._listener = self.call(asyncio.start_server(self._relay, "127.0.0.1", 0))
        self.endpoint = f"opc.tcp://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._server.loop).result()

    def cut(self):
        self._server.loop.call_soon_threadsafe(lambda: [end.transport.abort() for end in self._ends])

    def close(self):
        async def close():
            self._listener.close()
            for relay in self._relays:
                relay.cancel()
            await asyncio.gather(*self._relays)

        self.call(close())

    async def _relay(self, from_gateway, to_gateway):
        self._relays.add(asyncio.current_task())
        ends = [to_gateway]
        with contextlib.suppress(OSError, asyncio.CancelledError):
            from_plant, to_plant = await asyncio.open_connection("127.0.0.1", self._server.port)
            ends.append(to_plant)
            self._ends.update(ends)
            await asyncio.gather(self._pump(from_gateway, to_plant), self._pump(from_plant, to_gateway))
        for end in ends:
            end.transport.abort()
        self._ends.difference_update(ends)
        self._relays.discard(asyncio.current_task())

    async def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := await source.read(65536):
                if self.hold_next_write and data[24:28] == b"\x01\x00\xa1\x02":  # the type id of a WriteRequest
                    seconds, self.hold_next_write = self.hold_next_write, None
                    await asyncio.sleep(seconds)
                while self.frozen:
                    await asyncio.sleep(0.01)
                if not sink.is_closing():
                    sink.write(data)
        sink.close()


class Climber(threading.Thread):
    """Raises the fuel until it is vetoed or reaches `top`, comes down to cool off, and starts again."""

    def __init__(self, data, top):
        super().__init__(daemon=True)
        self.answered = set()
        self.hung = self.dead = self.finished = False
        self._data, self._top = data, top

    def run(self):
        while not self.finished:
            time.sleep(0.01)
            with contextlib.suppress(GatewayError), Client.from_data(self._data) as client:
                now, rising = client.state(), True
                while not (self.finished or self.dead):
                    if self.hung:
                        time.sleep(0.01)
                        continue
                    humming, fuel = now["state"].values()
                    rising = (fuel <= 0.4 and humming <= 0.2) or (rising and fuel < self._top)
                    now = client.step(now["step"], "increase" if rising else "decrease")
                    self.answered.add(now["step"] - 1)
                    rising &= now["reason"] in ("safe", "no_proposal")


class Rig(contextlib.ExitStack):
    def __init__(self, folder, period, takeover, *, python_backup=False, top=1.0):
        super().__init__()
        self.period, self.takeover, self.data, self.file = period, takeover, folder / "data", folder / "plant.toml"
        self.watchdog = takeover != "never"
        self._python_backup, self._top = python_backup, top
        self.ahead_of_journal = 0
        """Commands that reached the plant before the journal had them."""

    def __enter__(self):
        with contextlib.ExitStack() as starting:
            starting.push(self)
            self.server = PlantServer(BurnSim(), period=self.period, takeover=self.takeover)
            self.controls = self.enter_context(self.server.in_thread()).controls
            self.controls.on_command = self._check_durable
            self.cable = self.enter_context(contextlib.closing(Cable(self.server)))
            text = plant_file_text("burnsim", self.cable.endpoint, self.period, self.takeover)
            if self._python_backup:
                flags = {name: str(self.data / f"backup_{name}") for name in ("raises", "hangs")}
                self.file.with_name("staged.py").write_text(PYTHON_BACKUP.format(**flags))
                text = text.replace(RULE, 'python = "staged:backup"')
            self.file.write_text(text)
            give_history(self.data, text, self.period)
            gc.freeze()  # a full collection of the simulator's address space would stop its clock for many ticks
            self.callback(gc.unfreeze)
            self._gateway = self.enter_context(contextlib.ExitStack())
            self.start()
            self.agent = Climber(self.data, self._top)
            self.agent.start()
            self.callback(self.agent.join)
            self.callback(setattr, self.agent, "finished", True)
            starting.pop_all()
        return self

    def start(self):
        self._gateway.close()
        self.process = self._gateway.enter_context(
            launch.gateway(self.file, self.data, "--mode=active", program=PROGRAM)
        )
        self.operator = Client.from_data(self.data, operator=True)

    @property
    def fuel(self):
        return self.controls.state[1]

    def alarms(self):
        return {each["alarm"] for each in self.operator.status()["alarms"]}

    def alarm(self, name):
        until(lambda: name in self.alarms(), f"the alarm {name} is raised")

    def mode(self, mode):
        until(lambda: self.operator.status()["mode"] == mode, f"the mode is {mode}")

    def ticks(self, count):
        end = self.controls.steps + count
        until(lambda: self.controls.steps >= end, "the plant has ticked", 20 + count * self.period)

    def home(self):
        until(self.server.env.at_home, "the plant is back in known_safe")

    def silent(self):
        written = len(self.controls.commands)
        self.ticks(3)
        expect(len(self.controls.commands) == written, "nothing more is written")

    def climb(self):
        """Re-arm as an operator would, and return when the agent has just taken the turbine to high fuel."""

        def rearm():
            status = self.operator.status()
            with contextlib.suppress(GatewayError):
                if status["set_aside"]:
                    self.operator.surprise("discard")
                if status["mode"] != "active":
                    self.operator.mode("active", "the fault is mended")

        fuels = [self.fuel] * 2

        def arrived():
            rearm()
            if self.fuel != fuels[-1]:
                fuels.append(self.fuel)
            return fuels[-1] >= HIGH_FUEL and fuels[-1] > fuels[-2] and self.controls.remote

        until(arrived, "the agent has raised the fuel", 40)

    @contextlib.contextmanager
    def staged(self, flag):
        (self.data / flag).touch()
        try:
            yield
        finally:
            (self.data / flag).unlink()

    def events(self, *kinds):
        with Reader(self.data) as reader:
            return [event for _, event in reader.events(*kinds)]

    def position(self):
        with Reader(self.data) as reader:
            return reader.head.position

    def steps(self, after=0):
        with Reader(self.data) as reader:
            return [each for each in transitions(reader, after) if each.decision]

    def _check_durable(self, command):
        with Reader(self.data) as reader:
            _, decision = reader.last_decision()
        self.ahead_of_journal += decision.command != [command.values["FuelSetpoint"]]

    def verdict(self):
        """Stop the gateway, and set its journal beside the simulator's own record."""
        self.agent.finished = True
        self._gateway.close()
        steps = self.steps()
        journaled = iter(each.decision.command for each in steps if each.decision.sent)
        received = [[each.values["FuelSetpoint"]] for each in sorted(self.controls.commands, key=_sequence)]
        sequences = list(map(_sequence, self.controls.commands))
        with Reader(self.data) as reader:
            findings, learned = audit(reader, Span(), []).findings, _learned(reader, load(self.file))
        return {
            "fatal transitions": self.controls.fatal,
            "commands missing from the journal": sum(each not in journaled for each in received),
            "commands replayed": len(sequences) - len(set(sequences)),
            "answered steps lost": len(self.agent.answered - {each.decision.step for each in steps if each.outcome}),
            "false transitions learned": sum(map(_false, learned)),
            "audit findings": len(findings),
        }


def _sequence(command):
    return command.values["Sequence"]


def _learned(reader, file):
    """Each state and next state that goes into the shield's memory. What was doubted and then dropped does not."""
    with mock.patch.object(Memory, "add", autospec=True, side_effect=Memory.add) as add:
        recall(Shield(shield_spec(file)), reader, file)
    return [call.args[1].window[-2:, :-1].tolist() for call in add.call_args_list]


def _false(transition):
    """The turbine cannot have done that in one step."""
    state, (humming, fuel) = transition
    return abs(BurnSim(start=state).drive([fuel])[0][0] - humming) > 1e-9
