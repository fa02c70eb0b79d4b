"""The time and the peak memory of one `gateway` command, start-up included."""

import subprocess
import sys
import tempfile
from typing import NamedTuple

# A child inherits its parent's peak memory, so a small process stands between the benchmark and the command.
_MEASURE = """
import resource, subprocess, sys, time
begin = time.perf_counter()
code = subprocess.run(sys.argv[1:]).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - begin, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, code, file=sys.stderr)
"""


class Footprint(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.processor_seconds:.1f} s of processor time), {self.megabytes:.0f} MB"


def footprint(*arguments: object) -> Footprint:
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "gateway", *map(str, arguments)]
    with tempfile.TemporaryFile() as out:
        errors = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=True).stderr
    *figures, code = map(float, errors.split()[-4:])
    if code:
        raise RuntimeError(f"gateway {arguments[0]} exited with {code:.0f}: {errors}")
    return Footprint(*figures)
