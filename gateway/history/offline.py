"""For the commands that write to a journal while no service does."""

import getpass
import os
import time
from pathlib import Path
from typing import Any

from gateway.errors import UserError
from gateway.journal.records import Event, Kind
from gateway.journal.writer import JournalInUse, Writer


def sole_writer(data: Path) -> Writer:
    try:
        return Writer(data)
    except JournalInUse:
        raise UserError(
            f"A gateway is running on {data}, and a journal has one writer. Stop the service, run this command, and "
            "start the service again."
        ) from None


def event_by_user(kind: Kind, **details: Any) -> Event:
    """Names the account that runs this command."""
    try:
        who = getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        who = f"uid {os.getuid()}"
    return Event(time.time(), kind, {"who": who, **details})


def printable(text: str) -> str:
    """A path or argument need not be valid Unicode, but JSON must."""
    return text.encode(errors="replace").decode()
