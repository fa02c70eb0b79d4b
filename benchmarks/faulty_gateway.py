"""The real `gateway` command on a disk, a learner and a wall clock that fail on request.

A file in the data folder switches each fault on: `disk_full`, `disk_slow`, `learner_raises`, `learner_hangs`,
`clock_jumps`, and `learner_busy`, which starts a fit as soon as the last has ended. A full disk is the kernel's own
refusal to let a file grow; the others are staged in this process.
"""

import resource
import sys
import threading
import time
from pathlib import Path

from gateway.cli.main import main
from gateway.journal import Writer
from gateway.service.judging import learner
from gateway.service.judging.fitter import Fitter
from gateway.shield.lesson import Lesson
from gateway.shield.shield import Shield

PROGRAM = (sys.executable, "-P", str(Path(__file__).resolve()))
SLOW_SECONDS = 1.5
LEARNER_FAULTS = {"learner_raises", "learner_hangs"}
FIT_ALWAYS = {*LEARNER_FAULTS, "learner_busy"}


def stage(data):
    on = set()
    commit, fit, due, wall = Writer.commit, Lesson.fit, Shield.refit_due.fget, time.time
    fit_aside = Fitter.fit
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)

    def watch():
        nonlocal on
        while True:
            on = {path.name for path in data.iterdir()}
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]) if "disk_full" in on else unlimited)
            time.sleep(0.02)

    def slow_commit(self, **options):
        if "disk_slow" in on:
            time.sleep(SLOW_SECONDS)
        commit(self, **options)

    def faulty_fit(self):
        if "learner_raises" in on:
            raise MemoryError("staged")
        while "learner_hangs" in on:
            time.sleep(0.01)
        return fit(self)

    async def unless_faulty(self, *given):
        return None if on & LEARNER_FAULTS else await fit_aside(self, *given)

    Writer.commit, Lesson.fit, Fitter.fit = slow_commit, faulty_fit, unless_faulty
    Shield.refit_due = property(lambda self: due(self) or bool(on & FIT_ALWAYS))
    time.time = lambda: wall() - 86_400 * ("clock_jumps" in on)
    learner.PATIENCE = 2.0
    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    stage(Path(next(word for word in sys.argv if word.startswith("--data=")).removeprefix("--data=")))
    main(prog_name="gateway")
