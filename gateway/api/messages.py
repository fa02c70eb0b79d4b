"""Requests as they arrive, checked and turned into what the service takes."""

import reprlib
from collections.abc import Callable, Collection
from typing import Any

import orjson

from gateway.plantfile import PlantFile
from gateway.service.control.inbox import Refused
from gateway.shield.spec import Action

MAX_BYTES = 16 * 1024
"""Of a request's body or a WebSocket message."""
MAX_NOTE = 1000
"""Characters."""


def fields(body: bytes | str, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    try:
        found = orjson.loads(body.removeprefix(b"\xef\xbb\xbf") if isinstance(body, bytes) else body)
    except orjson.JSONDecodeError as error:
        raise Refused("malformed", f"The request is not JSON: {error}.") from None
    if not isinstance(found, dict) or any(key not in found for key in required):
        raise Refused("malformed", f"The request must be a JSON object with {' and '.join(required)}.")
    for key in found:
        if key not in required and key not in optional:
            known = ", ".join((*required, *optional))
            raise Refused("malformed", f"The request has an unknown key, {reprlib.repr(key)}. Known: {known}.")
    return found


def order(body: bytes, key: str, choices: Collection[str] | None) -> tuple[str, str]:
    """An operator's choice, and the note that goes with it."""
    found = fields(body, [key], ["note"])
    choice, note = found[key], found.get("note") or ""
    if not isinstance(choice, str) or (choices is not None and choice not in choices):
        raise Refused("malformed", f"{key} must be {' or '.join(choices or ['text'])}, not {reprlib.repr(choice)}.")
    if not isinstance(note, str) or len(note) > MAX_NOTE:
        raise Refused("malformed", f"A note is text of at most {MAX_NOTE} characters.")
    return choice, note


class Proposals:
    def __init__(self, file: PlantFile, check: Callable[[Action], Action]) -> None:
        self._indexes = None if file.actions is None else {name: index for index, name in enumerate(file.actions)}
        self._actuators, self._check = list(file.actuators), check

    def read(self, body: bytes | str) -> tuple[int, Action]:
        found = fields(body, ("step", "action"))
        if type(found["step"]) is not int:
            raise Refused("malformed", f"step must be a whole number, not {reprlib.repr(found['step'])}.")
        try:
            return found["step"], self._check(self._action(found["action"]))
        except ValueError as error:
            raise Refused("malformed", f"{error}.") from None

    def _action(self, given: Any) -> Action:
        if self._indexes is not None:
            if type(given) is int:
                return given
            if isinstance(given, str) and given in self._indexes:
                return self._indexes[given]
            raise ValueError(
                f"{reprlib.repr(given)} is not an action. Give one of {', '.join(self._indexes)}, or its index"
            )
        if not isinstance(given, dict) or any(
            name not in self._actuators or type(change) not in (int, float) for name, change in given.items()
        ):
            expected = f"an object with a number for any of {', '.join(self._actuators)}"
            raise ValueError(f"Actions are continuous here: give {expected}, not {reprlib.repr(given)}")
        return tuple(float(given.get(name, 0.0)) for name in self._actuators)
