"""Progress of long work: a bar on a terminal, and a line every few seconds in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

LOG_INTERVAL = 5.0

Report = Callable[[float | None, str], None]
"""Takes the share that is done, if that is known, and a few words."""


@contextlib.contextmanager
def progress() -> Iterator[Report]:
    console = Console(stderr=True)
    if console.is_terminal:
        words = TextColumn("{task.description}", markup=False)
        with Progress(BarColumn(20), TimeElapsedColumn(), words, console=console, transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda share, text: bar.update(task, total=share and 1, completed=share, description=text)
        return
    due = time.monotonic()

    def log(share: float | None, text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_INTERVAL
            click.echo(text if share is None else f"{share:4.0%} {text}", err=True)

    yield log
