"""Lets long work go on where it was interrupted."""

import hashlib
import json
import threading
from pathlib import Path
from typing import Any

from gateway.files import replacing


class Checkpoint:
    """Results so far, as JSON values by name. A file that was left by other work than `work` is not used.

    With no path, nothing is stored.
    """

    def __init__(self, path: Path | None = None, work: bytes = b"") -> None:
        self._path, self._work = path, hashlib.sha256(work).hexdigest()
        self._lock = threading.Lock()
        self._results: dict[str, Any] = {}
        if path and path.exists():
            try:
                self._results = dict(json.loads(path.read_bytes())[self._work])
            except (ValueError, KeyError, TypeError):
                self._results = {}

    def get(self, name: str) -> Any:
        return self._results.get(name)

    def put(self, name: str, result: Any) -> None:
        with self._lock:
            self._results[name] = result
            if self._path:
                with replacing(self._path) as file:
                    file.write(json.dumps({self._work: self._results}).encode())

    def finish(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)
