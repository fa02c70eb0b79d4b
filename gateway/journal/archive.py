"""Moves old steps into a journal of their own, and leaves a chain that can still be audited."""

import os
import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from gateway.errors import UserError
from gateway.journal import storage
from gateway.journal.offline import event_by_user, printable, sole_writer
from gateway.journal.reader import Reader, Row
from gateway.journal.records import DecisionRecord, Kind
from gateway.journal.storage import Head


def digest(rows: Iterable[Row]) -> str:
    """Vouches for the starts and events that stay behind, whose neighbours in the chain are gone."""
    total = sha256()
    for position, kind, body, stored in rows:
        total.update(storage.link(stored, position, kind, body))
    return total.hexdigest()


def archive(data: Path, before: float, to: Path) -> Head:
    """Copies the journal, up to the first step at or after `before`, to the file `to`. Then drops those steps.

    Returns the archive's head. The starts and events stay, so modes, lock-outs and exclusions stand.
    """
    Reader(data).close()
    if to.exists() or not to.parent.is_dir():
        raise UserError(f"Cannot archive to {to}: give a new file in a folder that exists.")
    with sole_writer(data) as writer:
        with Reader(data) as reader:
            head, last_step = _cut(reader, before)
            event = event_by_user(
                Kind.ARCHIVE,
                head=str(head),
                kept=digest(reader.rare_rows(upto=head.position)),
                last_step=last_step,
                to=printable(to.name),
            )
            _copy(reader, head.position, to)
        writer.drop_steps(head.position, event)
    return head


def _cut(reader: Reader, before: float) -> tuple[Head, int]:
    """Checks the chain on the way: an archive's head would otherwise vouch for what was tampered with."""
    earlier = reader.last_event(Kind.ARCHIVE)
    head, last_step = Head.parse(earlier.details["head"]) if earlier else storage.GENESIS, None
    sound = not earlier or digest(reader.rows(upto=head.position)) == earlier.details["kept"]
    for position, kind, body, stored in reader.rows(after=head.position):
        if not sound or position != head.position + 1 or storage.link(head.hash, position, kind, body) != stored:
            raise UserError(f"The chain of {reader.path} is broken, so nothing was archived. Run `gateway audit`.")
        if isinstance(record := storage.decode(kind, body), DecisionRecord):
            if record.time >= before:
                break
            last_step = record.step
        head = Head(position, stored)
    if last_step is None:
        raise UserError(f"{reader.path} has no step before that time, so there is nothing to archive.")
    if reader.events(Kind.ARCHIVE, after=head.position):  # Without that event, the new archive would fail its audit.
        raise UserError("Give a time after the last archive was made.")
    return head, last_step


def _copy(reader: Reader, upto: int, to: Path) -> None:
    with tempfile.TemporaryDirectory(dir=to.parent, prefix=".") as scratch:
        partial = Path(scratch, storage.FILE_NAME)
        try:
            with closing(sqlite3.connect(partial)) as connection:
                storage.create(connection)
                with connection:
                    connection.executemany(storage.INSERT, reader.rows(upto=upto))
        except sqlite3.Error as error:
            raise UserError(f"Cannot write {to}: {error}. Nothing was archived.") from error
        partial.replace(to)
    folder = os.open(to.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # The steps are about to be deleted here, so the new name has to outlive a power cut.
    finally:
        os.close(folder)
