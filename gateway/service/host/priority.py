"""Tells Linux's scheduler what is urgent and what can wait. It may refuse."""

import contextlib
import os
import sys

from gateway.polling import PROCESSORS


def take_precedence() -> bool:
    """The calling thread runs ahead of all ordinary ones, from now on. It takes root, or `ulimit -r 1`.

    Not on the only processor, where a busy loop would shut out the journal's thread. Nor against a user's `nice` or
    `chrt`.
    """
    if sys.platform == "linux" and PROCESSORS > 1:
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(0) != os.SCHED_OTHER or os.nice(0) > 0:
                return False
            # The lowest real-time priority, which threads and processes that start from this one do not inherit.
            os.sched_setscheduler(0, os.SCHED_RR | os.SCHED_RESET_ON_FORK, os.sched_param(1))
            return True
    return False


def give_way() -> None:
    """The calling thread runs only on a processor that would be idle. There is no way back."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
