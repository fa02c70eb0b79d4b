"""Starts a simulator and a gateway as processes of their own, for the demo, the benchmarks and the tests."""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gateway.client import ADDRESS_FILE
from gateway.errors import UserError

GATEWAY = (sys.executable, "-m", "gateway")
START_SECONDS = 180.0
STOP_SECONDS = 30.0


class Simulator:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout is not None
        self.process, self._output = process, process.stdout
        words = self._output.readline().split()
        if not words:
            raise UserError("The simulator did not start.")
        self.endpoint: str = words[-1]

    def finish(self) -> tuple[int, int]:
        """Stop it. Gives its own count of steps and of fatal transitions."""
        self.process.terminate()
        steps, fatal = re.findall(r"\d+", self._output.read())[:2]
        return int(steps), int(fatal)


@contextlib.contextmanager
def simulator(*options: str) -> Iterator[Simulator]:
    """On a free port."""
    with _process([*GATEWAY, "simulate", "--port=0", *options], stdout=subprocess.PIPE) as process:
        yield Simulator(process)


@contextlib.contextmanager
def gateway(
    file: Path, data: Path, *options: str, program: Sequence[str] = GATEWAY
) -> Iterator["subprocess.Popen[str]"]:
    """On a free port, and serving. Its log is gateway.log in `data`."""
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    address, log = data / ADDRESS_FILE, data / "gateway.log"
    stale = address.stat().st_mtime_ns if address.exists() else None
    command = [*program, "serve", str(file), f"--data={data}", "--listen=127.0.0.1:0", *options]
    with log.open("ab") as output, _process(command, stderr=output) as process:
        end = time.monotonic() + START_SECONDS
        while not address.exists() or address.stat().st_mtime_ns == stale:
            if process.poll() is not None or time.monotonic() > end:
                raise UserError(f"The gateway did not start:\n{log.read_text('utf-8', 'replace')[-2000:]}")
            time.sleep(0.02)
        yield process


@contextlib.contextmanager
def _process(command: list[str], **streams: Any) -> Iterator["subprocess.Popen[str]"]:
    # In a process group of its own, so that Ctrl-C does not stop the plant before the gateway has taken it home.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, process_group=0, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
