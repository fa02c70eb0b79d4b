"""How long the commands take that an operator needs at once, from the start of the process to its end.

python -m benchmarks.startup
"""

import statistics
import tempfile
from pathlib import Path

from benchmarks.footprint import footprint
from benchmarks.workload import SMALL, Workload
from gateway.client import Client


def start_up_seconds(data: Path | None = None, runs: int = 9) -> dict[str, float]:
    """The median for `--help`, `status` and `mode`, against the service on `data` or else one of its own."""
    if data is None:
        with tempfile.TemporaryDirectory() as folder, Workload(Path(folder, "small"), SMALL) as workload:
            return start_up_seconds(workload.service.data, runs)
    mode = Client.from_data(data).status()["mode"]
    commands = (("--help",), ("status", "--data", data), ("mode", mode, "--data", data))
    return {each[0]: statistics.median(footprint(*each).seconds for _ in range(runs)) for each in commands}


if __name__ == "__main__":
    for name, seconds in start_up_seconds().items():
        print(f"gateway {name}: {seconds:.3f} s")
