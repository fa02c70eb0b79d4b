"""Walks the hash chain, and locates what was edited, removed, inserted or reordered."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from hashlib import sha256
from typing import Any

from gateway.journal import storage
from gateway.journal.reader import Damaged, Reader, Row
from gateway.journal.records import Event, Kind, Record
from gateway.journal.storage import Head

_BEFORE_ANY = -(2**63)


def digest(rows: Iterable[Row]) -> str:
    """Vouches for the starts and events that an archive leaves behind, whose neighbours in the chain are gone."""
    total = sha256()
    for position, kind, body, stored in rows:
        total.update(storage.link(stored, position, kind, body))
    return total.hexdigest()


class Chain:
    """`on_break` is told what is wrong and, where that is known, at which position."""

    def __init__(
        self, reader: Reader, on_break: Callable[[str, int | None], None], published: Collection[Head] = ()
    ) -> None:
        self._reader, self._on_break = reader, on_break
        self._published = sorted(set(published))
        self.suspect: int | None = None
        """The latest record that failed its hash. A run of them is reported as one, once it has ended."""
        self.archived = storage.GENESIS
        """The steps up to this head are in an archive, so the chain is checked from here on."""
        self.confirmed: list[Head] = []
        """The published heads that the chain bears out."""

    def records(self) -> Iterator[tuple[int, Record]]:
        """Every record that can be read, sound or not."""
        try:
            for position, kind, body, _ in self._rows():
                try:
                    record = storage.decode(kind, body)
                    if position == self.suspect:  # Anything may be in it.
                        _type_check(kind)(record)
                except (ValueError, TypeError):
                    self._on_break(f"record {position} cannot be read", position)
                else:
                    yield position, record
        except Damaged as error:
            self._on_break(str(error), None)

    def _rows(self) -> Iterator[Row]:
        yield from self._kept_rows()
        wanted: dict[int, list[Head]] = {}
        for head in self._published:
            wanted.setdefault(head.position, []).append(head)
        last, previous = self.archived
        self._compare(wanted.get(last, []), previous)
        broken: list[int] = []  # the first and last of a run of records that do not match their hashes
        link = storage.link
        for row in self._reader.rows(after=last):
            position, kind, body, stored = row
            if position != last + 1:
                self._on_break(f"{_name(last + 1, position - 1)} been removed", last + 1)
            elif link(previous, position, kind, body) != stored:
                if broken and broken[1] != last:
                    self._report(*broken)
                    broken.clear()
                self.suspect = position
                broken[:] = (broken[0] if broken else position), position
            if position in wanted:
                self._compare(wanted[position], stored)
            last, previous = position, stored
            yield row
        if broken:
            self._report(*broken)
        if self._published and self._published[-1].position > last:
            message = (
                f"the journal ends at record {last}, but {self._published[-1]} was published: its tail was cut off"
            )
            self._on_break(message, last + 1)

    def _kept_rows(self) -> list[Row]:
        """The starts and events that stayed behind when the steps around them were archived."""
        kept = digest([])
        try:
            if archive := self._reader.last_event(Kind.ARCHIVE):
                self.archived, kept = Head.parse(archive.details["head"]), archive.details["kept"]
        except (Damaged, KeyError, AttributeError) as error:
            self._on_break(f"the journal's events cannot be looked up: {error}", None)
        rows = list(self._reader.rows(after=_BEFORE_ANY, upto=self.archived.position))
        if digest(rows) != kept:
            message = f"what stands before record {self.archived.position + 1} has been changed or inserted"
            self._on_break(message, rows[0][0] if rows else None)
        return rows

    def _compare(self, heads: list[Head], stored: bytes) -> None:
        for head in heads:
            if head.hash == stored:
                self.confirmed.append(head)
            else:
                message = (
                    f"record {head.position} does not have the published hash: the chain was rewritten at or before "
                    "it, or the head is another journal's"
                )
                self._on_break(message, head.position)

    def _report(self, first: int, last: int) -> None:
        message = f"{_name(first, last)} been edited, inserted or moved, or the hash before was replaced"
        self._on_break(message, first)


@cache
def _type_check(kind: str) -> Callable[[Record], object]:
    from pydantic import TypeAdapter  # slow to load, and only a broken chain needs it

    type_: Any = storage.TYPES.get(kind, Event)
    return partial(TypeAdapter(type_).validate_python, strict=True)


def _name(first: int, last: int) -> str:
    return f"record {first} has" if first == last else f"records {first} to {last} have"
