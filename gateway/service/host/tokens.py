"""Who may ask what: the agent's token, the operator's, and further operators' by name."""

import functools
import hashlib
import json
import re
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from gateway.errors import UserError
from gateway.files import replacing

AGENT, OPERATOR = "agent", "operator"
RESERVED = (AGENT, OPERATOR, "gateway", "plant")
"""Names that the journal already uses for who acted."""
NAMED_FILE = "operators.json"
FORMAT_VERSION = 1
MIN_LENGTH = 16
"""Characters of a token that the user put in the folder. A shorter one could be guessed."""


class Caller(NamedTuple):
    name: str
    operator: bool


class Tokens:
    """Needs the data folder to itself, which the journal's lock ensures. Named tokens are kept only as hashes."""

    def __init__(self, data: Path) -> None:
        self._path = data / NAMED_FILE
        self._own = {name: _digest(_read_or_make(data / f"{name}.token")) for name in (AGENT, OPERATOR)}
        if self._own[AGENT] == self._own[OPERATOR]:
            raise UserError(f"agent.token and operator.token in {data} are the same. Delete one to have it made anew.")
        self._adopt(self._load())

    def caller(self, token: str) -> Caller | None:
        """It is looked up by its hash, so the time that this takes gives nothing of a token away."""
        return self._callers.get(_digest(token))

    def issued(self) -> dict[str, str]:
        """When each named token was issued."""
        return {name: entry["issued"] for name, entry in self._named.items()}

    def change(self, change: str, name: str) -> str | None:
        """`issue` gives the new token, which is shown this once. `revoke` gives None."""
        if change == "issue":
            return self._issue(name)
        self._revoke(name)
        return None

    def _issue(self, name: str) -> str:
        if not re.fullmatch(r"\w[\w .@'-]{0,63}", name) or name != name.strip():
            raise UserError(
                "A token's name is up to 64 letters, digits, spaces and . @ ' - _, and starts with a letter or digit."
            )
        if name.casefold() in (each.casefold() for each in (*RESERVED, *self._named)):
            raise UserError(f"The name {name!r} is taken.")
        token = _new_token()
        entry = {"sha256": _digest(token), "issued": datetime.now(UTC).isoformat(timespec="seconds")}
        self._save(self._named | {name: entry})
        return token

    def _revoke(self, name: str) -> None:
        if name not in self._named:
            raise UserError(f"No token is called {name!r}. Issued: {', '.join(self._named) or 'none'}.")
        self._save({each: entry for each, entry in self._named.items() if each != name})

    def _load(self) -> dict[str, dict[str, str]]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["version"] != FORMAT_VERSION:
                raise UserError(f"{self._path} has format {stored['version']}, which this release cannot read.")
            return {
                name: {key: str(entry[key]) for key in ("sha256", "issued")} for name, entry in stored["tokens"].items()
            }
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"{self._path} is damaged. Delete it, and issue the named tokens again.") from error

    def _save(self, named: dict[str, dict[str, str]]) -> None:
        with replacing(self._path, private=True) as file:
            file.write(json.dumps({"version": FORMAT_VERSION, "tokens": named}, indent=2).encode())
        self._adopt(named)

    def _adopt(self, named: dict[str, dict[str, str]]) -> None:
        digests = {name: entry["sha256"] for name, entry in named.items()} | self._own
        self._named = named
        self._callers = {digest: Caller(name, name != AGENT) for name, digest in digests.items()}


def _new_token() -> str:
    return secrets.token_hex(32)


@functools.lru_cache(maxsize=16)  # every HTTP step brings the same one
def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _read_or_make(path: Path) -> str:
    if not path.exists():
        with replacing(path, private=True) as file:
            file.write(f"{_new_token()}\n".encode())
    token = path.read_text("utf-8-sig", "replace").strip()
    if len(token) < MIN_LENGTH or not (token.isascii() and token.isprintable()):
        raise UserError(
            f"{path} must hold one line of {MIN_LENGTH} or more ASCII characters. Delete it to get a new one."
        )
    return token
