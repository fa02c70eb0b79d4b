"""Live progress of an agent's run, for `gateway run` and `gateway demo`."""

import itertools
from collections.abc import Iterator

from gateway.agents.running import Tally
from gateway.cli.progress import progress
from gateway.client import Reply


def watch(replies: Iterator[Reply], steps: int, tally: Tally) -> None:
    with progress() as report:
        for reply in itertools.islice(replies, steps):
            tally.add(reply)
            counts = f"vetoes {tally.vetoes.total()}  hand-overs {tally.handovers}  fatal {tally.fatal}"
            state = "  ".join(f"{name} {value:.3g}" for name, value in itertools.islice(reply["state"].items(), 3))
            report(tally.steps / steps, f"step {tally.steps}/{steps}  {counts}  {state}")
