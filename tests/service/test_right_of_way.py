import sys
import threading

from gateway.service.host import right_of_way
from gateway.service.host.right_of_way import RightOfWay


def test_work_halts_while_a_claim_stands(monkeypatch):
    monkeypatch.setattr(right_of_way, "LONGEST_SECONDS", 60)
    way, done = RightOfWay(), threading.Event()
    way.claim()
    threading.Thread(target=way.giving_way, args=(done.set,), daemon=True).start()
    assert not done.wait(0.05)
    way.release()
    assert done.wait(30)


def test_a_claim_that_is_never_released_lapses():
    way, tracer = RightOfWay(), sys.gettrace()
    way.claim()
    assert way.giving_way(lambda: sum(x for x in range(100_000))) == sum(range(100_000))
    assert sys.gettrace() is tracer
