import asyncio

import pytest

from gateway.service.host import polling
from gateway.service.host.polling import Polling


@pytest.fixture(autouse=True)
def two_processors(monkeypatch):
    monkeypatch.setattr(polling, "PROCESSORS", 2)


class Counted(Polling):
    polls = 0

    def __init__(self, seconds, contended=False):
        super().__init__(seconds, lambda: contended)

    def _poll(self, until):
        self.polls += 1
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
    assert tried == [0, 1, 3, 7, 15, 31]
