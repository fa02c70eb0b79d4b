"""`gateway simulate`."""

import errno
import math
from pathlib import Path
from typing import Any, Literal

import click

from gateway.errors import UserError


class Seconds(click.ParamType):  # type: ignore[type-arg]  # generic only in newer releases of click
    name = "seconds"

    def __init__(self, word: str | None = None) -> None:
        self.word = word

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == self.word:
            return value
        seconds = click.FLOAT.convert(value, param, ctx)
        if not 0.001 <= seconds < math.inf:
            self.fail(f"{value} is not a number of seconds from 0.001 up", param, ctx)
        return seconds


period_option = click.option("--period", type=Seconds(), help="Seconds per step. Without it: lockstep.")
takeover_option = click.option(
    "--takeover",
    type=Seconds("never"),
    help="Seconds until the watchdog acts on a still heartbeat, or 'never'. Default: three periods.",
)


def check_bundled(plant: str, period: float | None, takeover: float | str | None) -> None:
    from simulator.plants import PLANTS

    if plant not in PLANTS:
        raise UserError(f"There is no bundled plant {plant!r}. Choose from {', '.join(PLANTS)}.")
    if takeover is not None and period is None:
        raise UserError("--takeover needs --period: a plant in lockstep has no watchdog.")
    if isinstance(takeover, float) and period and takeover <= period:
        raise UserError("--takeover must be longer than --period, at which the heartbeat changes.")


@click.command()
@click.argument("plant", default="burnsim")
@click.option("--port", type=click.IntRange(0, 65535), default=4840, show_default=True, help="0 takes a free one.")
@period_option
@takeover_option
@click.option("--seed", type=int, help="For the plant's noise.")
@click.option(
    "--record", type=click.Path(dir_okay=False, path_type=Path), help="Append each command received, as a JSON line."
)
def command(
    plant: str,
    port: int,
    period: float | None,
    takeover: float | Literal["never"] | None,
    seed: int | None,
    record: Path | None,
) -> None:
    """Serve PLANT (burnsim, burnsim-noisy or reactor) over OPC UA on loopback, until interrupted."""
    check_bundled(plant, period, takeover)

    import asyncio
    import contextlib
    import gc
    import logging
    import signal

    import orjson

    from simulator.plants import PLANTS
    from simulator.server import PlantServer

    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    server = PlantServer(PLANTS[plant](seed=seed), port=port, period=period, takeover=takeover)

    async def serve() -> None:
        done = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, done.set)
        async with server:
            gc.freeze()  # a full collection of the standard nodes takes long enough to trip the watchdog
            clock = f"with a period of {period:g} s" if period else "in lockstep"
            click.echo(f"Serving {plant} {clock} at {server.endpoint}")
            await done.wait()

    with contextlib.ExitStack() as stack:
        if record:
            file = stack.enter_context(record.open("ab", buffering=0))
            server.controls.on_command = lambda each: file.write(orjson.dumps(each._asdict()) + b"\n")
        try:
            asyncio.run(serve())
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise UserError(f"Port {port} is in use, perhaps by another simulator. Stop it, or give --port.") from None
    counts = server.controls
    click.echo(f"{counts.steps} steps, {counts.fatal} fatal, {counts.takeovers} watchdog take-overs")
