"""The journal as the control loop sees it: a running plant waits for the disk for no longer than a set patience."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import structlog

from gateway.journal import Event, Kind, Writer
from gateway.journal.writer import MAX_WAITING
from gateway.service.host.worker import BLOCK_SECONDS, Job, Worker

RETRY_SECONDS = 1.0
"""Between commits on a disk that refuses them. Each try works through all that waits."""
SLOW_SHARE, SLOW_COMMITS = 0.4, 3
"""A disk that takes this share of the patience, this often in a row, is failing too: every command would be late."""
CLOSING_SECONDS = 5.0
_TOO_SLOW = "the disk is too slow to write the journal in time"

log = structlog.get_logger()


class Recorder:
    """Records that cannot be committed wait in memory, in order, and land once the disk is back."""

    def __init__(self, writer: Writer, patience: float, *, plant_waits: bool) -> None:
        self.writer = writer
        self.fault: str | None = None
        self.on_fault: Callable[[str | None], None] = lambda why: None
        self._patience, self._plant_waits = patience, plant_waits
        self._took = math.inf
        """Seconds, of the last commit with an fsync."""
        self._worker = Worker("journal")
        self._failed_at = self._slow = 0
        self._retry_at = 0.0
        self._retry: Job[float] | None = None

    @property
    def overflowing(self) -> bool:
        """Steps are about to be dropped. What the journal will not hold must not be learned."""
        return self.writer.waiting >= MAX_WAITING - 1

    def note(self, kind: str, *, level: str = "info", **details: Any) -> None:
        """Journal and log an event."""
        self.writer.append(Event(time.time(), kind, details))
        getattr(log, level)(str(kind), **details)
        if self.fault is None:
            self._worker.submit(self.writer.commit)  # if this fails, so does the next commit that is waited for

    async def commit(self, *, sync: bool = True) -> None:
        """Afterwards either all that was appended has landed, or `fault` says why not."""
        if self.fault is not None:
            return
        try:
            seconds = self._timed_commit(sync) if self._in_place() else await self._commit_aside(sync)
        except Exception as error:
            self._fail(str(error))
            return
        if sync:
            self._took = seconds
            self._slow = 0 if self._quick(seconds) else self._slow + 1
        if self._slow >= SLOW_COMMITS:
            self._fail(_TOO_SLOW)

    def get_ready(self, *, sync: bool) -> None:
        """For an idle moment before the next `commit`."""
        if self._in_place():
            self.writer.get_ready(sync=sync)

    def on_its_thread(self, call: Callable[[], object]) -> None:
        self._worker.submit(call)

    def _in_place(self) -> bool:
        """Two hand-offs to a thread cost as much as a commit. They are spared where a stall can do no harm."""
        return self._plant_waits and self._took < BLOCK_SECONDS and not self._worker.busy

    async def _commit_aside(self, sync: bool) -> float:
        job = self._worker.submit(partial(self._timed_commit, sync))
        if not await job.wait(self._patience):
            raise TimeoutError(_TOO_SLOW)
        return job.result()

    def _fail(self, why: str) -> None:
        if self.fault is None:
            self.fault, self._took = why, math.inf
            self._failed_at, self._slow = self.writer.head.position, 0
            self.on_fault(why)

    def retry(self) -> None:
        """After a fault, try the disk again in the background. The fault ends with a commit that is quick enough."""
        if self.fault is None or self._worker.busy or time.monotonic() < self._retry_at:
            return
        tried, self._retry = self._retry, None
        if tried is not None and tried.error is not None:
            self._retry_at = time.monotonic() + RETRY_SECONDS
        elif tried is not None and self._quick(tried.result()):
            why, self.fault = f"{self.fault}: some records were written only after the event", None
            self.note(Kind.GAP, level="warning", why=why, after=self._failed_at, upto=self.writer.head.position)
            self.on_fault(None)
        else:
            if not self.writer.waiting:  # an empty commit would prove nothing
                self.writer.append(Event(time.time(), "disk_test", {}))
            self._retry = self._worker.submit(self._timed_commit)

    def _quick(self, seconds: float) -> bool:
        return seconds <= SLOW_SHARE * self._patience

    def _timed_commit(self, sync: bool = True) -> float:
        began = time.monotonic()
        self.writer.commit(sync=sync)
        return time.monotonic() - began

    async def close(self) -> bool:
        """Whether everything landed."""
        job = self._worker.submit(self.writer.close)
        landed = await job.wait(CLOSING_SECONDS) and job.error is None
        if not landed:
            log.error("journal_lost", records=self.writer.waiting, why=str(job.error or "the disk does not answer"))
        self.publish_head()
        return landed

    def publish_head(self) -> None:
        """Whoever keeps the logs can later show that the journal was not cut short or rewritten."""
        log.info("journal_head", head=str(self.writer.head))
