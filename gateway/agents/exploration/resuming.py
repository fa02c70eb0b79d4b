"""An explorer that goes on from a data folder: its map from the journal, and its place from a small file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gateway.agents.checkpoint import Checkpoint
from gateway.agents.exploration.explorer import Explorer, Place, resolutions
from gateway.agents.exploration.planners import Planner
from gateway.agents.problem import Problem
from gateway.agents.steps import read_steps
from gateway.journal.meaning import outline
from gateway.shield.spec import RuleBackup

PLACE_FILE = "explore.json"


def resume(data: Path, planner: Planner, seed: int) -> tuple[Explorer, Callable[[], None]]:
    """The explorer, and a function that saves its place."""
    plant, steps = read_steps(data)
    spec = outline(plant.text)  # loads no backup code
    problem = Problem(plant.name, replace(spec, backup=RuleBackup(plant.backup.rule)) if plant.backup.rule else spec)
    explorer = Explorer(problem, planner, resolutions(problem), seed)
    saved = Checkpoint(data / PLACE_FILE, plant.text.encode())
    explorer.resume(steps, Place(*saved.get("place")) if saved.get("place") else None)
    return explorer, lambda: saved.put("place", explorer.place)
