"""A thread for work that may never end, such as a write to a dead disk or a call of the user's backup."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

BLOCK_SECONDS = 0.002
"""For how long the event loop stands still for a result. Most come sooner, and then cost two context switches.
A loop that went on would contend with the thread for the interpreter at each of its system calls."""


class Job(Generic[T]):
    def __init__(self, call: Callable[[], T]) -> None:
        self.done = False
        self.error: Exception | None = None
        self._call = call
        self._running = threading.Lock()
        self._running.acquire()
        self._wake: Callable[[], object] | None = None

    def result(self) -> T:
        """Once it is done."""
        if self.error is not None:
            raise self.error
        return self._result

    async def wait(self, seconds: float) -> bool:
        """Whether it is done by then. If not, it still goes on."""
        if self.done or self._running.acquire(timeout=min(BLOCK_SECONDS, seconds)):
            return True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds - BLOCK_SECONDS):
                await self.finish()
        return self.done

    async def finish(self) -> None:
        """For long work: the event loop does not stand still at all."""
        loop, finished = asyncio.get_running_loop(), asyncio.Event()
        self._wake = lambda: loop.call_soon_threadsafe(finished.set)
        if not self.done:
            await finished.wait()

    def run(self) -> None:
        try:
            self._result = self._call()
        except Exception as error:
            self.error = error
        except BaseException as error:  # sys.exit() in the user's code must not end the thread
            self.error = RuntimeError(repr(error))
        self.done = True
        self._running.release()
        if self._wake is not None:
            with contextlib.suppress(RuntimeError):  # the event loop has closed meanwhile
                self._wake()


class Worker:
    """Runs calls in order. Unlike an executor's threads, it does not keep the process from exiting when it hangs."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._done: Callable[[], bool] = lambda: True
        threading.Thread(target=self._work, name=name, daemon=True).start()

    @property
    def busy(self) -> bool:
        return not self._done()

    def submit(self, call: Callable[[], T]) -> Job[T]:
        job = Job(call)
        self._done = lambda: job.done
        self._jobs.put(job.run)
        return job

    def _work(self) -> None:
        while True:
            self._jobs.get()()
