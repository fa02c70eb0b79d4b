"""`gateway status`."""

import json
import time
from pathlib import Path

import click

from gateway.cli.connection import connection_options
from gateway.client import Client, Reply, Unreachable
from gateway.errors import UserError

WAIT_SECONDS = 180.0
"""The first start after an installation compiles the shield, and one with no snapshot reads the whole journal."""


def describe(status: Reply) -> str:
    state = status["state"] or {}
    values = ", ".join(f"{name} {'?' if value is None else f'{value:.6g}'}" for name, value in state.items())
    rows = [
        ("Plant", f"{status['plant']}, {'connected' if status['connected'] else 'OUT OF REACH'}"),
        ("Mode", status["mode"] + " (going to known_safe, to let go there)" * status["going_home"]),
        ("In control", f"{status['controller']}: {status['why']}"),
    ]
    if state:
        rows.append((f"Step {status['step']}", values))
    rows += [("ALARM", f"{each['alarm']}: {each['why']}") for each in status["alarms"]]
    if status["set_aside"]:
        rows.append(("Next", "check the sensors, then `gateway surprise accept` or `gateway surprise discard`"))
    elif status["locked_out"] or status["needs_rearming"] or status["backup_fault"]:
        rows.append(("Next", "once the cause is mended, `gateway mode active` lets the agent drive again"))
    return "\n".join(f"{label:<11} {text}" for label, text in rows)


def once_ready(data: Path | None, url: str | None) -> Reply:
    end = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            status = Client.from_options(data, url).status()
            if status["ready"]:
                return status
            cause = describe(status)
        except (Unreachable, FileNotFoundError) as error:  # a new folder has no token yet
            cause = str(error)
        if time.monotonic() > end:
            raise UserError(f"The gateway was not ready within {WAIT_SECONDS:g} s. Its log may say why.\n{cause}")
        time.sleep(0.05)


@click.command()
@connection_options
@click.option("--json", "as_json", is_flag=True, help="Print the whole status record as JSON.")
@click.option("--wait", is_flag=True, help="Wait, for up to three minutes, until the gateway runs and sees its plant.")
def command(data: Path | None, url: str | None, as_json: bool, wait: bool) -> None:
    """Show who is in control and why, the mode, the link and the alarms."""
    status = once_ready(data, url) if wait else Client.from_options(data, url).status()
    click.echo(json.dumps(status, indent=2) if as_json else describe(status))
