"""What a record's numbers mean under the plant file that they were journaled with, and under a later one."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from gateway.journal.reader import Reader
from gateway.journal.records import Kind, StoredAction
from gateway.plantfile import PlantFile, data_conflict, parse
from gateway.plantfile.shield import shield_spec
from gateway.plantfile.tables import Backup
from gateway.shield.spec import Action, ShieldSpec
from gateway.shield.verdicts import Outcome

SAME_CHANGE = 0.01
"""Of `max_step`: a setpoint's move that is this close to an action's change counts as that action."""

Reorder = Callable[[Sequence[float]], Sequence[float]]
Score = Callable[[Sequence[float], float | None], Outcome]
"""Of a state that was reached, and of the reward if that is measured."""


@lru_cache(maxsize=64)
def plant_of(text: str) -> PlantFile:
    return parse(text, source="A plant file in the journal")


@lru_cache(maxsize=64)
def outline(text: str) -> ShieldSpec:
    """A plant file's spec with a backup that does nothing, so that no code which a journal names is loaded."""
    file = plant_of(text)
    return shield_spec(file.model_copy(update={"backup": Backup(hold=file.backup.hold)}))


def plant_files(reader: Reader) -> list[str]:
    """The text of each plant file in the journal. The last is the latest start's or, without one, import's."""
    imports = [event.details["plant_file"] for _, event in reader.events(Kind.IMPORT)]
    texts = imports + [run.start.plant_file for run in reader.runs()]
    return list(dict.fromkeys(reversed(texts)))[::-1]


def reordering(old: PlantFile, new: PlantFile) -> Reorder | None:
    """Turns a state under `old` into one under `new`. None if the old data mean something else now."""
    if data_conflict(old, new):
        return None
    if old.names == new.names:
        return lambda state: state
    columns = [old.names.index(name) for name in new.names]
    return lambda state: [state[column] for column in columns]


def scoring(plant: PlantFile) -> Score:
    # Expressions run compiled, and the compiler is slow to load.
    from gateway.shield.language.program import Program
    from gateway.shield.outcomes import outcome_of

    return partial(outcome_of, Program(outline(plant.text)))


def action_between(spec: ShieldSpec, state: Sequence[float], next_state: Sequence[float]) -> Action | None:
    """The action that the setpoints' moves amount to, if there is one."""
    first = len(spec.sensors)
    if None in state or None in next_state:  # type: ignore[comparison-overlap, unused-ignore]
        return None
    moves = tuple([round(new - old, 12) for old, new in zip(state[first:], next_state[first:], strict=True)])
    if spec.actions is None:
        return moves
    for index, changes in enumerate(spec.actions.values()):
        for move, change, actuator in zip(moves, changes, spec.actuators, strict=True):
            if abs(move - change) > SAME_CHANGE * actuator.max_step:
                break
        else:
            return index
    return None


def action_label(spec: ShieldSpec, action: StoredAction | None) -> str | dict[str, float] | None:
    """As in the API: an action's name, or each actuator's change."""
    if action is None:
        return None
    if isinstance(action, int):
        names = list(spec.actions or ())
        return names[action] if 0 <= action < len(names) else f"no action {action}"
    return {actuator.name: change for actuator, change in zip(spec.actuators, action, strict=False)}
