"""The one writer of a journal."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from gateway.errors import UserError
from gateway.journal import storage
from gateway.journal.records import Event, Kind, Record
from gateway.journal.storage import Head

MAX_WAITING = 100_000
"""Records held in memory while the disk fails: about 40 MB, or 80 minutes at a period of 0.1 s."""


class JournalInUse(UserError):
    """Another process has the writer's lock."""


class JournalFailed(UserError):
    """A commit failed. Its records still wait, and the next commit tries them again."""


class Writer:
    """Creates or continues the journal in a data folder, and holds its lock until closed.

    `append` never touches the disk. `commit` does, and may run in another thread while `append` goes on. To know
    that a record has landed, compare its position with `head.position`.
    """

    def __init__(self, data: Path) -> None:
        self.path = data / storage.FILE_NAME
        data.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            try:
                opened.enter_context(FileLock(f"{self.path}.lock", timeout=0, thread_local=False))
                self._connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
                opened.callback(self._connection.close)
                self._prepare()
                self.head: Head = storage.read_head(self._connection)
                """The last record that was committed."""
            except Timeout:
                raise JournalInUse(f"Another gateway is using {data}. A journal has one writer at a time.") from None
            except sqlite3.Error as error:
                raise UserError(f"Cannot open the journal {self.path}: {error}.") from error
            self._opened = opened.pop_all()
        self.position = self.head.position
        """Of the last record that was appended."""
        self._waiting: deque[tuple[int, str, bytes]] = deque()
        self._lost = 0
        self._sync = True
        self._appending = threading.Lock()
        self._committing = threading.Lock()

    def _prepare(self) -> None:
        execute = self._connection.execute
        if not execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            storage.create(self._connection)
        storage.check_format(self._connection, self.path)
        storage.renew_views(self._connection)
        execute("PRAGMA journal_mode = WAL")
        execute("PRAGMA synchronous = FULL")
        execute("PRAGMA fullfsync = ON")  # macOS otherwise leaves a commit in the drive's cache
        execute("PRAGMA journal_size_limit = 16000000")

    def append(self, record: Record) -> int:
        """Queues a record and returns its position. With `MAX_WAITING` queued it is dropped, and a gap will say so."""
        kind, body = storage.encode(record)
        with self._appending:
            # Events are few, and a lock-out must outlast a full disk, so they get more room than steps.
            if len(self._waiting) >= MAX_WAITING * (2 if isinstance(record, Event) else 1):
                self._lost += 1
                return self.position
            if self._lost and len(self._waiting) < MAX_WAITING:
                details = {"why": "the journal could not be written", "lost": self._lost}
                self._queue(*storage.encode(Event(time.time(), Kind.GAP, details)))
                self._lost = 0
            return self._queue(kind, body)

    def _queue(self, kind: str, body: bytes) -> int:
        self.position += 1
        self._waiting.append((self.position, kind, body))
        return self.position

    @property
    def waiting(self) -> int:
        """How many records have not been committed."""
        return len(self._waiting)

    def commit(self, *, sync: bool = True) -> None:
        """Writes all waiting records, or none and raises `JournalFailed`.

        With `sync` they, and all before them, outlive a power cut. Without, they outlive this process.
        """
        with self._committing:
            with self._appending:
                batch = list(self._waiting)
            if not batch:
                return
            digest, rows = self.head.hash, []
            for position, kind, body in batch:
                digest = storage.link(digest, position, kind, body)
                rows.append((position, kind, body, digest))
            try:
                self._insert(rows, sync)
            except sqlite3.Error as error:
                raise JournalFailed(f"Cannot write the journal {self.path}: {error}.") from error
            self.head = Head(rows[-1][0], digest)
            for _ in batch:
                self._waiting.popleft()

    def _insert(self, rows: list[tuple[int, str, bytes, bytes]], sync: bool) -> None:
        connection = self._connection
        self._set_sync(sync)
        if len(rows) == 1:  # a statement is a transaction by itself
            connection.execute(storage.INSERT, rows[0])
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.executemany(storage.INSERT, rows)

    def get_ready(self, *, sync: bool) -> None:
        """Does now, while there is time, the part of a `commit` with this `sync` that needs no record."""
        with self._committing, suppress(sqlite3.Error):  # the commit tries again, and reports it
            self._set_sync(sync)

    def _set_sync(self, sync: bool) -> None:
        if sync != self._sync:
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            self._sync = sync

    def write(self, record: Record) -> int:
        """Appends a record, makes it durable, and returns its position."""
        return self.write_all([record])

    def write_all(self, records: Iterable[Record]) -> int:
        """Appends any number of records and makes them durable, all or none. Returns the last one's position."""
        encoded = [storage.encode(record) for record in records]
        with self._appending:
            first = self.position + 1
            self._waiting.extend([(first + index, *each) for index, each in enumerate(encoded)])
            position = self.position = self.position + len(encoded)
        self.commit()
        return position

    def drop_steps(self, upto: int, event: Event) -> None:
        """Deletes the steps up to a position along with journaling why. Only for those that are safe in an archive."""
        self.commit()
        kind, body = storage.encode(event)
        head = Head(self.position + 1, storage.link(self.head.hash, self.position + 1, kind, body))
        execute = self._connection.execute
        try:
            with self._connection:
                execute("BEGIN IMMEDIATE")
                execute(storage.INSERT, (head.position, kind, body, head.hash))
                execute("DROP TRIGGER no_delete")
                execute(f"DELETE FROM records WHERE position <= ? AND NOT ({storage.IS_RARE})", (upto,))
                execute(storage.NO_DELETE)
            self.head, self.position = head, head.position
            execute("VACUUM")
        except sqlite3.Error as error:
            raise JournalFailed(f"Cannot write the journal {self.path}: {error}.") from error

    def close(self) -> None:
        """Commits what waits. The lock is let go even if that raises `JournalFailed`."""
        with self._opened:
            self.commit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
