"""Walks the hash chain, and locates what was edited, removed, inserted or reordered."""

from collections.abc import Callable, Collection, Iterator
from functools import cache

from pydantic import TypeAdapter

from gateway.audit.findings import Findings
from gateway.journal import Event, Head, Kind, Reader, Record, storage
from gateway.journal.archive import digest
from gateway.journal.reader import Damaged, Row

RULE = "integrity"
_BEFORE_ANY = -(2**63)


class Chain:
    def __init__(self, reader: Reader, published: Collection[Head], findings: Findings) -> None:
        self._reader = reader
        self._published = sorted(set(published))
        self._findings = findings
        self._suspect: int | None = None
        """The latest record that failed its hash. Anything may be in it, so its types are checked."""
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
                    if position == self._suspect:
                        _validator(type(record)).validate_python(record, strict=True)
                except (ValueError, TypeError):
                    self._findings.add(RULE, f"record {position} cannot be read", position)
                else:
                    yield position, record
        except Damaged as error:
            self._findings.add(RULE, str(error))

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
                self._findings.add(RULE, f"{_name(last + 1, position - 1)} been removed", last + 1)
            elif link(previous, position, kind, body) != stored:
                if broken and broken[1] != last:
                    self._report(*broken)
                    broken.clear()
                self._suspect = position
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
            self._findings.add(RULE, message, last + 1)

    def _kept_rows(self) -> list[Row]:
        """The starts and events that stayed behind when the steps around them were archived."""
        kept = digest([])
        try:
            archive: Event | None = self._reader.last_event(Kind.ARCHIVE)
            if archive:
                self.archived, kept = Head.parse(archive.details["head"]), archive.details["kept"]
        except (Damaged, KeyError, AttributeError) as error:
            self._findings.add(RULE, f"the journal's events cannot be looked up: {error}")
        rows = list(self._reader.rows(after=_BEFORE_ANY, upto=self.archived.position))
        if digest(rows) != kept:
            message = f"what stands before record {self.archived.position + 1} has been changed or inserted"
            self._findings.add(RULE, message, rows[0][0] if rows else None)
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
                self._findings.add(RULE, message, head.position)

    def _report(self, first: int, last: int) -> None:
        message = f"{_name(first, last)} been edited, inserted or moved, or the hash before was replaced"
        self._findings.add(RULE, message, first)


_validator: Callable[[type], TypeAdapter[Record]] = cache(TypeAdapter)


def _name(first: int, last: int) -> str:
    return f"record {first} has" if first == last else f"records {first} to {last} have"
