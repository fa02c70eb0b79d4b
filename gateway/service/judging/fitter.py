"""Has a child process fit the learned plant. A fit on a thread contends with the control loop for the interpreter."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable

import psutil
import structlog

from gateway.service.host.worker import Worker
from gateway.service.judging import fitting_process
from gateway.service.judging.fitting_process import LENGTH, decode_answer, encode, framed
from gateway.shield.lesson import Lesson, Model

LOOK_SECONDS = 0.25
LEAST_SHARE = 0.25
"""Of a processor, between two looks. A child that gets less is starved."""
REST_SECONDS = 30.0
"""After that, before it is asked again. To find out that it is starved costs two looks."""
PIECE_BYTES = 400_000
"""Of samples that are packed at a stretch, which keeps the loop for about half a millisecond."""

log = structlog.get_logger()


class Fitter:
    def __init__(self, child: psutil.Popen, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.child, self._reader, self._writer = child, reader, writer
        self._answer: asyncio.Task[bytes] | None = None
        self._rests_until = 0.0

    @property
    def free(self) -> bool:
        """It lives, owes no answer, and has not been starved lately."""
        owing = self._answer is not None and not self._answer.done()
        return not (self._writer.is_closing() or owing or time.monotonic() < self._rests_until)

    async def fit(self, lesson: Lesson, until_lull: Callable[[], float]) -> Model | None:
        """What `lesson.fit()` gives. None where the child cannot help: it is starved or lost, or its fit failed."""
        if lesson.spec.estimator != "rollout" or not lesson.samples or not self.free:
            return None
        answer = self._answer = asyncio.create_task(self._receive())
        await self._send(lesson, until_lull)
        used = None
        while not (await asyncio.wait([answer], timeout=LOOK_SECONDS))[0]:
            before, used = used, self._processor_seconds()
            if before is not None and used - before < LEAST_SHARE * LOOK_SECONDS:
                self._rests_until = time.monotonic() + REST_SECONDS
                return None
        return lesson.model(decode_answer(answer.result())) if answer.result() else None

    async def close(self) -> None:
        if self._answer:
            self._answer.cancel()
        self._writer.transport.abort()
        with contextlib.suppress(psutil.NoSuchProcess):
            self.child.kill()
        await Worker("reaper").submit(self.child.wait).wait(LOOK_SECONDS)  # a starved process is slow even to die

    async def _send(self, lesson: Lesson, until_lull: Callable[[], float]) -> None:
        size = max(PIECE_BYTES // lesson.samples[0].window.nbytes, 1)
        for first in range(0, len(lesson.samples), size):
            if (seconds := until_lull()) or first:
                await asyncio.sleep(seconds)
            self._write(encode(lesson._replace(samples=lesson.samples[first : first + size]).evidence()))
        self._write(b"")

    def _write(self, message: bytes) -> None:
        if not self._writer.is_closing():  # if it is, `_receive` says so
            self._writer.write(framed(message))

    async def _receive(self) -> bytes:
        try:
            (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            return await self._reader.readexactly(length)
        except (OSError, EOFError):
            log.warning("fitting_process_lost", status=self.child.poll())
            self._writer.close()
            return b""

    def _processor_seconds(self) -> float:
        with contextlib.suppress(psutil.Error):
            return sum(self.child.cpu_times()[:2])
        return 0.0


@contextlib.asynccontextmanager
async def open_fitter() -> AsyncIterator[Fitter | None]:
    """None where the system allows no further process."""
    ours, theirs = socket.socketpair()
    try:
        with theirs:
            child = psutil.Popen(
                [sys.executable, "-P", "-m", fitting_process.__name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # the gateway's is a stream of JSON
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
    except OSError as error:
        ours.close()
        log.warning("fitting_process_lost", why=str(error))
        fitter = None
    else:
        fitter = Fitter(child, *await asyncio.open_connection(sock=ours))
    try:
        yield fitter
    finally:
        if fitter:
            await fitter.close()
