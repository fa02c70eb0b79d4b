"""Has a child process fit the learned plant. A fit on a thread contends with the control loop for the interpreter."""

import os
import subprocess
import sys
from functools import partial
from multiprocessing import Pipe

import psutil
import structlog

from gateway.service.host.worker import Worker
from gateway.service.judging import fitting_process
from gateway.shield.learning.dynamics import Dynamics
from gateway.shield.learning.evidence import Evidence
from gateway.shield.learning.identification import fit_dynamics

LOOK_SECONDS = 0.25
LEAST_SHARE = 0.25
"""Of a processor, between two looks. A child that gets less is starved."""

log = structlog.get_logger()


class Fitter:
    """The child only saves the loop time. Whenever it gives no model, the same fit runs in this process."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self.child = psutil.Popen(
                [sys.executable, "-P", "-m", fitting_process.__name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # the gateway's is a stream of JSON
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._worker = Worker("fitter")
        self._gone = False

    def fit(self, evidence: Evidence) -> Dynamics | None:
        """Blocks. For one thread at a time."""
        answer = b"" if self._gone or self._worker.busy else self._ask(fitting_process.encode(evidence))
        return fitting_process.decode_answer(answer) if answer else fit_dynamics(evidence)

    def close(self) -> None:
        self._gone = True
        if self.child.poll() is None:
            self.child.kill()
        self._worker.submit(self._connection.close)
        self._worker.submit(self.child.wait).block(LOOK_SECONDS)  # a starved process is slow even to die

    def _ask(self, question: bytes) -> bytes:
        job = self._worker.submit(partial(self._exchange, question))
        used = None
        try:
            while not job.block(LOOK_SECONDS):
                before, used = used, sum(self.child.cpu_times()[:2])
                if before is not None and used - before < LEAST_SHARE * LOOK_SECONDS:
                    return b""
            return job.result()
        except (OSError, EOFError, psutil.Error):
            if not self._gone:
                log.warning("fitting_process_lost", status=self.child.poll())
            self._gone = True
            return b""

    def _exchange(self, question: bytes) -> bytes:
        self._connection.send_bytes(question)
        return self._connection.recv_bytes()
