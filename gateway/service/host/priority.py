"""Tells Linux's scheduler what is urgent and what can wait. Where it refuses, everything works as before."""

import contextlib
import os
import sys


def take_precedence() -> bool:
    """The calling thread runs ahead of all ordinary ones, from now on. It takes root, or `ulimit -r 1`."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            # The lowest real-time priority, which threads and processes that start from this one do not inherit.
            os.sched_setscheduler(0, os.SCHED_RR | os.SCHED_RESET_ON_FORK, os.sched_param(1))
            return True
    return False


def give_way() -> None:
    """The calling thread runs only on a processor that would be idle. There is no way back."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
