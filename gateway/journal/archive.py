"""Moves old steps into a journal of their own, and leaves a chain that can still be audited."""

from collections.abc import Iterable
from hashlib import sha256

from gateway.journal import storage
from gateway.journal.reader import Row


def digest(rows: Iterable[Row]) -> str:
    """Vouches for the starts and events that stay behind, whose neighbours in the chain are gone."""
    total = sha256()
    for position, kind, body, stored in rows:
        total.update(storage.link(stored, position, kind, body))
    return total.hexdigest()
