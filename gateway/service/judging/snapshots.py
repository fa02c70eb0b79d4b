"""The shield's experience on disk, so that a restart need not read the whole journal. It is only a cache."""

from functools import partial
from pathlib import Path

import numpy as np
import structlog

from gateway.files import replacing
from gateway.journal import Head, Reader, Writer
from gateway.journal.meaning import plant_files, plant_of
from gateway.journal.recall import can_resume, recall
from gateway.plantfile import PlantFile, data_conflict, safety_changes
from gateway.service.host.worker import Job, Worker
from gateway.service.judging.fingerprint import fingerprint
from gateway.shield.learning.memory import Arrays
from gateway.shield.shield import Shield
from gateway.shield.spec import ShieldSpec

FILE_NAME = "experience.npz"
FORMAT_VERSION = 2
INTERVAL = 40_000
"""Records between snapshots. A restart reads this many in about a second."""
JUDGING_ONLY = (
    "actions",
    "backup.hold",
    "backup.pid",
    "backup.policy",
    "backup.python",
    "backup.rule",
    "safety.estimator",
    "safety.handover",
    "safety.known_safe",
    "safety.limits",
    "safety.on_surprise",
    "safety.threshold",
)
"""Keys of the plant file that bear on safety, but not on what is learned from a journal."""
LEARNING_CODE = " ".join(
    (
        fingerprint("gateway.journal.recall", within="gateway.journal"),
        fingerprint("gateway.plantfile.changes", within="gateway.plantfile.changes"),
        fingerprint("gateway.shield.learning.experience", within="gateway.shield"),
    )
)
"""What chooses the transitions to recall, and what makes experience of them."""

log = structlog.get_logger()


class Snapshots:
    def __init__(self, data: Path, file: PlantFile) -> None:
        self._path, self._file = data / FILE_NAME, file
        self._made_by = f"{FORMAT_VERSION} {LEARNING_CODE}"
        self._worker = Worker("snapshots")
        self._position = 0
        self._overdue = False

    def taught_shield(self, spec: ShieldSpec, reader: Reader) -> Shield:
        """A shield that knows all that the journal holds."""
        shield = Shield(spec)
        try:
            self._position = self._restore(shield, reader)
        except Exception as error:  # whatever is wrong with a cache, the journal has the answer
            log.warning("snapshot_ignored", why=repr(error))
            shield = Shield(spec)
        if reader.head.position - self._position > 2 * INTERVAL:
            log.info("recalling", records=reader.head.position - self._position)
        recalled = recall(shield, reader, self._file, after=self._position)
        self._overdue = recalled > INTERVAL / 2  # imported transitions come thousands to a record
        if recalled or self._position:
            shield.adopt(shield.lesson(reader.head.position).fit())
        log.info("recalled", transitions=recalled, from_snapshot=bool(self._position))
        return shield

    def take(self, shield: Shield, writer: Writer, *, interval: int = INTERVAL) -> Job[None] | None:
        """Call between steps. It is written in the background."""
        due = self._overdue or writer.position - self._position >= interval
        if not due or writer.waiting or self._worker.busy:
            return None
        self._position, self._overdue = writer.position, False
        arrays = {name: np.array(array) for name, array in shield.snapshot().items()}
        return self._worker.submit(partial(self._save, arrays, writer.head))

    def _restore(self, shield: Shield, reader: Reader) -> int:
        if not self._path.exists():
            return 0
        with self._path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        if str(arrays.pop("made_by")) != self._made_by:
            return 0
        head, old = Head.parse(str(arrays.pop("journal_head"))), plant_of(str(arrays.pop("plant_file")))
        if not can_resume(reader, head) or not self._learns_the_same(old, reader):
            return 0
        if _layout(arrays) != _layout(shield.snapshot()):
            raise ValueError("it does not hold the arrays that this shield stores")
        shield.restore(arrays)
        return head.position

    def _learns_the_same(self, old: PlantFile, reader: Reader) -> bool:
        """Whether a shield gets the same experience from this journal under the `old` plant file and the present."""
        new = self._file
        if old.names != new.names or not all(each.startswith(JUDGING_ONLY) for each in safety_changes(old, new)):
            return False
        journaled = map(plant_of, plant_files(reader))
        return all(bool(data_conflict(each, old)) == bool(data_conflict(each, new)) for each in journaled)

    def _save(self, arrays: Arrays, head: Head) -> None:
        labels = {"journal_head": str(head), "made_by": self._made_by, "plant_file": self._file.text}
        try:
            with replacing(self._path, private=True) as file:
                np.savez(file, allow_pickle=False, **labels, **arrays)
        except OSError as error:
            log.warning("snapshot_failed", why=str(error))


def _layout(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[1:] for name, array in arrays.items()}
