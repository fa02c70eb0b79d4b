"""The format on disk: one table, the encoding of a record, and the hash chain."""

import sqlite3
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from gateway.errors import UserError
from gateway.journal.records import DecisionRecord, Event, ImportedRecord, OutcomeRecord, Record, StartRecord

FILE_NAME = "journal.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"SGWJ")

TYPES: dict[str, Callable[..., Record]] = {
    "start": StartRecord,
    "decision": DecisionRecord,
    "outcome": OutcomeRecord,
    "imported": ImportedRecord,
}
KINDS = {type_: kind for kind, type_ in TYPES.items()}

# Only starts and events are indexed, so a step touches no index. A query has to repeat this term to use it.
IS_RARE = "kind NOT IN ('decision', 'outcome', 'imported')"


def _view(name: str, kind: str, fields: tuple[str, ...]) -> str:
    columns = ", ".join(f"json_extract(body, '$[{index}]') AS \"{field}\"" for index, field in enumerate(fields))
    return f"CREATE VIEW {name} AS SELECT position, {columns} FROM records WHERE kind = '{kind}'"


VIEWS = {
    "decisions": _view("decisions", "decision", DecisionRecord._fields),
    "outcomes": _view("outcomes", "outcome", OutcomeRecord._fields),
}
NO_DELETE = "CREATE TRIGGER no_delete BEFORE DELETE ON records BEGIN SELECT RAISE(ABORT, 'append-only'); END"
SCHEMA = (
    "CREATE TABLE records (position INTEGER PRIMARY KEY, kind TEXT NOT NULL, body TEXT NOT NULL, hash BLOB NOT NULL)",
    f"CREATE INDEX rare ON records (kind, position) WHERE {IS_RARE}",
    "CREATE TRIGGER no_update BEFORE UPDATE ON records BEGIN SELECT RAISE(ABORT, 'append-only'); END",
    NO_DELETE,
    *VIEWS.values(),
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
INSERT = "INSERT INTO records VALUES (?, ?, CAST(? AS TEXT), ?)"


class Head(NamedTuple):
    """A record's position and hash, which vouch for all records up to it. Published as `POSITION:HEX`."""

    position: int
    hash: bytes

    def __str__(self) -> str:
        return f"{self.position}:{self.hash.hex()}"

    @classmethod
    def parse(cls, text: str) -> "Head":
        position, _, digits = text.strip().partition(":")
        try:
            head = cls(int(position), bytes.fromhex(digits))
        except ValueError:
            head = None
        if head is None or head.position < 0 or len(head.hash) != len(GENESIS.hash):
            raise UserError(f"{text!r} is not a head. Expected a position, a colon and 64 hex digits, as in the logs.")
        return head


GENESIS = Head(0, bytes(32))


def link(previous: bytes, position: int, kind: str, body: bytes) -> bytes:
    """The hash of a record, given the hash of the one before."""
    return sha256(b"%b%d\n%b\n%b" % (previous, position, kind.encode(), body)).digest()


def encode(record: Record) -> tuple[str, bytes]:
    fields: list[Any]
    if isinstance(record, Event):
        if record.kind in TYPES:
            raise ValueError(f"an event cannot be called {record.kind!r}")
        kind, fields = str(record.kind), [record.time, dict(record.details)]
    else:
        kind, fields = KINDS[type(record)], list(record)
        if isinstance(record, DecisionRecord):
            fields[_VERDICTS] = [each[:4] for each in record.verdicts]
    return kind, orjson.dumps(fields, default=list, option=orjson.OPT_SERIALIZE_NUMPY)


_VERDICTS = DecisionRecord._fields.index("verdicts")


def decode(kind: str, body: bytes) -> Record:
    """Raises ValueError or TypeError for a body that is not a record."""
    if type_ := TYPES.get(kind):
        return type_(*orjson.loads(body))
    time, details = orjson.loads(body)
    return Event(float(time), kind, dict(details))


def create(connection: sqlite3.Connection) -> None:
    connection.executescript(f"BEGIN; {'; '.join(SCHEMA)}; COMMIT")


def renew_views(connection: sqlite3.Connection) -> None:
    """So that they show the fields that records have gained since the journal was made."""
    present = dict(connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'view'"))
    for name, view in VIEWS.items():
        if present.get(name) != view:
            connection.executescript(f"BEGIN; DROP VIEW IF EXISTS {name}; {view}; COMMIT")


def check_format(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise UserError(f"{path} is not a gateway's journal.")
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version != FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, and this release reads format {FORMAT_VERSION}. Upgrade it.")


def read_head(connection: sqlite3.Connection) -> Head:
    row = connection.execute("SELECT position, CAST(hash AS BLOB) FROM records ORDER BY 1 DESC LIMIT 1").fetchone()
    return Head(*row) if row else GENESIS
