"""`gateway serve`: the service and its API in one process, until a signal comes."""

import asyncio
import contextlib
import gc
import json
import signal
import sys
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import structlog
import uvloop
from aiohttp import web
from threadpoolctl import threadpool_limits

from gateway.api.listener import Listener
from gateway.api.routes import Api
from gateway.client import ADDRESS_FILE
from gateway.plantfile import PlantFile
from gateway.plantfile.link import open_plant
from gateway.service.authority import Mode
from gateway.service.files import replacing
from gateway.service.logs import logging_to_stderr
from gateway.service.running import Service, open_service
from plant_adapters.protocol import Plant

SWITCH_SECONDS = 0.0001
"""For how long the learner's thread may keep the interpreter from the control loop. Python's default is 5 ms."""

log = structlog.get_logger()


def serve(file: PlantFile, data: Path, listener: Listener, mode: Mode | None) -> bool:
    """Whether it let go inside known_safe, with everything in the journal."""
    sys.setswitchinterval(SWITCH_SECONDS)
    # A fit that spread over every core would take the loop's too.
    with logging_to_stderr(file.name), threadpool_limits(1):
        return uvloop.run(_serve(file, data, listener, mode))


async def _serve(file: PlantFile, data: Path, listener: Listener, mode: Mode | None) -> bool:
    log.info("starting", note="the first start after an installation compiles the shield, which takes a while")
    async with serving(file, data, open_plant(file), listener, mode, on_open=_stop_on_signals) as service:
        gc.freeze()  # a full collection of all that was imported would make a tick late
        await service.run()
    return service.clean


def _stop_on_signals(service: Service) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup is respected
            asyncio.get_running_loop().add_signal_handler(number, service.stop)


@contextlib.asynccontextmanager
async def serving(
    file: PlantFile,
    data: Path,
    plant: Plant,
    listener: Listener,
    mode: Mode | None,
    on_open: Callable[[Service], None] = lambda service: None,
) -> AsyncIterator[Service]:
    """A service whose API answers. `on_open` is called before any client can find it."""
    async with open_service(file, data, plant, mode) as service:
        on_open(service)
        api = Api(service)
        runner = web.AppRunner(api.app, access_log=None, shutdown_timeout=0.2, auto_decompress=False)
        await runner.setup()
        door = None
        try:
            bound = listener.bind()
            url = listener.url(bound)
            door = await api.door.open(runner, bound, listener.tls)
            certificate = listener.certificate and str(listener.certificate)
            with replacing(data / ADDRESS_FILE) as address:
                address.write(json.dumps({"version": 1, "url": url, "certificate": certificate}).encode())
            log.info("serving", url=url, mode=service.parts.authority.mode)
            yield service
        finally:
            (data / ADDRESS_FILE).unlink(missing_ok=True)
            if door:
                door.close()
            await runner.cleanup()
