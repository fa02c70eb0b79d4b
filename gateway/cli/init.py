"""`gateway init`."""

from pathlib import Path
from typing import Literal

import click

from gateway.cli.simulate import check_bundled, period_option, takeover_option
from gateway.errors import UserError


@click.command()
@click.argument("plant", required=False)
@click.option("--endpoint", metavar="URL", help="Without PLANT: browse this server. With PLANT: fill it in.")
@period_option
@takeover_option
@click.option("--under", metavar="NODE", help="Browse only below this node id.")
@click.option(
    "--security",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Browse with the [plant.security] table in this file, as `gateway certificate` prints it.",
)
@click.option("--allow-insecure", is_flag=True, help="Accept an endpoint on another machine with no security.")
def command(
    plant: str | None,
    endpoint: str | None,
    period: float | None,
    takeover: float | Literal["never"] | None,
    under: str | None,
    security: Path | None,
    allow_insecure: bool,
) -> None:
    """Print a commented plant file: for a bundled PLANT (burnsim, burnsim-noisy, reactor), or from a server's tags."""
    if endpoint and not plant:
        from gateway.commissioning.draft import draft

        # As bytes, because TOML is UTF-8 whatever the terminal is, and units hold the like of °.
        click.echo(draft(endpoint, under, security, allow_insecure, period, takeover).encode(), nl=False)
        return
    if under or security or allow_insecure:
        raise UserError("--under, --security and --allow-insecure are for browsing: give --endpoint and no PLANT.")
    check_bundled(plant or "burnsim", period, takeover)

    from gateway.plantfile.values import checked_endpoint
    from simulator.plants import DEFAULT_ENDPOINT, plant_file_text

    endpoint = checked_endpoint(endpoint or DEFAULT_ENDPOINT)
    click.echo(plant_file_text(plant or "burnsim", endpoint, period, takeover), nl=False)
