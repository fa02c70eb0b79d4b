"""The journal as the control loop sees it: it never waits for the disk for longer than its patience."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import structlog

from gateway.journal import Event, JournalFailed, Writer
from gateway.journal.writer import MAX_WAITING
from gateway.service.worker import Worker

RETRY_SECONDS = 1.0
"""Between commits on a disk that refuses them. Each try works through all that waits."""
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
        self._failed_at = 0
        self._retry_at = 0.0
        self._retrying = False

    @property
    def overflowing(self) -> bool:
        """Steps are about to be dropped. What the journal will not hold must not be learned."""
        return self.writer.waiting >= MAX_WAITING - 1

    def note(self, kind: str, *, level: str = "info", **details: Any) -> None:
        """Journal and log an event."""
        self.writer.append(Event(time.time(), kind, details))
        getattr(log, level)(str(kind), **details)
        if self.fault is None:
            self.begin(sync=True)

    def begin(self, *, sync: bool) -> "asyncio.Future[str | None] | None":
        """Start to commit all that has been appended. Give the result to `finish`."""
        if self.fault is not None:
            self.retry()
            return None
        return self._worker.submit(partial(self._commit, sync))

    async def finish(self, commit: "asyncio.Future[str | None] | None") -> None:
        """Afterwards either the records have landed, or `fault` says why not."""
        if commit is None:
            return
        position = self.writer.position
        try:
            async with asyncio.timeout(self._patience):
                problem = await commit
        except TimeoutError:
            landed = self.writer.head.position >= position  # then it was this process that stalled, not the disk
            problem = None if landed else f"the disk took longer than {self._patience:g} s to write the journal"
        if problem and self.fault is None:
            self.fault, self._failed_at = problem, self.writer.head.position
            self.on_fault(problem)

    async def durable(self) -> None:
        await self.finish(self.begin(sync=True))

    def retry(self) -> None:
        """After a fault, try the disk again in the background. The fault ends with a commit that is quick enough."""
        if self.fault is None or self._retrying or self._worker.unfinished or time.monotonic() < self._retry_at:
            return
        if not self.writer.waiting:  # an empty commit would prove nothing
            self.writer.append(Event(time.time(), "disk_test", {}))
        self._retrying = True
        self._worker.submit(partial(self._commit, True)).add_done_callback(partial(self._retried, time.monotonic()))

    def _retried(self, began: float, commit: "asyncio.Future[str | None]") -> None:
        self._retrying = False
        if commit.result():
            self._retry_at = time.monotonic() + RETRY_SECONDS
        elif time.monotonic() - began <= self._patience:
            why, self.fault = self.fault, None
            late = {"after": self._failed_at, "upto": self.writer.head.position}
            self.note("gap", level="warning", why=f"{why}: some records were written only after the event", **late)
            self.on_fault(None)

    def _commit(self, sync: bool) -> str | None:
        try:
            self.writer.commit(sync=sync)
        except JournalFailed as error:
            return str(error)
        return None

    async def close(self) -> bool:
        """Whether everything landed."""
        try:
            await asyncio.wait_for(self._worker.submit(self.writer.close), CLOSING_SECONDS)
        except (JournalFailed, TimeoutError) as error:
            log.error("journal_lost", records=self.writer.waiting, why=str(error) or "the disk does not answer")
            return False
        finally:
            self.publish_head()
        return True

    def publish_head(self) -> None:
        """Whoever keeps the logs can later show that the journal was not cut short or rewritten."""
        log.info("journal_head", head=str(self.writer.head))
