"""`gateway check`."""

from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--offline", is_flag=True, help="Check the file alone, without connecting.")
def command(file: Path, offline: bool) -> None:
    """Validate the plant FILE and every tag in it, and list all problems. Writes nothing to the plant."""
    from gateway.commissioning.checkup import check
    from gateway.plantfile import PlantFileError

    found = check(file, offline=offline)
    labels = {name: f"{name[1:]}_node" if name.startswith("@") else name for name in found.readings}  # as in the file
    width = max(map(len, labels.values()), default=0)
    for name, reading in found.readings.items():
        kind = found.variables[name].kind
        click.echo(f"{labels[name]:{width}}  {kind.name if kind else '?':7}  {reading.fault or f'{reading.value:.7g}'}")
    if found.round_trip:
        click.echo(f"Round trip: {found.round_trip * 1000:.2f} ms")
    for note in found.notes:
        click.echo(f"Note: {note}")
    if found.problems:
        raise PlantFileError(str(file), found.problems)
    click.echo(f"{file} is in order{'. Its tags were not checked' if offline else ', and so are its tags'}.")
