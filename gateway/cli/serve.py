"""`gateway serve`."""

from pathlib import Path

import click

from gateway.service.host.signals import exiting_at_once

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--data", required=True, type=click.Path(file_okay=False, path_type=Path), help="For journal and tokens.")
@click.option("--listen", default="127.0.0.1:8480", show_default=True, metavar="HOST:PORT", help="Port 0: a free one.")
@click.option("--mode", type=click.Choice(["observe", "backup", "active"]), help="Default: observe, or the last run's.")
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate. Required off loopback.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option("--allow-insecure", is_flag=True, help="Serve plain HTTP off loopback, as behind a proxy that adds TLS.")
def command(
    file: Path,
    data: Path,
    listen: str,
    mode: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    allow_insecure: bool,
) -> None:
    """Run the gateway for the plant in FILE.

    On SIGTERM or Ctrl-C the backup takes the plant to known_safe first. The exit status is 1 if it could not.
    """
    with exiting_at_once():
        from gateway.api.listener import listener
        from gateway.plantfile import load

        where, plant_file = listener(listen, tls_cert, tls_key, allow_insecure), load(file)

        from gateway.server import serve
        from gateway.service.status.authority import Mode

        if not serve(plant_file, data, where, Mode(mode) if mode else None):
            raise SystemExit(1)
