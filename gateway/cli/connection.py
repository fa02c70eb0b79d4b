"""The options with which a command finds the running gateway."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

note_option = click.option("--note", default="", help="Why. It goes into the journal.")


def connection_options(command: F) -> F:
    data = click.option("--data", type=click.Path(file_okay=False, path_type=Path), help="The gateway's data folder.")
    url = click.option("--url", help="The gateway's address. The token is then taken from GATEWAY_TOKEN.")
    return data(url(command))
