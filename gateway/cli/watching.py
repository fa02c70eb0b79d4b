"""Live progress of an agent's run."""

import contextlib
import itertools
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from gateway.agents.running import Proposer, Tally
from gateway.client import Client, Reply, Stale, Unavailable

REFRESH_SECONDS = 0.1
SLOW_STEP_SECONDS = 0.1
LINES = 10
"""Of progress, where there is no terminal to draw a bar on."""


def watch(replies: Iterator[Reply], steps: int, tally: Tally) -> None:
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal) as progress:
        task, drawn = progress.add_task("", total=steps), 0.0
        for reply in itertools.islice(replies, steps):
            tally.add(reply)
            if not console.is_terminal and tally.steps % max(steps // LINES, 1) == 0:
                console.print(f"step {tally.steps}/{steps}  {_line(reply, tally)}")
            elif console.is_terminal and (time.monotonic() > drawn + REFRESH_SECONDS or tally.steps == steps):
                progress.update(task, completed=tally.steps, description=_line(reply, tally), refresh=True)
                drawn = time.monotonic()


def watch_slowly(client: Client, proposer: Proposer, tally: Tally) -> None:
    """Until Ctrl-C. It goes on proposing while the agent is off, since nothing else moves a lockstep plant."""
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            with contextlib.suppress(Stale, Unavailable):
                now = client.state()
                tally.add(client.step(now["step"], proposer(list(now["state"].values()))))
            time.sleep(SLOW_STEP_SECONDS)


def _line(reply: Reply, tally: Tally) -> str:
    state = "  ".join(f"{name} {value:.3g}" for name, value in itertools.islice(reply["state"].items(), 3))
    return f"vetoes {tally.vetoes.total()}  hand-overs {tally.handovers}  fatal {tally.fatal}  {state}"
