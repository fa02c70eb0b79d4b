import asyncio
import contextlib
import time
from types import SimpleNamespace

import pytest

from gateway import channel, polling
from gateway.client import Stale
from gateway.service.host.awake import Awake


@pytest.fixture(autouse=True)
def two_processors(monkeypatch):
    monkeypatch.setattr(polling, "PROCESSORS", 2)


class Counted(Awake):
    polls = 0

    def __init__(self, seconds, contended=False):
        super().__init__(seconds, lambda: contended)

    def _poll(self, until):
        self.polls += until > 0
        super()._poll(until)


async def polled(waiting, seconds):
    before = waiting.polls
    with waiting:
        await asyncio.sleep(seconds)
    return waiting.polls > before


async def test_polling_ends_with_the_wait(monkeypatch):
    waiting = Counted(100)
    assert [await polled(waiting, 0.002) for _ in range(5)] == [True] * 5
    polls = waiting.polls
    await asyncio.sleep(0.01)
    assert waiting.polls == polls
    assert not await polled(Counted(0), 0.002)
    assert not await polled(Counted(100, contended=True), 0.002)
    monkeypatch.setattr(polling, "PROCESSORS", 1)
    assert not await polled(Counted(100), 0.002)


async def test_polling_that_does_not_pay_grows_rare():
    waiting = Counted(0.001)
    tried = [number for number in range(40) if await polled(waiting, 0.003)]
    assert tried == [0, 9, 34]


def test_polling_that_fails_now_and_then_grows_rare_too(monkeypatch):
    """As on a shared processor, where the other side mostly gets its turn in time."""
    now, tries = [0.0], 0
    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=lambda: now[0]))
    waiting = polling.Polling(1)
    for _ in range(5000):
        with waiting as until:
            tries += until > 0
            now[0] += 2 if tries % 6 == 0 else 0.5
    assert 6 < tries < 100


@pytest.mark.parametrize(("period", "polls"), [('"lockstep"', True), ("0.05", False)])
def test_the_client_polls_only_for_a_plant_in_lockstep(serve, monkeypatch, period, polls):
    turns_given = []
    monkeypatch.setattr(channel, "POLL_SECONDS", 10)
    monkeypatch.setattr(channel, "os", SimpleNamespace(sched_yield=lambda: turns_given.append(time.sleep(0.001))))
    running = serve(edits={'period = "lockstep"': f"period = {period}" + '\ntakeover = "never"' * (not polls)})
    for _ in range(20):
        with contextlib.suppress(Stale):
            running.propose("keep")
    assert bool(turns_given) == polls
