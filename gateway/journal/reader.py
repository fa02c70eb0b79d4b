"""Reads a journal: beside a running service, from a copy, or in a read-only folder."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from gateway.errors import UserError
from gateway.journal import storage
from gateway.journal.records import DecisionRecord, Event, Kind, Record, StartRecord
from gateway.journal.storage import Head

Row = tuple[int, str, bytes, bytes]
"""Position, kind, body and hash, as stored."""

_SELECT = "SELECT position, CAST(kind AS TEXT), CAST(body AS BLOB), CAST(hash AS BLOB) FROM records"
_BATCH = 500  # rows per read transaction: a long one would make the writer's log grow


class Damaged(UserError):
    """SQLite cannot read the file, or a record in it is not one."""


class Resumption(NamedTuple):
    """What a restart takes over from the runs before."""

    last_step: int | None
    mode: str | None
    lockout: str | None
    start: StartRecord | None


class Run(NamedTuple):
    """One run of the service: the records after its start, up to the next."""

    start: StartRecord
    after: int
    upto: int


class Reader:
    """Sees the journal in a data folder as it was when opened. Use it from one thread at a time."""

    def __init__(self, data: Path) -> None:
        self.path = data if data.is_file() else data / storage.FILE_NAME
        if not self.path.is_file():
            raise UserError(f"There is no journal in {data}. `gateway serve` or `gateway import` makes one.")
        try:
            self._connection = _connect(self.path)
            try:
                storage.check_format(self._connection, self.path)
                self.head: Head = storage.read_head(self._connection)
            except BaseException:
                self.close()
                raise
        except sqlite3.Error as error:
            raise Damaged(f"Cannot read the journal {self.path}: {error}.") from error

    def rows(self, after: int = 0, upto: int | None = None) -> Iterator[Row]:
        """The stored rows past position `after`, in order, in flat memory."""
        while batch := self._select(
            f"position > ? AND position <= ? ORDER BY 1 LIMIT {_BATCH}", after, self._end(upto)
        ):
            yield from batch
            after = batch[-1][0]

    def records(self, after: int = 0, upto: int | None = None) -> Iterator[tuple[int, Record]]:
        """Each record with its position."""
        return self._decoded(self.rows(after, upto))

    def rare_rows(self, upto: int | None = None) -> list[Row]:
        """The rows of all starts and events, without a scan."""
        return sorted(self._rare("position <= ?", self._end(upto)))

    def events(self, *kinds: str, after: int = 0, upto: int | None = None) -> list[tuple[int, Event]]:
        """The events of these kinds with their positions, in order, without a scan."""
        where = "kind = ? AND position > ? AND position <= ?"
        rows = sorted(row for kind in kinds for row in self._rare(where, kind, after, self._end(upto)))
        return cast("list[tuple[int, Event]]", list(self._decoded(rows)))

    def runs(self) -> list[Run]:
        starts = cast("list[tuple[int, StartRecord]]", self.events("start"))
        ends = [*(position - 1 for position, _ in starts[1:]), self.head.position]
        return [Run(start, position, end) for (position, start), end in zip(starts, ends, strict=False)]

    def last_event(self, *kinds: str, upto: int | None = None) -> Event | None:
        """The latest event of any of these kinds, without a scan."""
        where = "kind = ? AND position <= ? ORDER BY position DESC LIMIT 1"
        rows = [row for kind in kinds for row in self._rare(where, kind, self._end(upto))]
        return cast("Event", next(self._decoded([max(rows)]))[1]) if rows else None

    def last_start(self, upto: int | None = None) -> StartRecord | None:
        return cast("StartRecord | None", self.last_event("start", upto=upto))

    def last_decision(self, upto: int | None = None) -> tuple[int, DecisionRecord] | None:
        rows = self._select("kind = 'decision' AND position <= ? ORDER BY 1 DESC LIMIT 1", self._end(upto))
        return cast("tuple[int, DecisionRecord] | None", next(self._decoded(rows), None))

    def head_at(self, position: int) -> Head | None:
        """The head as it was at that position, if the record is here. This verifies nothing."""
        rows = self._select("position = ?", position)
        return Head(position, rows[0][3]) if rows else storage.GENESIS if position == 0 else None

    def resumption(self) -> Resumption:
        decision, archive = self.last_decision(), self.last_event(Kind.ARCHIVE)
        mode, lock = self.last_event(Kind.MODE), self.last_event(Kind.LOCK_OUT, Kind.REARM)
        return Resumption(
            last_step=decision[1].step if decision else archive.details["last_step"] if archive else None,
            mode=mode.details["mode"] if mode else None,
            lockout=lock.details.get("why") or "locked out" if lock and lock.kind == Kind.LOCK_OUT else None,
            start=self.last_start(),
        )

    def _end(self, upto: int | None) -> int:
        return self.head.position if upto is None else min(upto, self.head.position)

    def _rare(self, where: str, *values: Any) -> list[Row]:
        return self._query(f"{_SELECT} INDEXED BY rare WHERE {storage.IS_RARE} AND {where}", values)

    def _select(self, where: str, *values: Any) -> list[Row]:
        return self._query(f"{_SELECT} WHERE {where}", values)

    def _query(self, sql: str, values: tuple[Any, ...]) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise Damaged(f"Cannot read the journal {self.path}: {error}.") from error

    def _decoded(self, rows: Iterable[Row]) -> Iterator[tuple[int, Record]]:
        for position, kind, body, _ in rows:
            try:
                record = storage.decode(kind, body)
            except (ValueError, TypeError) as error:
                raise Damaged(f"Record {position} of {self.path} is damaged. `gateway audit` tells more.") from error
            yield position, record

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _connect(path: Path) -> sqlite3.Connection:
    # SQLite shares an index of its log through the -shm file. Where there is none and none can be made, no writer is
    # at work either: keep that index in memory, or do without if there is no log.
    path = path.resolve()
    alone = not os.access(path.parent, os.W_OK) and not Path(f"{path}-shm").exists()
    options = "" if not alone else "&vfs=unix-none" if Path(f"{path}-wal").exists() else "&immutable=1"
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro{options}", uri=True, check_same_thread=False)
    if alone:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection
