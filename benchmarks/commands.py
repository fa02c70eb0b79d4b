"""Times every command and API call but the step, on a small input and on one ten times the usual size.

python -m benchmarks.commands [NAME...]

A NAME picks the rows that begin with it, such as `export` or `GET`. The plant is the spray dryer of dryer.py, with 8
signals and 7 actions. Usual is a journal or a historian's export of 50,000 steps, a run of 1,000 steps, a server with
200 tags, and 10 named tokens. A command is timed once, from the start of its process to its end, and its memory is
that process's peak. An API call's time is a median, and its memory is the service's peak so far. `run` and
`explore` go through a service on the journal of the same size. `reproduce` takes no input, and is left out.
"""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import calls
from benchmarks.dryer import Dryer
from benchmarks.footprint import footprint
from benchmarks.service_probe import peak_megabytes
from benchmarks.workload import JUDGED_STEPS, LARGE, SMALL, Size, Workload
from gateway.cli import launch
from gateway.client import Client
from gateway.journal import FILE_NAME


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    processor_seconds: float | None = None
    """Known for a command that runs to its end."""

    def __str__(self) -> str:
        time = f"{self.seconds * 1000:.1f} ms" if self.seconds < 0.03 else f"{self.seconds:.2f} s"
        return f"{time}, {self.megabytes:.0f} MB"


class Case(NamedTuple):
    name: str
    input: Callable[[Size], str] | None
    """What grows. None where nothing can, and the case runs once."""
    measure: Callable[[Workload], Cost]


def gateway(*arguments: object) -> Cost:
    used = footprint(*arguments)
    return Cost(used.seconds, used.megabytes, used.processor_seconds)


def simulate(_: Workload) -> Cost:
    began = time.perf_counter()
    with launch.simulator() as plant:
        return Cost(time.perf_counter() - began, peak_megabytes(plant.process.pid))


def check(load: Workload, *options: str) -> Cost:
    return gateway("check", load.plant_file(Dryer(signals=load.size.signals).plant_file(load.big_server)), *options)


def serve(load: Workload, *, starts: int) -> Cost:
    """The last of that many starts, until the service has a state with verdicts. The first leaves a snapshot."""
    (_, file), data = load.served_plant("serve"), load.copy_of_journal()
    for _ in range(starts):
        began = time.perf_counter()
        with launch.gateway(file, data, "--mode=active") as process:
            Client.from_data(data).active_state()
            cost = Cost(time.perf_counter() - began, peak_megabytes(process.pid))
    return cost


def import_(load: Workload, *, row_per_tag: bool) -> Cost:
    files = load.plant_file(Dryer().plant_file()), load.history(row_per_tag=row_per_tag)
    return gateway("import", *files, "--data", load.fresh(), "--period", 1, "--dates", "dmy")


def exclude(load: Workload) -> Cost:
    return gateway("exclude", "--data", load.copy_of_journal(), "--since", load.halfway, "--note", "a loose probe")


def archive(load: Workload) -> Cost:
    return gateway("archive", "--data", load.copy_of_journal(), "--before", load.halfway, "--to", load.fresh() / "old")


def export(load: Workload, suffix: str) -> Cost:
    return gateway("export", "--data", load.journal, "--out", load.fresh() / f"steps{suffix}")


def train(load: Workload, method: str) -> Cost:
    return gateway("train", method, "--data", load.journal, "--out", load.folder / f"{method}.json")


def tell(load: Workload, *arguments: object) -> Cost:
    return gateway(*arguments, "--data", load.service.data)


def drive(load: Workload, *arguments: object) -> Cost:
    return tell(load, *arguments, "--steps", load.size.steps)


def run_policy(load: Workload) -> Cost:
    if not (policy := load.folder / "dp.json").exists():
        train(load, "dp")
    return drive(load, "run", policy)


def revoke(load: Workload) -> Cost:
    load.service.operator.request("POST", "/v1/tokens/issue", {"name": "leaver"})
    return tell(load, "token", "revoke", "leaver")


def surprise(load: Workload) -> Cost:
    """The outlet's probe reads wrong until the service sets its readings aside."""
    service = load.service
    with Client.from_data(service.data) as agent:
        step, offsets = agent.state()["step"], itertools.cycle((-6.0, 6.0))
        for offset in itertools.islice(offsets, 500):
            service.plant.offset = offset
            step = agent.step(step, "keep")["step"]
            if agent.status()["set_aside"]:
                break
    return tell(load, "surprise", "discard")


def call(load: Workload, seconds: Callable[..., float], *arguments: object, **options: bool) -> Cost:
    return Cost(seconds(load.service, *arguments, **options), peak_megabytes(load.service.process.pid))


def first_feed(load: Workload) -> Cost:
    return call(load, calls.feed_seconds, load.size.steps, opening=True)


def request(*requests: tuple[str, object] | str) -> Callable[[Workload], Cost]:
    return lambda load: call(load, calls.median_seconds, *requests)


JOURNAL = "{0.journal:,} steps".format
TICKS = "{0.journal:,} ticks".format
DRIVEN = "{0.steps:,} driven".format
TAGS = "{0.tags:,} tags".format
SIGNALS = "{0.signals} signals".format
TOKENS = "{0.tokens} tokens".format
_OFF, _ON = (("/v1/mode", {"mode": mode}) for mode in ("backup", "active"))
_TAKE_OFF = "/v1/console/take-off", {"note": ""}
_ISSUE, _REVOKE = ((f"/v1/tokens/{change}", {"name": "visitor"}) for change in ("issue", "revoke"))

CASES = (
    Case("--help", None, lambda _: gateway("--help")),
    Case("init", None, lambda _: gateway("init")),
    Case("certificate", None, lambda load: gateway("certificate", load.fresh())),
    Case("simulate, until it serves", None, simulate),
    Case("init --endpoint", TAGS, lambda load: gateway("init", "--endpoint", load.big_server)),
    Case("check", SIGNALS, check),
    Case("check --offline", SIGNALS, lambda load: check(load, "--offline")),
    Case("serve, no snapshot", JOURNAL, partial(serve, starts=1)),
    Case("serve, restart", JOURNAL, partial(serve, starts=2)),
    Case("demo", DRIVEN, lambda load: gateway("demo", "--steps", load.size.steps)),
    Case("import, a column per tag", TICKS, partial(import_, row_per_tag=False)),
    Case("import, a row per tag", TICKS, partial(import_, row_per_tag=True)),
    Case("exclude half", JOURNAL, exclude),
    Case("archive half", JOURNAL, archive),
    *(Case(f"export {each}", JOURNAL, partial(export, suffix=each)) for each in (".csv", ".jsonl", ".parquet")),
    Case("audit", JOURNAL, lambda load: gateway("audit", "--data", load.journal)),
    Case("audit --json", JOURNAL, lambda load: gateway("audit", "--data", load.journal, "--json")),
    Case("audit --html", JOURNAL, lambda load: gateway("audit", "--data", load.journal, "--html", load.fresh() / "a")),
    Case(
        "audit --replay",
        lambda size: f"{min(size.journal, JUDGED_STEPS):,} steps",
        lambda load: gateway("audit", "--data", load.judged, "--replay"),
    ),
    *(Case(f"train {each}", JOURNAL, partial(train, method=each)) for each in ("dp", "nfq", "q", "backup")),
    Case("status", JOURNAL, lambda load: tell(load, "status")),
    Case("mode", JOURNAL, lambda load: tell(load, "mode", "active")),
    Case("token issue", TOKENS, lambda load: tell(load, "token", "issue", "newcomer")),
    Case("token list", TOKENS, lambda load: tell(load, "token", "list")),
    Case("token revoke", TOKENS, revoke),
    Case("run random", DRIVEN, lambda load: drive(load, "run", "random")),
    Case("run POLICY", DRIVEN, run_policy),
    Case("explore", DRIVEN, lambda load: drive(load, "explore")),
    Case("explore --planner graph", DRIVEN, lambda load: drive(load, "explore", "--planner", "graph")),
    *(Case(f"GET {each}", JOURNAL, request(each)) for each in ("/v1/spec", "/v1/state", "/v1/status")),
    *(Case(f"GET {each}", JOURNAL, request(each)) for each in ("/metrics", "/healthz", "/readyz", "/")),
    Case("GET /v1/tokens", TOKENS, request("/v1/tokens")),
    Case("GET /v1/console/feed, first", DRIVEN, first_feed),
    Case("GET /v1/console/feed, next", JOURNAL, lambda load: call(load, calls.feed_seconds, 1, opening=False)),
    Case("GET /v1/console/map, until drawn", JOURNAL, lambda load: call(load, calls.first_map_seconds)),
    Case("GET /v1/console/map", JOURNAL, request("/v1/console/map?x=1&y=6")),
    Case("POST /v1/mode, off and on", JOURNAL, request(_OFF, _ON)),
    Case("POST /v1/console/take-off, and on", JOURNAL, request(_TAKE_OFF, _ON)),
    Case("POST /v1/tokens, issue and revoke", TOKENS, request(_ISSUE, _REVOKE)),
    Case("surprise", JOURNAL, surprise),  # last, since it leaves the agent locked out
)


def rows(cases: list[Case], small: Workload, large: Workload, busy: bool) -> Iterator[tuple[str, ...]]:
    def shown(cost: Cost) -> Cost:
        return cost._replace(seconds=cost.processor_seconds) if busy and cost.processor_seconds else cost

    yield "what", "inputs", "small", "large", "ratios"
    yield ("---",) * 5
    for name, input_, measure in cases:
        first = shown(measure(small))
        if input_ is None:
            yield f"`{name}`", "", str(first), "", ""
        else:
            second = shown(measure(large))
            ratios = f"{second.seconds / first.seconds:.1f}, {second.megabytes / first.megabytes:.1f}"
            yield (
                f"`{name}`",
                f"{input_(small.size).split()[0]} and {input_(large.size)}",
                str(first),
                str(second),
                ratios,
            )


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
@click.option("--journal", default=LARGE.journal, show_default=True, type=click.IntRange(1000), help="The large size.")
@click.option("--steps", default=LARGE.steps, show_default=True, type=click.IntRange(100), help="The large run.")
@click.option("--busy", is_flag=True, help="On a busy machine: give processor time for commands that run to their end.")
def main(names: tuple[str, ...], journal: int, steps: int, busy: bool) -> None:
    if unknown := [name for name in names if not any(case.name.startswith(name) for case in CASES)]:
        raise click.UsageError(f"No row begins with {unknown[0]!r}. They are: {'; '.join(c.name for c in CASES)}.")
    cases = [case for case in CASES if case.name.startswith(names or "")]
    with (
        tempfile.TemporaryDirectory() as folder,
        Workload(Path(folder, "small"), SMALL) as small,
        Workload(Path(folder, "large"), LARGE._replace(journal=journal, steps=steps)) as large,
    ):
        size = (small.journal / FILE_NAME).stat().st_size  # This also compiles the shield, before anything is timed.
        for row in rows(cases, small, large, busy):
            print("|", " | ".join(row), "|", flush=True)
        print(f"\nThe journal takes {size / SMALL.journal:.0f} bytes a step.")


if __name__ == "__main__":
    main()
