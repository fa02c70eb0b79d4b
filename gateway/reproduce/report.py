"""What a paper's reproduction has to say: tables, and lines of text between them."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from gateway.agents.checkpoint import Checkpoint


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


Report = list[Table | str]
Progress = Callable[[float, str], None]
"""Takes the share that is done, and a few words."""


def checkpoint(out: Path, paper: str, *settings: int) -> Checkpoint:
    return Checkpoint(out / f"{paper}.partial", repr((version("safety-gateway"), settings)).encode())
