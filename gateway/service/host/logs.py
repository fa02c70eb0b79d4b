"""Logs go to standard error through a thread, so that a full pipe or disk cannot hold up a tick."""

import contextlib
import logging
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator

import orjson
import structlog

MAX_WAITING = 10_000
"""Lines. Later ones are dropped until there is room; the journal holds what matters."""
DRAIN_SECONDS = 1.0
REST_SECONDS = 0.02
"""For the thread, once it has caught up. To wake it for each line would cost a busy loop more than the line does."""


class _Outlet(logging.Handler):
    """Takes structlog's lines, and passes the libraries' warnings to structlog."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._lines: queue.Queue[str | None] = queue.Queue(MAX_WAITING)
        self._thread = threading.Thread(target=self._write, name="logs", daemon=True)
        self._thread.start()

    def msg(self, line: str | None) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    info = warning = error = msg

    def emit(self, record: logging.LogRecord) -> None:
        # Only an exception's type: its text may quote a request, and so a token.
        error = {"error": record.exc_info[0].__name__} if record.exc_info and record.exc_info[0] else {}
        structlog.get_logger().warning("library", source=record.name, message=record.getMessage(), **error)

    def drain(self) -> None:
        self.msg(None)
        self._thread.join(DRAIN_SECONDS)

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            data = (line + "\n").encode(errors="replace")
            # Not through sys.stderr: blocked there, this thread would hold a lock that the interpreter needs to exit.
            with contextlib.suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]
            if self._lines.empty():
                time.sleep(REST_SECONDS)


@contextlib.contextmanager
def logging_to_stderr(plant: str) -> Iterator[None]:
    """Readable on a terminal, and JSON anywhere else."""
    outlet = _Outlet()
    renderer: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer(lambda event, **options: orjson.dumps(event, **options).decode())
    )
    structlog.configure(
        processors=[
            lambda _logger, level, event: {**event, "level": level, "plant": plant},
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: outlet,
        cache_logger_on_first_use=True,
    )
    logging.getLogger().addHandler(outlet)
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # the gateway reports each loss of the link itself, once
    try:
        yield
    finally:
        logging.getLogger().removeHandler(outlet)
        outlet.drain()
