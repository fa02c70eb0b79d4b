"""What a signal to stop does, at each stage of the service's life."""

import contextlib
import os
import signal
from collections.abc import Iterator


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGINT] + [signal.SIGHUP] * (not under_nohup)


@contextlib.contextmanager
def exiting_at_once() -> Iterator[None]:
    """For the start-up, until the service sets handlers of its own. Neither plant nor journal has been written yet.

    An exception would not do: imports and the compiler swallow some, and turn others into errors of their own.
    """
    before = {number: signal.signal(number, lambda *_: os._exit(0)) for number in stop_signals()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
