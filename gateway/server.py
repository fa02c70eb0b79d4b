"""`gateway serve`: the service, its API and its console, until a signal comes."""

import asyncio
import contextlib
import gc
import json
import math
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import structlog
import uvloop
from aiohttp import web
from threadpoolctl import threadpool_limits

from gateway.api.connections import Connections
from gateway.api.listener import Listener
from gateway.api.routes import Api
from gateway.client import ADDRESS_FILE
from gateway.console.routes import Console
from gateway.files import replacing
from gateway.plantfile import PlantFile
from gateway.plantfile.link import open_plant
from gateway.service.host.logs import logging_to_stderr
from gateway.service.host.priority import take_precedence
from gateway.service.host.signals import stop_signals
from gateway.service.judging.fitter import open_fitter
from gateway.service.plant.clocks import SHORT_PERIOD
from gateway.service.running import Service, open_service
from gateway.service.status.authority import Mode
from plant_adapters.protocol import Plant

SWITCH_SECONDS = 0.0001
"""For how long another thread may keep the interpreter from the control loop. Python's default is 5 ms."""

log = structlog.get_logger()


def serve(file: PlantFile, data: Path, listener: Listener, mode: Mode | None) -> bool:
    """Whether it let go inside known_safe, with everything in the journal."""
    sys.setswitchinterval(SWITCH_SECONDS)
    # A fit that spread over every core would take the loop's too.
    with logging_to_stderr(file.name), threadpool_limits(1):
        return uvloop.run(_serve(file, data, listener, mode))


async def _serve(file: PlantFile, data: Path, listener: Listener, mode: Mode | None) -> bool:
    log.info("starting")
    loop = asyncio.get_running_loop()
    told_to_stop: asyncio.Future[None] = loop.create_future()

    def on_signal() -> None:
        if not told_to_stop.done():
            told_to_stop.set_result(None)

    def take_signals() -> None:
        for number in stop_signals():
            loop.add_signal_handler(number, on_signal)

    async with (
        open_fitter() as fitter,
        serving(file, data, open_plant(file), listener, mode, on_start=take_signals) as service,
    ):
        told_to_stop.add_done_callback(lambda _: service.stop())
        if told_to_stop.done():  # before the loop's first turn can take control
            service.stop()
        service.parts.learner.fitter = fitter
        if (file.plant.seconds or math.inf) < SHORT_PERIOD:
            log.info("short_period", took_priority=take_precedence())
            service.parts.recorder.on_its_thread(take_precedence)
        gc.freeze()  # a full collection of all that was imported would make a tick late
        await service.run()
    return service.clean


@contextlib.asynccontextmanager
async def serving(
    file: PlantFile,
    data: Path,
    plant: Plant,
    listener: Listener,
    mode: Mode | None,
    on_start: Callable[[], None] = lambda: None,
) -> AsyncIterator[Service]:
    """A service whose API answers."""
    async with open_service(file, data, plant, mode, on_start) as service:
        connections = Connections()
        api = Api(service, connections)
        Console(service).attach(api.app)
        runner = web.AppRunner(api.app, access_log=None, shutdown_timeout=0.2, auto_decompress=False)
        await runner.setup()
        listening = None
        try:
            bound = listener.bind()
            url = listener.url(bound)
            listening = await connections.open(runner, bound, listener.tls)
            with replacing(data / ADDRESS_FILE, private=True) as address:
                address.write(json.dumps({"version": 2, "url": url, "pem": listener.pem}).encode())
            log.info("serving", url=url, mode=service.parts.authority.mode)
            yield service
        finally:
            (data / ADDRESS_FILE).unlink(missing_ok=True)
            if listening:
                listening.close()
            await runner.cleanup()
