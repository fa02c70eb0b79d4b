"""Calls the shield so that neither a fault in it nor the user's backup can stop the control loop."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from gateway.service.host.worker import Worker
from gateway.shield.shield import Shield
from gateway.shield.spec import FunctionBackup
from gateway.shield.verdicts import BackupFailed

T = TypeVar("T")


class ShieldFailed(Exception):
    pass


class Guard:
    """Expressions always end, so they run in place. A backup that is a function may not, so it gets a thread."""

    def __init__(self, shield: Shield, patience: float) -> None:
        self.shield = shield
        self._patience = patience
        self._worker = Worker("shield") if isinstance(shield.spec.backup, FunctionBackup) else None
        self._calling = False

    @property
    def busy(self) -> bool:
        """While this is false, the event loop may use the shield directly for whatever does not run the backup."""
        return self._calling or (self._worker is not None and self._worker.busy)

    async def call(self, work: Callable[[], T]) -> T:
        if self.busy:
            raise ShieldFailed("the backup still has not answered")
        self._calling = True
        try:
            if self._worker is None:
                return work()
            job = self._worker.submit(work)
            if not await job.wait(self._patience):
                raise BackupFailed(f"the backup did not answer within {self._patience:g} s")
            return job.result()
        except BackupFailed as error:
            raise ShieldFailed(str(error)) from error
        except Exception as error:
            raise ShieldFailed(f"the shield failed: {error!r}") from error
        finally:
            self._calling = False

    async def pause(self) -> bool:
        """Wait for a moment between calls. False if none comes."""
        end = time.monotonic() + min(self._patience, 2.0)
        while self.busy and time.monotonic() < end:
            await asyncio.sleep(0.001)
        return not self.busy
