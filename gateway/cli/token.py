"""`gateway token`."""

import time
from pathlib import Path

import click

from gateway.cli.connection import connection_options, note_option
from gateway.client import Client
from gateway.errors import UserError


def _ask(data: Path | None, url: str | None, change: str | None, name: str = "", note: str = "") -> dict[str, str]:
    """The folder has one writer: the service where it runs, and otherwise this command."""
    if data is not None and url is None:
        from gateway.journal import FILE_NAME, Event, JournalInUse, Kind, Writer
        from gateway.service.host.tokens import OPERATOR, Tokens

        if not (data / FILE_NAME).is_file():
            raise UserError(f"{data} is not a gateway's data folder. `gateway serve` makes one.")
        try:
            with Writer(data) as journal:
                tokens = Tokens(data)
                if change is None:
                    return tokens.issued()
                token = tokens.change(change, name)
                journal.write(
                    Event(time.time(), Kind.TOKEN, {"name": name, "change": change, "who": OPERATOR, "note": note})
                )
                return {"token": token or ""}
        except JournalInUse:
            pass
    client = Client.from_options(data, url, operator=True)
    if change is None:
        return dict(client.request("GET", "/v1/tokens")["tokens"])
    return client.request("POST", f"/v1/tokens/{change}", {"name": name, "note": note})


@click.group()
def command() -> None:
    """Give each operator a token of their own, so that the journal says who acted."""


@command.command()
@click.argument("name")
@connection_options
@note_option
def issue(name: str, data: Path | None, url: str | None, note: str) -> None:
    """Print a new operator token for NAME. Only its hash is kept, so it is shown this once."""
    click.echo(_ask(data, url, "issue", name, note)["token"])


@command.command("list")
@connection_options
def list_(data: Path | None, url: str | None) -> None:
    """List the named tokens, and when each was issued."""
    lines = [f"{issued}  {name}" for name, issued in _ask(data, url, None).items()]
    click.echo("\n".join(lines) or "No named tokens. `gateway token issue NAME` makes one.")


@command.command()
@click.argument("name")
@connection_options
@note_option
def revoke(name: str, data: Path | None, url: str | None, note: str) -> None:
    """End NAME's token, at once."""
    _ask(data, url, "revoke", name, note)
    click.echo(f"Revoked the token of {name}.")
