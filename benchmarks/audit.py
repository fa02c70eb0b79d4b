"""What a long journal costs: its size, a step's write, a restart's look-ups, the audit and the export.

A reckless agent drives BurnSim behind the real shield for 10,000 steps, and that run is journaled again and again.
"""

import itertools
import statistics
import tempfile
import time
from pathlib import Path

import click

from benchmarks.footprint import footprint
from benchmarks.recording import record
from gateway.agents.simple import Choices, reckless_agent
from gateway.journal import FILE_NAME, DecisionRecord, OutcomeRecord, Reader, Record, Writer
from gateway.journal.meaning import outline
from gateway.journal.recall import recall
from gateway.plantfile import parse
from gateway.shield.shield import Shield
from simulator.burnsim import BurnSim
from simulator.plants import plant_file_text

RUN = 10_000


def repeat(run: list[Record], data: Path, steps: int) -> None:
    with Writer(data) as writer:
        for shift in range(0, steps, RUN):
            writer.write_all(
                each._replace(time=each.time + shift, step=each.step + shift)
                if isinstance(each, DecisionRecord | OutcomeRecord)
                else each._replace(time=each.time + shift)
                for each in run
            )


def step_cost(run: list[Record], data: Path, sync: bool) -> float:
    """The median in microseconds, with an outcome riding along with the next decision."""
    costs = []
    with Writer(data) as writer:
        for outcome, decision in zip(run[3::2], run[4::2], strict=False):
            begin = time.perf_counter()
            writer.append(outcome)
            writer.append(decision)
            writer.commit(sync=sync)
            costs.append(time.perf_counter() - begin)
    return statistics.median(costs) * 1e6


@click.command()
@click.option("--steps", default=1_000_000, show_default=True)
def main(steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short"), Path(folder, "long")
        text = plant_file_text("burnsim")
        record(short, text, BurnSim(), itertools.islice(reckless_agent(Choices.of_shield(outline(text)), 0), RUN))
        with Reader(short) as reader:
            run = [each for _, each in reader.records()]
        print(f"a step's write: {step_cost(run, Path(folder, 'a'), True):.0f} us", end=", ")
        print(f"{step_cost(run, Path(folder, 'b'), False):.0f} us without the fsync")
        print(f"audit --replay of {RUN:,} steps: {footprint('audit', '--data', short, '--replay')}")

        repeat(run, long, steps)
        print(f"{steps:,} steps: {(long / FILE_NAME).stat().st_size / steps:.0f} bytes a step")
        begin = time.perf_counter()
        with Reader(long) as reader:
            reader.standing()
        print(f"a restart's look-ups: {(time.perf_counter() - begin) * 1e3:.1f} ms")
        shield, begin = Shield(outline(text)), time.perf_counter()
        with Reader(long) as reader:
            recall(shield, reader, parse(text))
        print(f"recall with no snapshot: {time.perf_counter() - begin:.1f} s")
        print(f"audit: {footprint('audit', '--data', long)}")
        print(f"audit --json --html: {footprint('audit', '--data', long, '--json', '--html', long / 'audit.html')}")
        for suffix in ("csv", "jsonl", "parquet"):
            print(f"export to .{suffix}: {footprint('export', '--data', long, '--out', long / f'out.{suffix}')}")


if __name__ == "__main__":
    main()
