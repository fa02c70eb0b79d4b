"""Watches whether the backup does what every verdict assumes of it."""

from gateway.shield.constants import BACKUP_PATIENCE, HORIZON


class BackupRecord:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._harm: str | None = None
        self._away = 0
        self._from_home = self._lost = False

    @property
    def fault(self) -> str | None:
        if self._harm is None and self._lost:
            return f"the backup has driven for {self._away} steps without bringing the plant to known_safe"
        return self._harm

    def agent_drove(self) -> None:
        self._away, self._from_home = 0, False

    def backup_drove(self, *, was_home: bool, is_home: bool, harm: str, way_home: bool) -> None:
        """`way_home`: the model saw the backup get there, in which case a slow plant is given longer."""
        self._from_home |= was_home
        if harm and self._from_home:
            self._harm = f"the backup alone led from known_safe to a fatal transition: {harm}"
        self._away = 0 if is_home else self._away + 1
        self._lost = self._away >= (HORIZON if way_home and not self._lost else BACKUP_PATIENCE)
