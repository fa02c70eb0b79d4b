"""Policies, and the JSON files that hold them. Loading one runs no code."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gateway.errors import UserError
from gateway.files import replacing
from gateway.shield.spec import Floats

FORMAT = "safety-gateway policy"
VERSION = 1
MAX_BYTES = 64 * 2**20
"""Several times the largest file that `gateway train` writes."""


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Table(_Part):
    """Takes the action that is listed for the nearest of its scaled states."""

    kind: Literal["table"] = "table"
    states: list[list[float]] = Field(min_length=1)
    choices: list[int]

    def fits(self, signals: int, actions: int) -> bool:
        return (
            len(self.states) == len(self.choices)
            and all(len(state) == signals for state in self.states)
            and all(0 <= choice < actions for choice in self.choices)
        )


class Layer(_Part):
    weights: list[list[float]]
    """A row for each input."""
    biases: list[float] = Field(min_length=1)


class Network(_Part):
    """Takes the action of the largest output, given the scaled state. The hidden layers use tanh."""

    kind: Literal["network"] = "network"
    layers: list[Layer] = Field(min_length=1)
    offsets: list[list[float]] = []
    """With these, the net has one output and runs once for each action, whose row is added to the first biases."""

    def fits(self, signals: int, actions: int) -> bool:
        width = signals
        for layer in self.layers:
            if len(layer.weights) != width or any(len(row) != len(layer.biases) for row in layer.weights):
                return False
            width = len(layer.biases)
        if not self.offsets:
            return width == actions
        return width == 1 and [len(row) for row in self.offsets] == [len(self.layers[0].biases)] * actions


class PolicyFile(_Part):
    format: str = FORMAT
    version: int = VERSION
    plant: str
    method: str
    settings: dict[str, int | float] = {}
    """How it was trained, for the record."""
    signals: dict[str, tuple[float, float]]
    """Each signal's range, which scales it to [0, 1]."""
    actions: dict[str, tuple[float, ...]]
    rule: Annotated[Table | Network, Field(discriminator="kind")]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if any(low >= high for low, high in self.signals.values()):
            raise ValueError("a signal's range is empty")
        if not self.rule.fits(len(self.signals), len(self.actions)):
            raise ValueError(f"its {self.rule.kind} does not fit its signals and actions")
        return self


class Policy:
    """Maps a state (the sensors, then the setpoints) to the index of an action."""

    def __init__(self, file: PolicyFile) -> None:
        self.file = file
        low, high = np.array(list(file.signals.values())).T
        self._low, self._span = low, high - low
        if isinstance(file.rule, Table):
            # The nearest p to x has the largest p.x - p.p/2, so a table is a network of one layer.
            states = np.array(file.rule.states)
            self._layers = [(np.ascontiguousarray(states.T), -(states**2).sum(axis=1) / 2)]
            self._choices = file.rule.choices
        else:
            self._layers = [(np.array(layer.weights), np.array(layer.biases)) for layer in file.rule.layers]
            if file.rule.offsets:
                weights, biases = self._layers[0]
                self._layers[0] = weights, biases + np.array(file.rule.offsets)
            self._choices = list(range(len(file.actions)))

    def __call__(self, state: Sequence[float] | Floats) -> int:
        values = (state - self._low) / self._span
        for weights, biases in self._layers[:-1]:
            values = np.tanh(values @ weights + biases)
        weights, biases = self._layers[-1]
        return self._choices[int((values @ weights + biases).argmax())]

    def check(self, signal_names: Iterable[str], actions: Mapping[str, Sequence[float]] | None) -> None:
        """Raise UserError unless the policy was made for these signals and actions, in this order.

        `actions` is each action's change of each actuator, or None where they are continuous.
        """
        made_for = f"The policy was made for another plant ({self.file.plant!r})"
        if actions is None:
            raise UserError(f"{made_for}: it picks from named actions, and this plant's actions are continuous.")
        for what, ours, theirs in (
            ("signals", list(self.file.signals), list(signal_names)),
            ("actions", list(self.file.actions), list(actions)),
        ):
            if ours != theirs:
                found = f"its {what} are {', '.join(ours)}; this plant's are {', '.join(theirs)}"
                hint = " The order counts: was the plant file reordered, or did a tool sort the policy's keys?"
                raise UserError(f"{made_for}: {found}.{hint if set(ours) == set(theirs) else ''}")
        for name, trained in self.file.actions.items():
            if len(trained) != len(actions[name]) or not all(map(math.isclose, trained, actions[name])):
                raise UserError(
                    f"{made_for}: there {name!r} changes the setpoints by {list(trained)}, "
                    f"and here by {list(actions[name])}."
                )

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.file.model_dump_json().encode() + b"\n")


def check_destination(path: Path) -> None:
    """Fail before the training and not after it, and never write a policy over a journal or a plant file."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"Cannot write {path}: {path.parent} is not a folder that you can write to.")
    if path.exists():
        start = b""
        if path.is_file():
            with path.open("rb") as stream:
                start = stream.read(200) or FORMAT.encode()
        if FORMAT.encode() not in start:
            raise UserError(f"{path} exists and is not a policy. Choose another name, or remove it first.")


def load_policy(path: str | Path) -> Policy:
    try:
        with Path(path).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the policy {path}: {error.strerror}.") from error
    not_a_policy = f"{path} is not a policy file from `gateway train`"
    if len(content) > MAX_BYTES:
        raise UserError(f"{not_a_policy}: it is larger than {MAX_BYTES // 2**20} MB.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{not_a_policy}, or it was cut short: it is not JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise UserError(f'{not_a_policy}: it does not say "format": "{FORMAT}".')
    if document.get("version") != VERSION:
        raise UserError(
            f"{path} is a policy of version {document.get('version')!r}, and this gateway reads version {VERSION}. "
            "Train it again, or upgrade the gateway."
        )
    try:
        return Policy(PolicyFile.model_validate(document))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UserError(f"The policy {path} is damaged: {place + ': ' if place else ''}{first['msg']}.") from error
