"""Journals of in-process runs, with the records and the calls to the shield that the service would make."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gateway.journal import DecisionRecord, Event, Kind, OutcomeRecord, Reader, StartRecord, Writer
from gateway.journal.recall import recall
from gateway.plantfile import parse
from gateway.plantfile.shield import backup_hash, shield_spec
from gateway.shield.shield import Shield
from gateway.shield.spec import Action
from simulator.base import PlantEnv

EPOCH = 1_780_000_000.0
"""Step n is stamped n seconds after this."""


def record(
    data: Path,
    plant_file: str,
    env: PlantEnv[Any, Any],
    proposals: Iterable[Action],
    shield_type: type[Shield] = Shield,
) -> Shield:
    """One run, from a start on whatever the journal holds to the last proposal."""
    plant = parse(plant_file)
    shield = shield_type(shield_spec(plant))
    with Writer(data) as writer:
        with Reader(data) as reader:
            recall(shield, reader, plant)
            last = reader.standing().last_step
        first = 0 if last is None else last + 1
        writer.append(StartRecord(EPOCH + first, plant_file, version("safety-gateway"), backup_hash(plant)))
        writer.append(Event(EPOCH + first, Kind.MODE, {"mode": "active", "who": "command line"}))
        state = env.reset()[0].tolist()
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
            reward, fatal, surprise, why, relearning = shield.observe(state, measured)
            end = EPOCH + step + 0.9
            writer.append(
                OutcomeRecord(end, step, state, reward, fatal, surprise, True, why, "", shield.set_aside, relearning)
            )
            if step % 1000 == 0:
                writer.commit(sync=False)
    return shield
