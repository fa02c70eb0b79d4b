"""`gateway status`."""

import json
from pathlib import Path

import click

from gateway.cli.connection import connection_options
from gateway.client import Client, Reply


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


@click.command()
@connection_options
@click.option("--json", "as_json", is_flag=True, help="Print the whole status record as JSON.")
def command(data: Path | None, url: str | None, as_json: bool) -> None:
    """Show who is in control and why, the mode, the link and the alarms."""
    status = Client.from_options(data, url).status()
    click.echo(json.dumps(status, indent=2) if as_json else describe(status))
