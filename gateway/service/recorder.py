"""The journal as the control loop sees it: it never waits for the disk for longer than its patience."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import structlog

from gateway.journal import Event, Kind, Writer
from gateway.journal.writer import MAX_WAITING
from gateway.service.worker import Job, Worker

RETRY_SECONDS = 1.0
"""Between commits on a disk that refuses them. Each try works through all that waits."""
SLOW_SHARE, SLOW_COMMITS = 0.4, 3
"""A disk that takes this share of the patience, this often in a row, is failing too: every command would be late."""
CLOSING_SECONDS = 5.0

log = structlog.get_logger()


class Recorder:
    """Records that cannot be committed wait in memory, in order, and land once the disk is back."""

    def __init__(self, writer: Writer, patience: float) -> None:
        self.writer = writer
        self.fault: str | None = None
        self.on_fault: Callable[[str | None], None] = lambda why: None
        self._patience = patience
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
        job = self._worker.submit(partial(self._timed_commit, sync))
        landed = await job.wait(self._patience) and job.error is None
        if landed and sync:
            self._slow = 0 if self._quick(job) else self._slow + 1
        if (not landed or self._slow >= SLOW_COMMITS) and self.fault is None:
            self.fault = str(job.error or "the disk is too slow to write the journal in time")
            self._failed_at, self._slow = self.writer.head.position, 0
            self.on_fault(self.fault)

    def retry(self) -> None:
        """After a fault, try the disk again in the background. The fault ends with a commit that is quick enough."""
        if self.fault is None or self._worker.busy or time.monotonic() < self._retry_at:
            return
        tried, self._retry = self._retry, None
        if tried is not None and tried.error is not None:
            self._retry_at = time.monotonic() + RETRY_SECONDS
        elif tried is not None and self._quick(tried):
            why, self.fault = f"{self.fault}: some records were written only after the event", None
            self.note(Kind.GAP, level="warning", why=why, after=self._failed_at, upto=self.writer.head.position)
            self.on_fault(None)
        else:
            if not self.writer.waiting:  # an empty commit would prove nothing
                self.writer.append(Event(time.time(), "disk_test", {}))
            self._retry = self._worker.submit(self._timed_commit)

    def _quick(self, commit: Job[float]) -> bool:
        return commit.result() <= SLOW_SHARE * self._patience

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
