"""The append-only, hash-chained record of all that the gateway saw and did.

`records` says what to write when. `Writer` and `Reader` are the only ways in and out. `recall` feeds a shield, and
`experience` gives arrays to learners.
"""

from gateway.journal.reader import Reader, Resumption
from gateway.journal.records import DecisionRecord, Event, ImportedRecord, Kind, OutcomeRecord, Record, StartRecord
from gateway.journal.storage import FILE_NAME, Head
from gateway.journal.writer import JournalFailed, JournalInUse, Writer

__all__ = [
    "FILE_NAME",
    "DecisionRecord",
    "Event",
    "Head",
    "ImportedRecord",
    "JournalFailed",
    "JournalInUse",
    "Kind",
    "OutcomeRecord",
    "Reader",
    "Record",
    "Resumption",
    "StartRecord",
    "Writer",
]
