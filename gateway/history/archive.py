"""Moves old steps into a journal of their own, and leaves a chain that can still be audited."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from gateway.errors import UserError
from gateway.history.offline import event_by_user, printable, sole_writer
from gateway.journal import DecisionRecord, Head, Kind, Reader, storage
from gateway.journal.chain import Chain, digest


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

    def refuse(*_: object) -> NoReturn:
        raise UserError(f"The chain of {reader.path} is broken, so nothing was archived. Run `gateway audit`.")

    chain, upto, last_step = Chain(reader, refuse), 0, None
    for position, record in chain.records():
        if chain.suspect is not None:
            refuse()
        if isinstance(record, DecisionRecord):
            if record.time >= before:
                break
            last_step = record.step
        upto = position
    head = reader.head_at(upto)
    if last_step is None or head is None:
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
