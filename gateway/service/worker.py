"""A thread for work that may never end, such as a write to a dead disk or a call of the user's backup."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Worker:
    """Runs calls in order. Unlike an executor's threads, it does not keep the process from exiting when it hangs."""

    def __init__(self, name: str) -> None:
        self.unfinished = 0
        """Calls that are running or waiting, whether or not anyone still waits for them."""
        self._loop = asyncio.get_running_loop()
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = queue.SimpleQueue()
        threading.Thread(target=self._work, name=name, daemon=True).start()

    def submit(self, call: Callable[[], T]) -> asyncio.Future[T]:
        """Cancelling the future gives up the result, not the call."""
        future: asyncio.Future[T] = self._loop.create_future()
        self.unfinished += 1
        self._calls.put((call, future))
        return future

    def _work(self) -> None:
        while True:
            call, future = self._calls.get()
            result, error = None, None
            try:
                result = call()
            except Exception as raised:
                error = raised
            except BaseException as raised:  # sys.exit() in the user's code must not end the gateway
                error = RuntimeError(repr(raised))
            with contextlib.suppress(RuntimeError):  # the event loop has closed meanwhile
                self._loop.call_soon_threadsafe(self._finish, future, result, error)

    def _finish(self, future: asyncio.Future[Any], result: Any, error: Exception | None) -> None:
        self.unfinished -= 1
        if future.done():
            return
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)
