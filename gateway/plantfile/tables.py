"""The tables of a plant file and their keys."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from gateway.plantfile.values import (
    Bounds,
    Endpoint,
    Function,
    Label,
    Node,
    Number,
    Period,
    Range,
    Takeover,
    Text,
    Variable,
)


class Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)


class Security(Table):
    """Its presence means SignAndEncrypt. Paths are relative to the plant file."""

    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = "Basic256Sha256"
    certificate: Label
    private_key: Label
    server_certificate: Label | None = None
    trusted: Label | None = None
    user: Label | None = None
    password_env: Variable | None = None
    password_file: Label | None = None
    user_certificate: Label | None = None
    user_private_key: Label | None = None


class Plant(Table):
    endpoint: Endpoint
    period: Period
    takeover: Takeover | None = None
    sequence_node: Node | None = None
    ack_node: Node | None = None
    heartbeat_node: Node | None = None
    permit_node: Node | None = None
    auto_resume: bool = False
    allow_insecure: bool = False
    security: Security | None = None

    @property
    def seconds(self) -> float | None:
        """The period, or None in lockstep."""
        return None if isinstance(self.period, str) else self.period

    @property
    def watchdog(self) -> float | None:
        """Seconds until the plant acts on a still heartbeat, or None where it never does."""
        return None if self.seconds is None or isinstance(self.takeover, str) else self.takeover

    @property
    def held_steps(self) -> int:
        """Extra steps for which a command stands if the gateway dies. With a period, one may always land late."""
        if self.seconds is None:
            return 0
        return max(1, math.ceil(round((self.watchdog or 0) / self.seconds, 9)))


class Signal(Table):
    node: Node
    range: Range
    valid: Bounds | None = None
    unit: Label | None = None
    historian_tag: Label | None = None


class Actuator(Signal):
    max_step: Annotated[Number, Field(gt=0)]
    fallback: Number | None = None


class Safety(Table):
    reward: Text | None = None
    reward_node: Node | None = None
    threshold: Number | None = None
    limits: list[Text] = Field(default_factory=list)
    known_safe: Text
    handover: Literal["on_critical", "on_veto"] = "on_critical"
    on_surprise: Literal["lock_out", "relearn"] = "lock_out"
    estimator: Literal["rollout", "local-quadratic"] = "rollout"
    accept_unsafe_estimator: bool = False


class Pid(Table):
    """Parallel form on setpoint minus sensor. Time is in seconds with a period, and in steps in lockstep."""

    sensor: Text
    setpoint: Number
    kp: Number
    ki: Number = 0.0
    kd: Number = 0.0


class PlantController(Table):
    mode_node: Node
    remote: bool | int
    local: bool | int


class Backup(Table):
    rule: Text | None = None
    pid: dict[str, Pid] = Field(default_factory=dict)
    change: dict[str, Text] = Field(default_factory=dict)
    python: Function | None = None
    policy: Label | None = None
    plant: PlantController | None = None
    hold: Annotated[int, Field(ge=1, le=1_000_000)] = 1


class Tables(Table):
    name: Label
    plant: Plant
    sensors: Annotated[dict[str, Signal], Field(min_length=1)]
    actuators: Annotated[dict[str, Actuator], Field(min_length=1)]
    actions: Annotated[dict[str, dict[str, Number]], Field(min_length=1)] | None = None
    safety: Safety
    backup: Backup


class PlantFile(Tables):
    """A plant file that has passed every check."""

    text: str
    folder: Path
    """Where its relative paths start."""

    @property
    def signals(self) -> dict[str, Signal]:
        """In the order of the state: the sensors, then the actuators."""
        return {**self.sensors, **self.actuators}

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.sensors, *self.actuators)

    @property
    def changes(self) -> dict[str, tuple[float, ...]] | None:
        """Each action's change for each actuator. None where actions are continuous."""
        if self.actions is None:
            return None
        return {name: tuple(moves.get(each, 0.0) for each in self.actuators) for name, moves in self.actions.items()}
