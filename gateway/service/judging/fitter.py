"""Has a child process fit the learned plant. A fit on a thread contends with the control loop for the interpreter."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import AsyncIterator

import psutil
import structlog

from gateway.service.host.worker import Worker
from gateway.service.judging import fitting_process
from gateway.service.judging.fitting_process import LENGTH, decode_answer, encode
from gateway.shield.lesson import Lesson, Model

LOOK_SECONDS = 0.25
LEAST_SHARE = 0.25
"""Of a processor, between two looks. A child that gets less is starved."""

log = structlog.get_logger()


class Fitter:
    def __init__(self, child: psutil.Popen, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.child, self._reader, self._writer = child, reader, writer
        self._answer: asyncio.Task[bytes] | None = None

    @property
    def free(self) -> bool:
        """It lives, and owes no answer."""
        return not self._writer.is_closing() and (self._answer is None or self._answer.done())

    async def fit(self, lesson: Lesson) -> Model | None:
        """What `lesson.fit()` gives. None where the child cannot help: it is starved or lost, or its fit failed."""
        if lesson.spec.estimator != "rollout" or not self.free:
            return None
        question = encode(lesson.evidence())
        self._writer.writelines([LENGTH.pack(len(question)), question])
        answer = self._answer = asyncio.create_task(self._receive())
        used = None
        while not (await asyncio.wait([answer], timeout=LOOK_SECONDS))[0]:
            before, used = used, self._processor_seconds()
            if before is not None and used - before < LEAST_SHARE * LOOK_SECONDS:
                return None
        return lesson.model(decode_answer(answer.result())) if answer.result() else None

    async def close(self) -> None:
        if self._answer:
            self._answer.cancel()
        self._writer.transport.abort()
        if self.child.poll() is None:
            self.child.kill()
        await Worker("reaper").submit(self.child.wait).wait(LOOK_SECONDS)  # a starved process is slow even to die

    async def _receive(self) -> bytes:
        try:
            (length,) = LENGTH.unpack(await self._reader.readexactly(LENGTH.size))
            return await self._reader.readexactly(length)
        except (OSError, EOFError):
            log.warning("fitting_process_lost")
            self._writer.close()
            return b""

    def _processor_seconds(self) -> float:
        with contextlib.suppress(psutil.Error):
            return sum(self.child.cpu_times()[:2])
        return 0.0


@contextlib.asynccontextmanager
async def open_fitter() -> AsyncIterator[Fitter]:
    ours, theirs = socket.socketpair()
    with theirs:
        child = psutil.Popen(
            [sys.executable, "-P", "-m", fitting_process.__name__],
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # the gateway's is a stream of JSON
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    fitter = Fitter(child, *await asyncio.open_connection(sock=ours))
    try:
        yield fitter
    finally:
        await fitter.close()
