"""Progress of long work: a bar on a terminal, and a line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import click

LOG_SECONDS, LOG_SHARE = 5.0, 0.1
"""A log gets a line after this long, or this much of the work."""

Report = Callable[[float | None, str], None]
"""Takes the share that is done, if that is known, and a few words."""


def progress() -> contextlib.AbstractContextManager[Report]:
    return _bar() if sys.stderr.isatty() else contextlib.nullcontext(_log())


@contextlib.contextmanager
def _bar() -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda share, text: bar.update(task, total=share and 1, completed=share, description=text)


def _log() -> Report:
    due, logged = time.monotonic(), 0

    def log(share: float | None, text: str) -> None:
        nonlocal due, logged
        parts = int(round((share or 0) / LOG_SHARE, 9))
        if time.monotonic() >= due or parts > logged:
            due, logged = time.monotonic() + LOG_SECONDS, parts
            click.echo(text if share is None else f"{share:4.0%} {text}", err=True)

    return log
