"""Journals of in-process runs, with the records and the calls to the shield that the service would make."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np

from gateway.journal import DecisionRecord, Event, Kind, OutcomeRecord, Reader, Record, StartRecord, Writer
from gateway.journal.recall import recall
from gateway.plantfile import parse
from gateway.plantfile.shield import backup_hash, shield_spec
from gateway.shield.shield import Shield
from gateway.shield.spec import Action
from simulator.protocol import Simulated

EPOCH = 1_780_000_000.0
"""Step n is stamped n seconds after this."""


def record(
    data: Path,
    plant_file: str,
    env: Simulated,
    proposals: Iterable[Action],
    shield_type: type[Shield] = Shield,
) -> Shield:
    """One run, from a start on whatever the journal holds to the last proposal."""
    plant = parse(plant_file)
    shield = shield_type(shield_spec(plant))
    with Writer(data) as writer:
        with Reader(data) as reader:
            recall(shield, reader, plant)
            last = reader.resumption().last_step
        first = 0 if last is None else last + 1
        writer.append(StartRecord(EPOCH + first, plant_file, version("safety-gateway"), backup_hash(plant)))
        writer.append(Event(EPOCH + first, Kind.MODE, {"mode": "active", "who": "command line"}))
        state = list(env.state)
        shield.start(state)
        for step, proposal in enumerate(proposals, start=first):
            if shield.refit_due:
                shield.adopt(shield.lesson(writer.position).fit())
            decision = shield.decide(proposal)
            writer.append(
                DecisionRecord(
                    time=EPOCH + step,
                    step=step,
                    mode="active",
                    state=state,
                    proposal=proposal,
                    verdicts=shield.assess().judgements,
                    model_version=shield.model_version,
                    follows=step > first,
                    sent=True,
                    **decision._asdict(),
                )
            )
            state, measured, _ = env.drive(decision.command)
            outcome = shield.observe(state, measured)._asdict()
            writer.append(
                OutcomeRecord(EPOCH + step + 0.9, step, state, learnable=True, set_aside=shield.set_aside, **outcome)
            )
            if step % 1000 == 0:
                writer.commit(sync=False)
    return shield


def prolong(data: Path, steps: int, blur: float = 0.0) -> None:
    """Journals the one run in `data` over and over, up to `steps` steps. That is far quicker than to judge them.

    With `blur`, a share of each sensor's range, the readings get fresh noise each time, so that no two are the same.
    """
    with Reader(data) as reader:
        start, mode, *run = (each for _, each in reader.records())
    decisions, outcomes = run[::2], run[1::2]
    plant, noise = parse(start.plant_file), np.random.default_rng(0)
    states = np.array([decisions[0].state, *(each.next_state for each in outcomes)])
    deviations = [blur * np.ptp(each.range) for each in plant.sensors.values()] + [0] * len(plant.actuators)

    def again(first: int) -> Iterator[Record]:
        blurred = noise.normal(states, deviations).tolist()
        yield from (each._replace(time=each.time + first) for each in (start, mode))
        for index, decision, outcome in zip(range(steps - first), decisions, outcomes, strict=False):
            yield decision._replace(time=decision.time + first, step=first + index, state=blurred[index])
            yield outcome._replace(time=outcome.time + first, step=first + index, next_state=blurred[index + 1])

    with Writer(data) as writer:
        for first in range(len(decisions), steps, len(decisions)):
            writer.write_all(again(first))
